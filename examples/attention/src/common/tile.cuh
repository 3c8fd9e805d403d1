// A matrix of 16-bit values in shared memory.
//
// It is cut into panels of 64 columns, so a row of a panel is 128 bytes: once across all banks. The 16-byte chunks of
// each row are permuted by the row's number, which puts any chunk of 8 consecutive rows in different banks. This is the
// "128-byte swizzle" that TMA writes and wgmma reads, and it serves ldmatrix as well.
#pragma once

#include "common/fragment.cuh"

namespace attention {

constexpr int kPanelColumns = 64;
constexpr int kPanelRowBytes = 128;
constexpr int kSwizzleBytes = 8 * kPanelRowBytes;  // the pattern's period, and so a tile's alignment

DEVICE uint32_t shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

template <class T, int kRows, int kColumns>
struct alignas(kSwizzleBytes) Tile {
  T panels[kColumns / kPanelColumns][kRows][kPanelColumns];

  /// The address of the chunk that starts at `column`, in row `base + row`. `base` is a multiple of 8. It comes apart
  /// from `row` so that a lane works out its swizzle once, and not in each turn of a loop.
  DEVICE uint32_t chunk(int base, unsigned row, unsigned column) const {
    const uint32_t panel = shared_address(panels) + column / kPanelColumns * kRows * kPanelRowBytes;
    return panel + (base + row) * kPanelRowBytes + ((column / 8 ^ row) % 8) * 16;
  }
};

/// Products are written as D = A B^T: they sum along the columns of both operands. An operand is a tile from some row
/// on, or the transpose of a tile from some column on.
template <class T, int kRows, int kColumns, bool kTransposed>
struct Operand {
  static constexpr int kDepth = kTransposed ? kRows : kColumns;  // the length of the sum
  const Tile<T, kRows, kColumns>& tile;
  int first;
};

template <class T, int kRows, int kColumns>
DEVICE Operand<T, kRows, kColumns, false> rows_of(const Tile<T, kRows, kColumns>& tile, int first = 0) {
  return {tile, first};
}

template <class T, int kRows, int kColumns>
DEVICE Operand<T, kRows, kColumns, true> columns_of(const Tile<T, kRows, kColumns>& tile, int first = 0) {
  return {tile, first};
}

enum class Side { kLeft, kRight };

/// Loads 16 x 16 values of an operand as four 8 x 8 matrices. A left operand wants them down and then across, and a
/// right one across and then down.
template <Side kSide, class T, int kRows, int kColumns, bool kTransposed>
DEVICE void load_matrices(uint32_t* to, Operand<T, kRows, kColumns, kTransposed> from, int row, int depth) {
  constexpr bool kDownFirst = (kSide == Side::kLeft) != kTransposed;
  const unsigned lane = lane_index(), second = lane / 8 % 2 * 8, third = lane / 16 * 8;
  const unsigned down = lane % 8 + (kDownFirst ? second : third), across = kDownFirst ? third : second;
  if constexpr (kTransposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from.tile.chunk(depth, down, from.first + row + across))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(from.tile.chunk(from.first + row, down, depth + across))
                 : "memory");
  }
}

}  // namespace attention
