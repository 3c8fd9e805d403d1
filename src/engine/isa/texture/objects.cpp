#include "engine/isa/texture/objects.h"

#include <fmt/core.h>

#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

using OperandKind = ptx::Operand::Kind;

void report_handle(Context& context, const Instr* instr, LaneMask lanes, uint64_t handle, bool surface,
                   const TextureTable::Entry& entry) {
  const std::string_view wanted = surface ? "surface" : "texture";
  Fault fault{.kind = Fault::Kind::kBadObject, .where = where(context, instr, lanes), .count = lane_count(lanes)};
  if (!entry.texture) {
    fault.text = fmt::format("{:#x} is used as a {} object, but is none of this context", handle, wanted);
  } else if (entry.texture->surface != surface) {
    fault.text = fmt::format("a {} object is used as a {} object", surface ? "texture" : "surface", wanted);
  } else {
    fault.kind = Fault::Kind::kDestroyedObject;
    fault.text = fmt::format("a {} object is used after it has been destroyed", wanted);
  }
  fault.made = entry.texture ? &entry.texture->made : nullptr;
  fault.destroyed = entry.destroyed.get();
  context.worker->fault(fault, entry.texture ? Outcome::kSuccess : Outcome::kIllegalAddress);
}

}  // namespace

Geometry Geometry::take(Decoder& decoder) {
  constexpr std::array<Geometry, 7> kGeometries = {
      {{1}, {2}, {3}, {1, true}, {2, true}, {3, false, true}, {3, true, true}}};
  const auto which = decoder.take_one_of({"1d", "2d", "3d", "a1d", "a2d", "cube", "acube"});
  if (!which) decoder.reject("multi-sample textures come only from graphics APIs");
  return kGeometries[*which];
}

Regs leading_sources(Decoder& decoder, const ptx::Operand& operand, unsigned count, ptx::Type type) {
  const auto items = operand.kind == OperandKind::kVector ? std::span(operand.items) : std::span(&operand, 1);
  if (items.size() < count) decoder.reject("a vector has too few elements");
  Regs sources;
  for (const ptx::Operand& item : items.first(count)) sources.push_back(decoder.source(item, type));
  return sources;
}

Reg handle_of(Decoder& decoder, const ptx::Operand& address) {
  if (address.kind != OperandKind::kAddress) decoder.reject("the object must stand in brackets");
  if (address.items[0].kind != OperandKind::kRegister || address.items.size() > 2)
    decoder.reject("texture, sampler and surface references are not supported: use objects");
  return decoder.source(address.items[0], ptx::Type::kB64);
}

Regs handle_and_coordinates(Decoder& decoder, const ptx::Operand& address, Geometry geometry, ptx::Type type) {
  const Reg handle = handle_of(decoder, address);
  if (address.items.size() != 2) decoder.reject("the coordinates are missing");
  ptx::Operand place = address.items[1];
  Regs sources = {handle};
  if (geometry.layered && !place.items.empty()) {
    sources.push_back(decoder.source(place.items.front(), ptx::Type::kU32));
    place.items.erase(place.items.begin());
  }
  for (const Reg coordinate : leading_sources(decoder, place, geometry.dimensions, type)) sources.push_back(coordinate);
  if (sources.size() != 1 + geometry.operands()) decoder.reject("the layer is missing");
  return sources;
}

void for_each_object(Context& context, const Instr* instr, bool surface,
                     FunctionRef<void(const Texture&, LaneMask)> use) {
  const LaunchSpec& spec = context.worker->grid.spec;
  const uint64_t* handles = context.row<uint64_t>(instr->sources().front());
  for (LaneMask left = context.active; left != 0;) {
    const uint64_t handle = handles[first_lane(left)];
    const LaneMask lanes = left & lanes_where([&](unsigned lane) { return handles[lane] == handle; });
    left &= ~lanes;
    const auto entry = spec.gpu->textures != nullptr ? spec.gpu->textures->find(handle) : TextureTable::Entry{};
    if (entry.texture && entry.texture->surface == surface && spec.number <= entry.last_launch) {
      use(*entry.texture, lanes);
      continue;
    }
    report_handle(context, instr, lanes, handle, surface, entry);
    for (const unsigned lane : lanes_of(lanes)) {
      for (const Row row : instr->results()) context.set_value(row, lane, 0);
    }
  }
}

}  // namespace wg::engine
