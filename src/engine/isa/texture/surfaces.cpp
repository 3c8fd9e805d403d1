// suld, sust and sured.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/isa/atomic_math.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/table.h"
#include "engine/isa/texture/objects.h"
#include "engine/isa/texture/texels.h"

namespace wg::engine {
namespace {

enum class Outside : uint8_t { kTrap, kClamp, kZero };

/// Its sources: the handle, layer and coordinates, then what is stored.
struct SurfaceForm {
  Geometry geometry;
  Use use = Use::kRead;
  Outside outside = Outside::kTrap;
  bool formatted = false;  // x counts texels, not bytes
  uint8_t element_bytes = 4, elements = 1;
  Atomic atomic;
  uint8_t unused = 0;
};

/// A byte of a row, a row, and a slice or layer.
using Place = std::array<int64_t, 3>;

Place read_place(const Context& context, const Instr* instr, SurfaceForm form, unsigned lane, uint32_t bytes) {
  const Row* source = instr->sources().data() + 1;
  Place place{};
  if (form.geometry.layered) place[2] = context.row<uint32_t>(*source++)[lane];
  for (unsigned axis = 0; axis < form.geometry.dimensions; ++axis) place[axis] = context.row<int32_t>(*source++)[lane];
  if (form.formatted) place[0] *= bytes;
  return place;
}

void report_outside(Context& context, const Instr* instr, const Texture& surface, LaneMask lanes, uint32_t bytes) {
  const auto form = instr->as<SurfaceForm>();
  const auto [x, y, z] = read_place(context, instr, form, first_lane(lanes), bytes);
  const Image& image = surface.levels.front();
  const std::string_view third = form.geometry.layered ? "layer" : "slice";
  Fault fault{.kind = Fault::Kind::kBadObject,
              .where = where(context, instr, lanes),
              .count = lane_count(lanes),
              .use = form.use};
  fault.text = fmt::format("{}-byte surface access at byte {} of row {}{} lies outside {} rows of {} bytes{}", bytes, x,
                           y, z != 0 ? fmt::format(" of {} {}", third, z) : "", image.size[1],
                           image.size[0] * surface.format.bytes(),
                           z != 0 ? fmt::format(" in {} {}s", image.size[2], third) : "");
  fault.made = &surface.made;
  context.worker->fault(fault, Outcome::kIllegalAddress);
}

/// Returns the lanes that reach memory.
LaneMask find_addresses(Context& context, const Instr* instr, const Texture& surface, LaneMask lanes, uint32_t bytes,
                        std::array<uint64_t, kWarpSize>& addresses) {
  const auto form = instr->as<SurfaceForm>();
  const Image& image = surface.levels.front();
  const int64_t accesses_in_row = int64_t{image.size[0]} * surface.format.bytes() / bytes;
  const Place last = {(accesses_in_row - 1) * bytes, image.size[1] - int64_t{1}, image.size[2] - int64_t{1}};
  LaneMask outside = 0;
  for (const unsigned lane : lanes_of(lanes)) {
    Place place = read_place(context, instr, form, lane, bytes);
    for (unsigned axis = 0; axis < 3; ++axis) {
      if (place[axis] >= 0 && place[axis] <= last[axis]) continue;
      if (form.outside != Outside::kClamp || accesses_in_row == 0) outside |= lane_bit(lane);
      place[axis] = place[axis] < 0 ? 0 : last[axis];
    }
    addresses[lane] = image.row(place[1], place[2]) + place[0];
    // A row need not start at a multiple of the access here, as it does on a GPU, so only x decides.
    if (place[0] % bytes == 0 || has_lane(outside, lane)) continue;
    const auto* allocation = context.worker->grid.memory.find(image.address);
    context.worker->fault({.kind = Fault::Kind::kMisaligned,
                           .where = where(context, instr, lane_bit(lane)),
                           .use = form.use,
                           .bytes = bytes,
                           .alignment = bytes,
                           .object = Fault::Object{.offset = static_cast<int64_t>(addresses[lane] - image.address)},
                           .allocation = allocation},
                          Outcome::kMisalignedAddress);
    lanes &= ~lane_bit(lane);
  }
  if (outside != 0 && form.outside == Outside::kTrap) report_outside(context, instr, surface, outside, bytes);
  return lanes & ~outside;
}

void move_element(Context& context, const Access& access, SurfaceForm form, TexelFormat format, unsigned lane,
                  size_t index) {
  const uint32_t bytes = access.op.element_bytes;
  uint8_t* place = access.pointer(lane) + index * bytes;
  uint64_t value = 0;
  if (form.use == Use::kRead) {
    std::memcpy(&value, place, bytes);
    return context.set_value(access.loaded[index], lane, value);
  }
  value = context.value(access.stored[index], lane);
  if (form.use == Use::kAtomic) {
    apply_atomic(form.atomic, place, bytes, value, 0, true, context.changed_memory);
    return;
  }
  if (form.formatted) value = encode(format, static_cast<uint32_t>(value));
  std::memcpy(place, &value, bytes);
}

const Instr* access_surface(Context& context, const Instr* instr) {
  const auto form = instr->as<SurfaceForm>();
  for_each_object(context, instr, true, [&](const Texture& surface, LaneMask lanes) {
    MemoryOp op{
        .space = ptx::Space::kGlobal, .use = form.use, .element_bytes = form.element_bytes, .elements = form.elements};
    uint32_t bytes = op.bytes();
    if (form.use == Use::kAtomic) {
      op.order = Order::kRelaxed;
      op.scope = Scope::kGpu;
    } else if (form.formatted) {
      op.element_bytes = surface.format.channel_bytes;
      op.elements = std::min(form.elements, surface.format.channels);
      bytes = surface.format.bytes();
    }
    std::array<uint64_t, kWarpSize> addresses;
    const LaneMask inside = find_addresses(context, instr, surface, lanes, bytes, addresses);
    for (const unsigned lane : lanes_of(lanes & ~inside)) {
      for (const Row row : instr->results()) context.set_value(row, lane, 0);
    }
    Access access;
    begin_access(access, instr, op, op.bytes());
    access.loaded = instr->results();
    if (form.use != Use::kRead) access.stored = instr->sources().subspan(1 + form.geometry.operands(), op.elements);
    const auto move = [&](const Access& valid) {
      for (const unsigned lane : lanes_of(valid.lanes)) {
        for (size_t index = 0; index < op.elements; ++index)
          move_element(context, valid, form, surface.format, lane, index);
      }
      if (form.use == Use::kAtomic) end_strong_read(context, valid);
    };
    access_memory(context, access, addresses.data(), inside, form.use == Use::kAtomic ? bytes : 1, std::ref(move));
  });
  return instr + 1;
}

void decode_surface(Decoder& decoder) {
  const std::string_view opcode = decoder.opcode();
  SurfaceForm form{.geometry = Geometry::take(decoder),
                   .use = opcode == "suld"   ? Use::kRead
                          : opcode == "sust" ? Use::kWrite
                                             : Use::kAtomic};
  form.formatted = decoder.take_one_of({"b", "p"}) == 1;
  form.outside = static_cast<Outside>(decoder.take_one_of({"trap", "clamp", "zero"}).value_or(0));
  form.elements = static_cast<uint8_t>(1U << (decoder.take_one_of({"v2", "v4"}).value_or(-1U) + 1));
  skip_cache_hints(decoder);
  const ptx::Type type = decoder.take_type();
  form.element_bytes = static_cast<uint8_t>(ptx::bytes_of(type));
  if (form.use == Use::kAtomic) form.atomic = Atomic::take(decoder, type);

  const bool loads = form.use == Use::kRead;
  Regs sources = handle_and_coordinates(decoder, decoder.operand(loads ? 1 : 0), form.geometry, ptx::Type::kS32);
  const Flow addressed = addressed_by(static_cast<uint8_t>((1U << sources.size()) - 1));
  const Regs data = loads ? decoder.results(decoder.operand(0), type) : decoder.sources(decoder.operand(1), type);
  if (form.geometry.cube || (loads && form.formatted) || data.size() != form.elements || form.element_bytes > 8 ||
      form.elements * form.element_bytes > 16 || (form.use == Use::kAtomic && form.elements != 1))
    decoder.reject("the operands do not fit the type");
  if (!loads) sources.insert(sources.end(), data.begin(), data.end());
  // A load outside the surface reads nothing, and its zeroes are as defined as its coordinates.
  decoder.emit(access_surface, {Opcode::kOtherAccess, loads ? kMix : addressed, effect::kTextures},
               loads ? data : Regs(), sources, std::bit_cast<uint64_t>(form));
}

}  // namespace

void add_surfaces(InstructionTable& table) { table.add({"suld", "sust", "sured"}, decode_surface); }

}  // namespace wg::engine
