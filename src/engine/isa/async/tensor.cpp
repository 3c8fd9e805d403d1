// Tensor copies (PTX ISA, "Tensors").
//
// Both modes move rows of the innermost dimension, and differ only in which. A tiled copy takes a box. An im2col copy
// walks through the map's bounding box like a convolution's filter: along the width, then the height and the depth, and
// on into the next image. Each step gives one row, of the pixel that lies the copy's offsets further on.
#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/isa/async/async.h"
#include "engine/isa/atomic_math.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/small_floats.h"
#include "engine/simt/tensor_map.h"
#include "memory/storage.h"
#include "support/unaligned.h"

namespace wg::engine {
namespace {

using ptx::Space;
using ptx::Type;
using Element = TensorMap::Element;
using Coordinates = std::array<int64_t, TensorMap::kMaxRank>;

constexpr uint32_t kChunk = 16, kSwizzleRow = 128;
constexpr uint64_t kLargestBox = 1 << 18;
/// What an H200 writes in every 16 bits of an element that is out of bounds.
constexpr uint16_t kNanFill = 0x7ff7;

/// Of an im2col map's bounding box.
int64_t bounding_end(const TensorMap& map, unsigned d) {
  return static_cast<int64_t>(map.extents[d]) + map.upper_corner[d - 1];
}

/// The part of a tensor that one copy moves. In the staging buffer it is dense, innermost dimension first.
class Box {
 public:
  /// `offsets` are those of an im2col copy, by dimension.
  Box(const TensorMap& map, const Coordinates& corner, const Coordinates& offsets)
      : map_(map), element_(unit_of(map)), row_bytes_(map.box[0] * element_) {
    const int64_t first = std::max<int64_t>(corner[0], 0);
    const int64_t end = std::min(corner[0] + map.box[0], static_cast<int64_t>(map.extents[0]));
    lead_ = static_cast<uint32_t>(std::min<int64_t>(first - corner[0], map.box[0])) * element_;
    inside_ = static_cast<uint32_t>(std::max<int64_t>(end - first, 0)) * element_;
    rows_ = {inside_ == 0 ? kNoPiece : map.address + static_cast<uint64_t>(first) * element_};
    if (map.im2col) add_pixels(corner, offsets);
    for (unsigned d = 1; d < map.rank && !map.im2col; ++d) add_dimension(d, corner[d]);
  }

  /// Whether a map's bytes, which a kernel can overwrite, still describe a box that fits shared memory.
  static bool is_sound(const TensorMap& map) {
    if (map.rank > TensorMap::kMaxRank || map.element > Element::kTf32Ftz || map.swizzle > 3) return false;
    if (map.interleave > 2 || (map.interleave != 0 && map.rank < 3)) return false;
    uint64_t bytes = uint64_t{map.box[0]} * unit_of(map);
    if (bytes % kChunk != 0 || (map.swizzle != 0 && map.interleave == 0 && bytes > kChunk << map.swizzle)) return false;
    if (map.im2col) return map.rank >= 3 && bytes * map.pixels <= kLargestBox;
    for (unsigned d = 1; d < map.rank && bytes <= kLargestBox; ++d)
      bytes *= map.element_strides[d] == 0 ? 0 : count_of(map, d);
    return bytes != 0 && bytes <= kLargestBox;
  }

  /// The bytes of one step in the innermost dimension. An interleaved tensor counts it in slices of channels.
  static uint32_t unit_of(const TensorMap& map) {
    return map.interleave == 0 ? map.element_bytes() : kChunk * map.interleave;
  }

  uint32_t bytes() const { return static_cast<uint32_t>(rows_.size()) * row_bytes_; }

  /// A store is clipped only to whole 16 bytes, so on an H200 it overwrites the padding at the end of a row. The manual
  /// promises no such write, so none is made where it would leave the allocation.
  void widen_for_store(const Context& context) {
    const auto last = std::find_if(rows_.rbegin(), rows_.rend(), [](uint64_t row) { return row != kNoPiece; });
    const auto wider = static_cast<uint32_t>(memory::round_up(inside_, kChunk));
    if (wider != inside_ && last != rows_.rend() &&
        usable_allocation(context, *last + wider - 1, Use::kWrite) != nullptr)
      inside_ = wider;
  }

  void move_global(BulkTransfer& transfer, MemoryOp op, bool reads) const {
    const auto move = reads ? &BulkTransfer::read : &BulkTransfer::write;
    if (inside_ == row_bytes_) return (transfer.*move)(op, rows_, row_bytes_, 0);
    for (uint32_t row = 0; row < rows_.size(); ++row)
      (transfer.*move)(op, {&rows_[row], 1}, inside_, row * row_bytes_ + lead_);
  }

