// The instructions that copy a box of a tensor, and the reasons for which a GPU refuses one.
#include <algorithm>

#include "engine/isa/async/async.h"
#include "engine/isa/async/tensor_box.h"
#include "engine/isa/atomic_math.h"
#include "engine/isa/memory_ops.h"
#include "support/unaligned.h"

namespace wg::engine {
namespace {

using ptx::Space;
using ptx::Type;
using Coordinates = BoxRequest::Coordinates;

// PTX ISA, "cp.async.bulk.tensor".
constexpr uint32_t kHaloLimit = 512, kHaloLimitAt128 = 32, kWideOffsetLimit = 32, kPixelsAt128 = 128;

bool is_wide(BulkOp op) { return op.mode == TensorMode::kWide || op.mode == TensorMode::kWide128; }
bool is_im2col(BulkOp op) { return op.mode == TensorMode::kIm2col || is_wide(op); }
unsigned coordinate_count(BulkOp op) { return op.mode == TensorMode::kFourRows ? 5 : op.rank; }
unsigned offset_count(BulkOp op) { return op.in_group() || !is_im2col(op) ? 0 : is_wide(op) ? 2 : op.rank - 2U; }

// One range is much cheaper to check than a thousand pieces, but only pieces can take undefined bits to their places.

void load(Context& context, const Instr* instr, unsigned lane, const TensorBox& box, uint64_t shared) {
  const auto op = instr->as<BulkOp>();
  const std::span<const Row> tail = instr->sources().subspan(2 + coordinate_count(op));
  BulkTransfer transfer(context, instr, lane_bit(lane), box.padded_bytes());
  bool whole = false;
  const auto read = [&] {
    box.move_global(transfer, op.reading(), true);
    box.finish_load(transfer.staged());
    whole = box.is_solid() && !transfer.is_followed();
    if (whole) box.rearrange(transfer.staged(), shared);
  };
  const auto write = [&](uint64_t to) {
    whole ? transfer.write(op.writing(), {&to, 1}, box.padded_bytes())
          : box.move_shared(transfer, op.writing(), to, false);
  };
  Delivery delivery{.to = shared, .mbarrier = context.value(tail[0], lane), .bytes = box.bytes()};
  if (op.multicast) delivery.blocks = context.value(tail[1], lane);
  deliver(context, instr, lane, transfer, delivery, read, write);
}

void store(Context& context, const Instr* instr, LaneMask issuers, BulkOp op, const TensorBox& box, uint64_t shared) {
  const bool packs = box.padded_bytes() != box.bytes();
  if (box.is_solid() && !packs) {
    BulkTransfer transfer(context, instr, issuers, box.bytes());
    transfer.read(op.reading(), {&shared, 1}, box.bytes());
    if (!transfer.is_followed()) {
      box.rearrange(transfer.staged(), shared);
      return box.move_global(transfer, op.writing(), false);
    }
  }
  BulkTransfer transfer(context, instr, issuers, box.padded_bytes());
  box.move_shared(transfer, op.reading(), shared, true);
  packs ? box.store_packed(transfer, op.writing()) : box.move_global(transfer, op.writing(), false);
}

/// Gives a reduction the map's element type. Returns false if the two do not go together.
bool fit_reduction(BulkOp& op, const TensorMap& map) {
  using Format = Atomic::Format;
  constexpr std::array kFormats = {Format::kUnsigned, Format::kUnsigned, Format::kUnsigned, Format::kSigned,
                                   Format::kUnsigned, Format::kSigned,   Format::kHalf,     Format::kFloat,
                                   Format::kFloat,    Format::kBf16,     Format::kFloat,    Format::kFloat,
                                   Format::kFloat};
  if (map.is_packed()) return false;
  auto atomic = std::bit_cast<Atomic>(op.variant);
  atomic.format = kFormats[static_cast<size_t>(map.element)];
  op.variant = std::bit_cast<uint8_t>(atomic);
  op.element_bytes = static_cast<uint8_t>(map.element_bits() / 8);
  if (atomic.format == Format::kFloat) return atomic.op == Atomic::Op::kAdd;
  return atomic.format > Format::kFloat ? atomic.op <= Atomic::Op::kMax : op.element_bytes >= 4;
}

/// Why an H100 takes an im2col copy for an illegal instruction, or null.
const char* im2col_problem(const TensorMap& map, const Coordinates& start, bool stores) {
  for (unsigned d = 1; d + 1 < map.rank; ++d) {
    if (stores && (map.lower_corner[d - 1] < 0 || map.upper_corner[d - 1] > 0))
      return "it is an im2col store, and its map's bounding box reaches outside the tensor";
    if (start[d] < map.lower_corner[d - 1] || start[d] >= map.bounding_end(d))
      return "its first pixel lies outside its map's bounding box";
  }
  const bool starts_before = start[0] < 0 || start[map.rank - 1] < 0;
  return stores && starts_before ? "it is an im2col store that starts before the first channel or image" : nullptr;
}

const char* wide_problem(BulkOp op, const TensorMap& map, const BoxRequest& request) {
  if (request.halo >= (op.mode == TensorMode::kWide ? kHaloLimit : kHaloLimitAt128))
    return "its wHalo must be less than 512, or than 32 with .im2col::w::128";
  if (request.offsets[1] >= kWideOffsetLimit) return "its wOffset must be less than 32";
  return request.corner[1] >= map.bounding_end(1) ? "its first pixel lies past its map's bounding box" : nullptr;
}

/// PTX ISA, "Restriction on Tensor Copy instructions".
const char* padding_problem(BulkOp op, const TensorMap& map, int64_t column, int gpu) {
  if (op.in_group() && map.element == TensorMap::Element::kU4Padded) return "it stores padded 4-bit elements";
  if (map.atom == TensorMap::Atom::k32Flipped) return "its elements are padded, and its swizzle flips 8 bytes";
  const int64_t step = TensorMap::kPaddedRow / (gpu == 103 && op.in_group() ? 2 : 1);
  const bool fits = map.box[0] % step == 0 && static_cast<int64_t>(map.extents[0]) % step == 0 && column % step == 0;
  return fits ? nullptr
              : "its elements are padded, so its first coordinate and the widths of its box and its tensor must be "
                "multiples of 128";
}

/// Why the copy is an illegal instruction, or null. It fits a reduction to the map.
const char* problem_of(BulkOp& op, const TensorMap& map, const BoxRequest& request, int gpu) {
  if (!TensorBox::is_sound(map))
    return "its tensor map was not made by cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col, or has been damaged";
  if (map.rank != op.rank) return "its tensor map has another number of dimensions";
  if (map.im2col != is_im2col(op)) return "one of it and its tensor map is in im2col mode, and the other tiled";
  if (map.wide != is_wide(op)) return "only one of it and its tensor map is in a wide im2col mode";
  if (op.reduces && !fit_reduction(op, map)) return "its reduction does not exist for the tensor's element type";
  if (request.four_rows && map.box[1] != 1) return "it takes four rows, so its map's box must be one row high";
  if (gpu >= 120 && !op.is_local && (map.is_packed() || map.atom != TensorMap::Atom::k16))
    return "this GPU loads packed elements and wide swizzle atoms only into .shared::cta";
  if (const char* problem = map.is_padded() ? padding_problem(op, map, request.corner[0], gpu) : nullptr)
    return problem;
  if (map.wide) return wide_problem(op, map, request);
  return map.im2col && map.interleave == 0 ? im2col_problem(map, request.corner, op.in_group()) : nullptr;
}

/// What the copy needs and warpgrind lacks, or null.
const char* missing_support(BulkOp op, const TensorMap& map, const BoxRequest& request) {
  if (op.mode == TensorMode::kWide128 && request.halo != 0) return "unsupported: .im2col::w::128 with a halo";
  if (map.interleave == 0) return nullptr;
  if (map.im2col) return "unsupported: an interleaved tensor copy in im2col mode";
  if (map.is_packed()) return "unsupported: an interleaved tensor copy of packed elements";
  return map.element_strides[0] != 1
             ? "unsupported: an interleaved tensor copy with a stride in its innermost dimension"
             : nullptr;
}

BoxRequest request_of(const Context& context, const Instr* instr, unsigned lane) {
  const auto op = instr->as<BulkOp>();
  BoxRequest request{.four_rows = op.mode == TensorMode::kFourRows};
  for (unsigned d = 0; d < coordinate_count(op); ++d)
    request.corner[d] = static_cast<int32_t>(context.value(instr->sources()[2 + d], lane));
  const std::span<const Row> given = instr->sources().last(offset_count(op));
  if (is_wide(op)) {
    request.halo = static_cast<uint16_t>(context.value(given[0], lane));
    request.offsets[1] = static_cast<uint16_t>(context.value(given[1], lane));
    return request;
  }
  // An H100 packs the offsets as a map does its corners. At a rank of 5, one that is too large carries into the next.
  uint64_t carry = 0;
  for (size_t index = 0; index < given.size(); ++index) {
    const unsigned bits = TensorMap::corner_bits_at(op.rank);
    const uint64_t offset = context.value(given[index], lane) + carry;
    request.offsets[index + 1] = static_cast<int64_t>(offset % (1U << bits));
    carry = op.rank == TensorMap::kMaxRank ? offset >> bits : 0;
  }
  return request;
}

/// Sources: the shared address, the map, the coordinates, then for a load the mbarrier, the mask of blocks and the
/// im2col offsets.
const Instr* run_tensor_copy(Context& context, const Instr* instr) {
  Grid& grid = context.worker->grid;
  for (const unsigned lane : lanes_of(context.active)) {
    const LaneMask issuers = issuers_with(context, instr, lane);
    if (lane != first_lane(issuers)) continue;
    auto op = instr->as<BulkOp>();
    const uint64_t shared = context.value(instr->op[0], lane), map_address = context.value(instr->op[1], lane);
    const BoxRequest request = request_of(context, instr, lane);
    BulkTransfer fetch(context, instr, lane_bit(lane), sizeof(EncodedTensorMap));
    const bool reachable = !local_address::is(map_address) && !in_window(map_address, kSharedWindow);
    if (reachable) fetch.read(MemoryOp(), {&map_address, 1}, sizeof(EncodedTensorMap));
    TensorMap map = TensorMap::decoded(read_unaligned<EncodedTensorMap>(fetch.staged()));
    if (op.mode == TensorMode::kWide128) map.pixels = kPixelsAt128;
    if (const char* problem = reachable ? problem_of(op, map, request, grid.spec.gpu->arch)
                                        : "its tensor map is not in global, constant or __grid_constant__ memory") {
      context.worker->abort({.kind = Fault::Kind::kBadTensorMap,
                             .where = where(context, instr, lane_bit(lane)),
                             .object = Fault::Object{problem}},
                            Outcome::kIllegalInstruction);
      break;
    }
    if (const char* missing = missing_support(op, map, request)) {
      grid.give_up(missing, context.frame->site(instr));
      context.worker->fail(Outcome::kUnsupported);
      break;
    }
    TensorBox box(map, request);
    if (op.in_group()) box.widen_for_store(context);
    const Use use = op.in_group() ? Use::kRead : Use::kWrite;
    // Half a byte is as misaligned as a whole one.
    const int64_t column = TensorBox::bytes_along_row(map, request.corner[0]) | (map.is_packed() & request.corner[0]);
    if (!require_alignment(context, instr, lane, use, shared, box.bytes(), TensorBox::kSwizzleRow) ||
        !require_alignment(context, instr, lane, Use::kRead, map_address, sizeof(EncodedTensorMap), 16) ||
        !require_alignment(context, instr, lane, op.in_group() ? Use::kWrite : Use::kRead,
                           static_cast<uint64_t>(column), box.bytes(), TensorBox::kChunk)) {
      break;
    }
    op.in_group() ? store(context, instr, issuers, op, box, shared) : load(context, instr, lane, box, shared);
  }
  return instr + 1;
}

TensorMode take_tensor_mode(Decoder& decoder, bool stores) {
  decoder.skip({"tile"});
  const auto mode = stores ? decoder.take_one_of({"tile::scatter4", "im2col_no_offs"})
                           : decoder.take_one_of({"tile::gather4", "im2col", "im2col::w", "im2col::w::128"});
  return mode ? static_cast<TensorMode>(*mode + 1) : TensorMode::kTile;
}

void decode_tensor_copy(Decoder& decoder) {
  decoder.skip({"tensor"});
  const auto dimensions = decoder.take_one_of({"1d", "2d", "3d", "4d", "5d"});
  if (decoder.take("prefetch")) {
    decoder.skip({"async", "bulk", "L2", "global", "tile", "tile::gather4", "im2col", "im2col::w", "im2col::w::128"});
    skip_cache_hints(decoder);
    return decoder.skip_operands();
  }
  BulkOp op = BulkOp::take(decoder);
  op.mode = take_tensor_mode(decoder, op.in_group());
  op.paired = !op.in_group() && decoder.take_one_of({"cta_group::1", "cta_group::2"}) == 1;
  if (op.paired) decoder.declare(effect::kClusterAddress);
  if (op.reduces) op.variant = std::bit_cast<uint8_t>(Atomic::take(decoder, Type::kU32));
  const ptx::Operand& tensor = decoder.operand(op.in_group() ? 0 : 1);
  if (!dimensions || tensor.items.size() != 2 || (op.reduces && !op.in_group()))
    decoder.reject("its dimensions or coordinates are missing");
  op.rank = static_cast<uint8_t>(*dimensions + 1);
  if (op.mode == TensorMode::kFourRows ? op.rank != 2 : is_im2col(op) && op.rank < 3)
    decoder.reject("its mode does not exist for that many dimensions");
  Regs sources = {generic_address_of(decoder, decoder.operand(op.in_group() ? 1 : 0), Space::kShared),
                  generic_address_of(decoder, tensor, Space::kGeneric)};
  const Regs corner = decoder.sources(tensor.items[1], Type::kS32);
  if (corner.size() != coordinate_count(op)) decoder.reject("the number of coordinates is wrong");
  sources.insert(sources.end(), corner.begin(), corner.end());
  unsigned addresses = (1U << sources.size()) - 1;
  if (!op.in_group()) sources.push_back(generic_address_of(decoder, decoder.operand(2), Space::kShared));
  const size_t mask = offset_count(op) != 0 ? 4 : 3;
  if (decoder.operand_count() < mask + (op.multicast ? 1 : 0) && !op.in_group())
    decoder.reject("the offsets or the mask of blocks are missing");
  if (op.multicast) sources.push_back(decoder.source(mask, Type::kB16));
  if (offset_count(op) != 0) {
    const Regs offsets = decoder.sources(decoder.operand(3), Type::kB16);
    if (offsets.size() != offset_count(op)) decoder.reject("the number of offsets is wrong");
    for (const Reg offset : offsets) {
      addresses |= 1U << sources.size();
      sources.push_back(offset);
    }
  }
  if (op.reduces) decoder.declare(effect::kAtomic | effect::kInexact);  // only the map knows the element type
  decoder.emit(&run_tensor_copy,
               {Opcode::kOtherAccess, addressed_by(static_cast<uint8_t>(addresses)),
                effect::kAsynchronous | effect::kTensorMaps},
               {}, sources, std::bit_cast<uint64_t>(op));
}

}  // namespace

void add_tensor_copies(InstructionTable& table) {
  table.add("cp", decode_tensor_copy, [](const Decoder& decoder) { return decoder.has("tensor"); });
}

}  // namespace wg::engine
