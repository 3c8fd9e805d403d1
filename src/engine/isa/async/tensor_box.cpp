#include "engine/isa/async/tensor_box.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "engine/isa/small_floats.h"
#include "memory/storage.h"

namespace wg::engine {
namespace {

using Atom = TensorMap::Atom;

constexpr uint64_t kLargestBox = 1 << 18;
/// What an H200 writes in every 16 bits of an element that is out of bounds.
constexpr uint16_t kNanFill = 0x7ff7;

uint32_t rows_along(const TensorMap& map, unsigned d) {
  if (map.interleave != 0 && d + 2 == map.rank) return 1;  // one slice of channels at a time
  return (map.box[d] + map.element_strides[d] - 1U) / map.element_strides[d];
}

/// Padding gives each element a byte.
uint32_t padded_row_bytes(const TensorMap& map) {
  return map.is_padded() ? map.box[0] : static_cast<uint32_t>(TensorBox::bytes_along_row(map, map.box[0]));
}

}  // namespace

TensorBox::TensorBox(const TensorMap& map, const BoxRequest& request)
    : map_(map),
      row_bytes_(static_cast<uint32_t>(bytes_along_row(map, map.box[0]))),
      padded_row_bytes_(padded_row_bytes(map)) {
  const BoxRequest::Coordinates& corner = request.corner;
  const int64_t first = std::max<int64_t>(corner[0], 0);
  const int64_t end = std::min(corner[0] + map.box[0], static_cast<int64_t>(map.extents[0]));
  lead_ = static_cast<uint32_t>(bytes_along_row(map, std::min<int64_t>(first - corner[0], map.box[0])));
  inside_ = static_cast<uint32_t>(bytes_along_row(map, std::max<int64_t>(end - first, 0)));
  const uint64_t start = inside_ == 0 ? kNoPiece : map.address + static_cast<uint64_t>(bytes_along_row(map, first));
  if (request.four_rows) {
    for (const int64_t row : std::span(corner).subspan(1)) rows_.push_back(moved_along(start, 1, row));
    return;
  }
  rows_ = {start};
  if (map.im2col) add_pixels(request);
  for (unsigned d = 1; d < map.rank && !map.im2col; ++d) add_dimension(d, corner[d]);
}

bool TensorBox::is_sound(const TensorMap& map) {
  if (map.rank > TensorMap::kMaxRank || map.element > TensorMap::Element::kU6Padded) return false;
  if (map.interleave > 2 || (map.interleave != 0 && map.rank < 3)) return false;
  if (map.atom != Atom::k16 && map.swizzle != TensorMap::kWidestSwizzle) return false;
  if (map.is_packed() && (map.fills_nan || map.box[0] % kChunk != 0)) return false;
  uint64_t bytes = padded_row_bytes(map);
  if (bytes % kChunk != 0 || (map.swizzle != 0 && map.interleave == 0 && bytes > kChunk << map.swizzle)) return false;
  if (map.im2col) return map.rank >= 3 && bytes * map.pixels <= kLargestBox;
  for (unsigned d = 1; d < map.rank && bytes <= kLargestBox; ++d)
    bytes *= map.element_strides[d] == 0 ? 0 : rows_along(map, d);
  return bytes != 0 && bytes <= kLargestBox;
}

int64_t TensorBox::bytes_along_row(const TensorMap& map, int64_t count) {
  return map.interleave == 0 ? count * map.element_bits() / 8 : count * kChunk * map.interleave;
}

bool TensorBox::is_solid() const {
  return pitch() == padded_row_bytes_ && (map_.swizzle == 0 || padded_bytes() % (kChunk << map_.swizzle) == 0);
}

void TensorBox::widen_for_store(const Context& context) {
  const auto last = std::find_if(rows_.rbegin(), rows_.rend(), [](uint64_t row) { return row != kNoPiece; });
  const auto wider = static_cast<uint32_t>(memory::round_up(inside_, kChunk));
  if (wider != inside_ && last != rows_.rend() && usable_allocation(context, *last + wider - 1, Use::kWrite) != nullptr)
    inside_ = wider;
}

void TensorBox::move_global(BulkTransfer& transfer, MemoryOp op, bool reads) const {
  const auto move = reads ? &BulkTransfer::read : &BulkTransfer::write;
  if (inside_ == row_bytes_) return (transfer.*move)(op, rows_, row_bytes_, 0);
  for (uint32_t row = 0; row < rows_.size(); ++row)
    (transfer.*move)(op, {&rows_[row], 1}, inside_, row * row_bytes_ + lead_);
}

void TensorBox::finish_load(uint8_t* staged) const {
  const bool rounds = map_.element == TensorMap::Element::kTf32 || map_.element == TensorMap::Element::kTf32Ftz;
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

void TensorBox::rearrange(uint8_t* staged, uint64_t start) const {
  const size_t group = map_.group_bytes();
  for (size_t chunk = map_.is_padded() ? padded_bytes() / kChunk : 0; chunk-- > 0;) {
    std::memmove(staged + chunk * kChunk, staged + chunk * group, group);
    std::memset(staged + chunk * kChunk + group, 0, kChunk - group);
  }
  const auto exchange = [&]<class Piece>() {
    for (uint32_t at = 0; at < padded_bytes(); at += sizeof(Piece)) {
      const uint64_t other = swizzled(start + at) - start;
      if (other > at) std::swap(*reinterpret_cast<Piece*>(staged + at), *reinterpret_cast<Piece*>(staged + other));
    }
  };
  if (map_.swizzle == 0) return;
  piece_bytes() == kChunk ? exchange.operator()<std::array<uint8_t, kChunk>>()
                          : exchange.operator()<std::array<uint8_t, kChunk / 2>>();
}

void TensorBox::move_shared(BulkTransfer& transfer, MemoryOp op, uint64_t start, bool reads) const {
  std::vector<uint64_t> pieces = shared_pieces(start);
  if (reads) return transfer.read(op, pieces, piece_bytes());
  if (!map_.is_padded()) return transfer.write(op, pieces, piece_bytes());
  // The padding comes from the zeroes that follow the dense rows.
  const uint32_t group = map_.group_bytes();
  transfer.write(op, pieces, group);
  for (uint64_t& piece : pieces) piece += group;
  transfer.write(op, pieces, kChunk - group, bytes());
}

void TensorBox::store_packed(BulkTransfer& transfer, MemoryOp op) const {
  const uint32_t group = map_.group_bytes(), bits = map_.element_bits();
  for (uint32_t at = 0; at < padded_bytes(); at += kChunk) {
    const uint64_t row = rows_[at / padded_row_bytes_];
    const uint32_t along = at % padded_row_bytes_ / kChunk * group - lead_;
    if (row == kNoPiece || along >= inside_) continue;
    uint8_t* chunk = transfer.staged() + at;
    unsigned __int128 packed = 0;
    for (uint32_t element = kChunk; element-- > 0;) packed = packed << bits | chunk[element] % (1U << bits);
    std::memcpy(chunk, &packed, group);
    transfer.write(op, std::array{row + along}, group, at);
  }
}

uint32_t TensorBox::pitch() const {
  return map_.swizzle == 0 || map_.interleave != 0 ? padded_row_bytes_ : kChunk << map_.swizzle;
}

uint64_t TensorBox::swizzled(uint64_t address) const {
  const uint64_t line = address / kSwizzleRow;
  switch (map_.atom) {
    case Atom::k16:
      return address ^ (line % (1U << map_.swizzle) * 16);
    case Atom::k32:
      return address ^ (line % 4 * 32);
    case Atom::k32Flipped:
      return address ^ (line % 4 * 32) ^ (line % 2 * 8);
    case Atom::k64:
      break;
  }
  return address ^ (line % 2 * 64);
}

uint32_t TensorBox::piece_bytes() const { return map_.atom == Atom::k32Flipped ? kChunk / 2 : kChunk; }

std::vector<uint64_t> TensorBox::shared_pieces(uint64_t start) const {
  std::vector<uint64_t> pieces;
  for (uint32_t at = 0; at < padded_bytes(); at += piece_bytes())
    pieces.push_back(swizzled(start + at / padded_row_bytes_ * pitch() + at % padded_row_bytes_));
  return pieces;
}

uint64_t TensorBox::moved_along(uint64_t row, unsigned dimension, int64_t index) const {
  const auto at = static_cast<uint64_t>(index);
  return row == kNoPiece || at >= map_.extents[dimension] ? kNoPiece : row + at * map_.strides[dimension - 1];
}

void TensorBox::add_dimension(unsigned dimension, int64_t corner) {
  const std::vector<uint64_t> inner = std::exchange(rows_, {});
  for (uint32_t i = 0; i < rows_along(map_, dimension); ++i) {
    for (const uint64_t row : inner)
      rows_.push_back(moved_along(row, dimension, corner + int64_t{i} * map_.element_strides[dimension]));
  }
}

void TensorBox::add_pixels(const BoxRequest& request) {
  const uint64_t first = std::exchange(rows_, {}).front();
  BoxRequest::Coordinates at = request.corner;
  for (uint32_t pixel = 0; pixel < map_.pixels + request.halo; ++pixel) {
    uint64_t row = first;
    for (unsigned d = 1; d < map_.rank; ++d) row = moved_along(row, d, at[d] + request.offsets[d]);
    rows_.push_back(row);
    for (unsigned d = 1; d < map_.rank; d = map_.wide ? map_.rank - 1U : d + 1) {
      at[d] += map_.wide && d != 1 ? 1 : map_.element_strides[d];
      if (d + 1 == map_.rank || at[d] < map_.bounding_end(d)) break;
      at[d] = map_.lower_corner[d - 1];
    }
  }
}

}  // namespace wg::engine