  /// What a load does to the values: NaN outside the tensor if the map asks for it, and rounding to tf32.
  void finish_load(uint8_t* staged) const {
    const bool rounds = map_.element == Element::kTf32 || map_.element == Element::kTf32Ftz;
    for (size_t row = 0; row < rows_.size() && (rounds || map_.fills_nan); ++row) {
      for (uint32_t at = 0; at < row_bytes_; at += 2) {
        uint8_t* place = staged + row * row_bytes_ + at;
        const bool outside = rows_[row] == kNoPiece || at - lead_ >= inside_;
        if (outside && map_.fills_nan) std::memcpy(place, &kNanFill, sizeof kNanFill);
        if (!outside && rounds && at % 4 == 0)
          *reinterpret_cast<uint32_t*>(place) = float_to_tf32(*reinterpret_cast<float*>(place));
      }
    }
  }

  /// Whether the box fills one range of shared memory. Rows narrower than their swizzle do not.
  bool is_solid() const {
    return pitch() == row_bytes_ && (map_.swizzle == 0 || bytes() % (kChunk << map_.swizzle) == 0);
  }

  /// The generic address of each 16 bytes of the staging buffer.
  std::vector<uint64_t> shared_chunks(uint64_t start) const {
    std::vector<uint64_t> chunks;
    for (uint32_t at = 0; at < bytes(); at += kChunk)
      chunks.push_back(swizzled(start + at / row_bytes_ * pitch() + at % row_bytes_));
    return chunks;
  }

  /// Takes a solid box between its dense order and its order in shared memory, either way.
  void swizzle(uint8_t* staged, uint64_t start) const {
    for (uint32_t at = 0; at < bytes() && map_.swizzle != 0; at += kChunk) {
      const uint64_t other = swizzled(start + at) - start;
      if (other > at)
        std::swap(*reinterpret_cast<std::array<uint8_t, kChunk>*>(staged + at),
                  *reinterpret_cast<std::array<uint8_t, kChunk>*>(staged + other));
    }
  }

 private:
  static uint32_t count_of(const TensorMap& map, unsigned d) {
    if (map.interleave != 0 && d + 2 == map.rank) return 1;  // one slice of channels at a time

    return (map.box[d] + map.element_strides[d] - 1U) / map.element_strides[d];
  }
  uint32_t pitch() const { return map_.swizzle == 0 || map_.interleave != 0 ? row_bytes_ : kChunk << map_.swizzle; }
  uint64_t swizzled(uint64_t address) const {
    return address ^ (address / kSwizzleRow % (1U << map_.swizzle) * kChunk);
  }

  void add_dimension(unsigned d, int64_t corner) {
    const std::vector<uint64_t> inner = std::exchange(rows_, {});
    for (uint32_t i = 0; i < count_of(map_, d); ++i) {
      const auto at = static_cast<uint64_t>(corner + int64_t{i} * map_.element_strides[d]);
      for (const uint64_t row : inner)
        rows_.push_back(row == kNoPiece || at >= map_.extents[d] ? kNoPiece : row + at * map_.strides[d - 1]);
    }
  }

  void add_pixels(Coordinates at, const Coordinates& offsets) {
    const uint64_t first = std::exchange(rows_, {}).front();
    for (uint32_t pixel = 0; pixel < map_.pixels; ++pixel) {
      uint64_t row = first;
      for (unsigned d = 1; d < map_.rank && row != kNoPiece; ++d) {
        const auto index = static_cast<uint64_t>(at[d] + offsets[d]);
        row = index < map_.extents[d] ? row + index * map_.strides[d - 1] : kNoPiece;
      }
      rows_.push_back(row);
      for (unsigned d = 1; d < map_.rank; ++d) {
        at[d] += map_.element_strides[d];
        if (d + 1 == map_.rank || at[d] < bounding_end(map_, d)) break;
        at[d] = map_.lower_corner[d - 1];
      }
    }
  }

