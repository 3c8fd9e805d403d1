// What the ranks must agree on in one operation, and which bytes it takes and gives.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wg::preload::libraries::nccl {

enum class Pattern : uint8_t {
  kAllReduce,
  kReduce,
  kReduceScatter,
  kBroadcast,
  kAllGather,
  kGather,
  kScatter,
  kAllToAll,
  kSplit,  // the ranks gather each other's colours and keys
  kSend,
  kReceive
};

/// In the order of ncclDataType_t.
enum class Element : uint8_t { kS8, kU8, kS32, kU32, kS64, kU64, kF16, kF32, kF64, kBf16, kE4m3, kE5m2, kCount };
/// In the order of ncclRedOp_t. The last stands for all that ncclRedOpCreatePreMulSum makes.
enum class Reduction : uint8_t { kSum, kProduct, kMaximum, kMinimum, kAverage, kScaledSum };

uint32_t size_of(Element element);

/// Bytes that go from one rank's input to this rank's output.
struct Piece {
  int rank;
  uint64_t from, to;
};

struct Signature {
  Pattern pattern = Pattern::kAllReduce;
  Element element = Element::kS8;
  Reduction reduction = Reduction::kSum;
  int root = 0;  // or the peer
  uint64_t count = 0;

  bool reduces() const { return pattern <= Pattern::kReduceScatter; }
  bool is_collective() const { return pattern < Pattern::kSend; }
  bool has_root() const;
  const char* call() const;
  /// Of `count` elements, which is the size of every piece.
  uint64_t bytes() const { return count * size_of(element); }
  uint64_t input_bytes(int rank, int ranks) const;
  uint64_t output_bytes(int rank, int ranks) const;
  /// If it reduces, they all go to the start.
  std::vector<Piece> pieces(int rank, int ranks) const;

  /// "`ncclReduce` of 8 float32 values, as a sum, with root 0"
  std::string text() const;
};

/// How two operations that meet differ.
struct Difference {
  const char* what = nullptr;  // "counts"; null if they agree
  /// They only move the same bytes under other types.
  bool is_harmless = false;
};

Difference compare(const Signature& a, const Signature& b);

}  // namespace wg::preload::libraries::nccl
