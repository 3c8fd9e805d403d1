#include "preload/libraries/nccl/signature.h"

#include <fmt/core.h>

#include <array>

namespace wg::preload::libraries::nccl {

uint32_t size_of(Element element) {
  constexpr auto kSizes = std::to_array<uint32_t>({1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1});
  return kSizes.at(static_cast<size_t>(element));
}

bool Signature::has_root() const {
  return pattern == Pattern::kReduce || pattern == Pattern::kBroadcast || pattern == Pattern::kGather ||
         pattern == Pattern::kScatter;
}

const char* Signature::call() const {
  constexpr auto kCalls = std::to_array<const char*>({"ncclAllReduce", "ncclReduce", "ncclReduceScatter",
                                                      "ncclBroadcast", "ncclAllGather", "ncclGather", "ncclScatter",
                                                      "ncclAlltoAll", "ncclCommSplit", "ncclSend", "ncclRecv"});
  return kCalls.at(static_cast<size_t>(pattern));
}

uint64_t Signature::input_bytes(int rank, int ranks) const {
  const bool is_from_root = pattern == Pattern::kBroadcast || pattern == Pattern::kScatter;
  if (pattern == Pattern::kReceive || (is_from_root && rank != root)) return 0;
  const bool is_dealt =
      pattern == Pattern::kReduceScatter || pattern == Pattern::kScatter || pattern == Pattern::kAllToAll;
  return bytes() * (is_dealt ? ranks : 1);
}

uint64_t Signature::output_bytes(int rank, int ranks) const {
  const size_t parts = pieces(rank, ranks).size();
  return bytes() * (reduces() && parts != 0 ? 1 : parts);
}

std::vector<Piece> Signature::pieces(int rank, int ranks) const {
  const bool is_for_root = pattern == Pattern::kReduce || pattern == Pattern::kGather;
  if (pattern == Pattern::kSend || (is_for_root && rank != root)) return {};
  if (pattern == Pattern::kBroadcast || pattern == Pattern::kReceive) return {{root, 0, 0}};
  if (pattern == Pattern::kScatter) return {{root, bytes() * rank, 0}};
  const bool is_dealt = pattern == Pattern::kReduceScatter || pattern == Pattern::kAllToAll;
  std::vector<Piece> all;
  all.reserve(ranks);
  for (int other = 0; other < ranks; ++other)
    all.push_back({other, is_dealt ? bytes() * rank : 0, reduces() ? 0 : bytes() * other});
  return all;
}

std::string Signature::text() const {
  constexpr auto kElements =
      std::to_array<const char*>({"int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32",
                                  "float64", "bfloat16", "float8e4m3", "float8e5m2"});
  constexpr auto kReductions =
      std::to_array<const char*>({"a sum", "a product", "a maximum", "a minimum", "an average", "a scaled sum"});
  if (pattern == Pattern::kSplit) return fmt::format("`{}`", call());
  std::string text = fmt::format("`{}` of {} {} value{}", call(), count, kElements.at(static_cast<size_t>(element)),
                                 count == 1 ? "" : "s");
  if (reduces()) text += fmt::format(", as {}", kReductions.at(static_cast<size_t>(reduction)));
  if (has_root()) text += fmt::format(", with root {}", root);
  if (!is_collective()) text += fmt::format(" {} rank {}", pattern == Pattern::kSend ? "to" : "from", root);
  return text;
}

Difference compare(const Signature& a, const Signature& b) {
  if (a.is_collective() && a.pattern != b.pattern) return {"operations"};
  if (a.has_root() && a.root != b.root) return {"roots"};
  if (a.element != b.element) return {"types", !a.reduces() && a.bytes() == b.bytes()};
  if (a.count != b.count) return {"counts"};
  return {a.reduces() && a.reduction != b.reduction ? "reductions" : nullptr};
}

}  // namespace wg::preload::libraries::nccl