  const TensorMap& map_;
  uint32_t element_, row_bytes_;
  uint32_t lead_ = 0, inside_ = 0;  // the bytes of each row before the tensor, and in it
  std::vector<uint64_t> rows_;      // where each row's part in the tensor starts
};

// One range is much cheaper to check than a thousand chunks, but only chunks can take undefined bits to their places.

void load(Context& context, const Instr* instr, unsigned lane, const Box& box, uint64_t shared) {
  const auto op = instr->as<BulkOp>();
  const std::span<const Row> tail = instr->sources().subspan(2 + op.rank);
  BulkTransfer transfer(context, instr, lane_bit(lane), box.bytes());
  bool whole = false;
  const auto read = [&] {
    box.move_global(transfer, op.reading(), true);
    box.finish_load(transfer.staged());
    whole = box.is_solid() && !transfer.is_followed();
    if (whole) box.swizzle(transfer.staged(), shared);
  };
  const auto write = [&](uint64_t shift) {
    whole ? transfer.write(op.writing(), std::array{shared + shift}, box.bytes())
          : transfer.write(op.writing(), box.shared_chunks(shared + shift), kChunk);
  };
  deliver(context, instr, lane, transfer, context.value(tail[0], lane),
          op.multicast ? std::optional<uint32_t>(context.value(tail[1], lane)) : std::nullopt, box.bytes(), read,
          write);
}

void store(Context& context, const Instr* instr, LaneMask issuers, BulkOp op, const Box& box, uint64_t shared) {
  if (box.is_solid()) {
    BulkTransfer transfer(context, instr, issuers, box.bytes());
    transfer.read(op.reading(), {&shared, 1}, box.bytes());
    if (!transfer.is_followed()) {
      box.swizzle(transfer.staged(), shared);
      return box.move_global(transfer, op.writing(), false);
    }
  }
  BulkTransfer transfer(context, instr, issuers, box.bytes());
  transfer.read(op.reading(), box.shared_chunks(shared), kChunk);
  box.move_global(transfer, op.writing(), false);
}

/// Gives a reduction the map's element type. Returns false if the two do not go together.
bool fit_reduction(BulkOp& op, const TensorMap& map) {
  using Format = Atomic::Format;
  constexpr std::array kFormats = {Format::kUnsigned, Format::kUnsigned, Format::kUnsigned, Format::kSigned,
                                   Format::kUnsigned, Format::kSigned,   Format::kHalf,     Format::kFloat,
                                   Format::kFloat,    Format::kBf16,     Format::kFloat,    Format::kFloat,
                                   Format::kFloat};
  auto atomic = std::bit_cast<Atomic>(op.variant);
  atomic.format = kFormats[static_cast<size_t>(map.element)];
  op.variant = std::bit_cast<uint8_t>(atomic);
  op.element_bytes = static_cast<uint8_t>(map.element_bytes());
  if (atomic.format == Format::kFloat) return atomic.op == Atomic::Op::kAdd;
  return atomic.format > Format::kFloat ? atomic.op <= Atomic::Op::kMax : op.element_bytes >= 4;
}

/// Why an H100 takes an im2col copy for an illegal instruction, or null.
const char* im2col_problem(const TensorMap& map, const Coordinates& start, bool stores) {
  for (unsigned d = 1; d + 1 < map.rank; ++d) {
    if (stores && (map.lower_corner[d - 1] < 0 || map.upper_corner[d - 1] > 0))
      return "it is an im2col store, and its map's bounding box reaches outside the tensor";
    if (start[d] < map.lower_corner[d - 1] || start[d] >= bounding_end(map, d))
      return "its first pixel lies outside its map's bounding box";
  }
  const bool starts_before = start[0] < 0 || start[map.rank - 1] < 0;
  return stores && starts_before ? "it is an im2col store that starts before the first channel or image" : nullptr;
}

/// An H100 packs the offsets as a map does its corners. At a rank of 5, one that is too large carries into the next.
Coordinates im2col_offsets(const Context& context, std::span<const Row> given, unsigned lane, const TensorMap& map) {
  const unsigned bits = map.corner_bits();
  Coordinates offsets{};
  uint64_t carry = 0;
  for (size_t index = 0; index < given.size(); ++index) {
    const uint64_t offset = context.value(given[index], lane) + carry;
    offsets[index + 1] = static_cast<int64_t>(offset % (1U << bits));
    carry = map.rank == TensorMap::kMaxRank ? offset >> bits : 0;
  }
  return offsets;
}

/// Sources: the shared address, the map, the coordinates, then for a load the mbarrier, the mask of blocks and the
/// im2col offsets.
const Instr* run_tensor_copy(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active)) {
    const LaneMask issuers = issuers_with(context, instr, lane);
    if (lane != first_lane(issuers)) continue;
    auto op = instr->as<BulkOp>();
    const uint64_t shared = context.value(instr->op[0], lane), map_address = context.value(instr->op[1], lane);
    Coordinates corner{};
    for (unsigned d = 0; d < op.rank; ++d)
      corner[d] = static_cast<int32_t>(context.value(instr->sources()[2 + d], lane));
    BulkTransfer fetch(context, instr, lane_bit(lane), sizeof(EncodedTensorMap));
    const bool reachable = !local_address::is(map_address) && !in_window(map_address, kSharedWindow);
    if (reachable) fetch.read(MemoryOp(), {&map_address, 1}, sizeof(EncodedTensorMap));
    const TensorMap map = TensorMap::decoded(read_unaligned<EncodedTensorMap>(fetch.staged()));
    const char* problem =
        !reachable ? "its tensor map is not in global, constant or __grid_constant__ memory"
        : !Box::is_sound(map)
            ? "its tensor map was not made by cuTensorMapEncodeTiled or cuTensorMapEncodeIm2col, or has been damaged"
        : map.rank != op.rank                   ? "its tensor map has another number of dimensions"
        : map.im2col != op.im2col               ? "one of it and its tensor map is in im2col mode, and the other tiled"
        : op.reduces && !fit_reduction(op, map) ? "its reduction does not exist for the tensor's element type"
        : op.im2col && map.interleave == 0      ? im2col_problem(map, corner, op.in_group())
                                                : nullptr;
    if (problem != nullptr) {
      context.worker->abort({.kind = Fault::Kind::kBadTensorMap,
                             .where = where(context, instr, lane_bit(lane)),
                             .object = Fault::Object{problem}},
                            Outcome::kIllegalInstruction);
      break;
    }
    if (map.interleave != 0 && (map.im2col || map.element_strides[0] != 1)) {
      context.worker->grid.give_up(
          map.im2col ? "unsupported: an interleaved tensor copy in im2col mode"
                     : "unsupported: an interleaved tensor copy with a stride in its innermost dimension",
          context.frame->site(instr));
      context.worker->fail(Outcome::kUnsupported);
      break;
    }
    const bool has_offsets = op.im2col && !op.in_group();
    Box box(map, corner,
            has_offsets ? im2col_offsets(context, instr->sources().last(op.rank - 2), lane, map) : Coordinates{});
    if (op.in_group()) box.widen_for_store(context);
    const Use use = op.in_group() ? Use::kRead : Use::kWrite;
    if (!require_alignment(context, instr, lane, use, shared, box.bytes(), kSwizzleRow) ||
        !require_alignment(context, instr, lane, Use::kRead, map_address, sizeof(EncodedTensorMap), 16) ||
        !require_alignment(context, instr, lane, op.in_group() ? Use::kWrite : Use::kRead,
                           static_cast<uint64_t>(corner[0]) * Box::unit_of(map), box.bytes(), kChunk)) {
      break;
    }
    op.in_group() ? store(context, instr, issuers, op, box, shared) : load(context, instr, lane, box, shared);
  }
  return instr + 1;
}

void decode_tensor_copy(Decoder& decoder) {
  decoder.skip({"tensor", "tile"});
  const auto dimensions = decoder.take_one_of({"1d", "2d", "3d", "4d", "5d"});
  if (decoder.take("prefetch")) {
    decoder.skip({"async", "bulk", "L2", "global", "im2col"});
    skip_cache_hints(decoder);
    return decoder.skip_operands();
  }
  BulkOp op = BulkOp::take(decoder);
  op.im2col = decoder.take(op.in_group() ? "im2col_no_offs" : "im2col");
  if (op.reduces) op.variant = std::bit_cast<uint8_t>(Atomic::take(decoder, Type::kU32));
  const ptx::Operand& tensor = decoder.operand(op.in_group() ? 0 : 1);
  if (!dimensions || tensor.items.size() != 2 || (op.reduces && !op.in_group()))
    decoder.reject("its dimensions or coordinates are missing");
  op.rank = static_cast<uint8_t>(*dimensions + 1);
  Regs sources = {generic_address_of(decoder, decoder.operand(op.in_group() ? 1 : 0), Space::kShared),
                  generic_address_of(decoder, tensor, Space::kGeneric)};
  const Regs corner = decoder.sources(tensor.items[1], Type::kS32);
  if (corner.size() != op.rank) decoder.reject("the number of coordinates is wrong");
  sources.insert(sources.end(), corner.begin(), corner.end());
  unsigned addresses = (1U << sources.size()) - 1;
  if (!op.in_group()) sources.push_back(generic_address_of(decoder, decoder.operand(2), Space::kShared));
  const bool has_offsets = op.im2col && !op.in_group();
  const size_t mask = has_offsets ? 4 : 3;
  if (decoder.operand_count() < mask + (op.multicast ? 1 : 0) && !op.in_group())
    decoder.reject("the offsets or the mask of blocks are missing");
  if (op.multicast) sources.push_back(decoder.source(mask, Type::kB16));
  if (has_offsets) {
    const Regs offsets = decoder.sources(decoder.operand(3), Type::kB16);
    if (offsets.size() + 2 != op.rank) decoder.reject("the number of offsets is wrong");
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
