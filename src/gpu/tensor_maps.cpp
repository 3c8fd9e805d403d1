#include "gpu/tensor_maps.h"

#include <utility>

#include "support/unaligned.h"

namespace wg::gpu {
namespace {

constexpr size_t kMostMaps = 1 << 15;  // in each generation
/// CUTLASS clears it behind the driver's back.
constexpr uint64_t kLooseBit = uint64_t{1} << 21;

}  // namespace

TensorMaps::Words TensorMaps::words_of(const void* theirs) {
  auto words = read_unaligned<Words>(theirs);
  words[1] &= ~kLooseBit;
  return words;
}

void TensorMaps::add(const void* theirs, const engine::TensorMap& ours) {
  if (maps_.size() == kMostMaps) older_ = std::exchange(maps_, {});
  maps_[words_of(theirs)] = ours;
}

std::optional<engine::TensorMap> TensorMaps::find(const void* theirs) const {
  const Words words = words_of(theirs);
  for (const auto* generation : {&maps_, &older_}) {
    if (const auto found = generation->find(words); found != generation->end()) return found->second;
  }
  return std::nullopt;
}

void TensorMaps::translate(std::span<uint8_t> bytes, size_t step) const {
  for (size_t at = 0; !maps_.empty() && at + sizeof(Words) <= bytes.size(); at += step) {
    if (const std::optional<engine::TensorMap> ours = find(&bytes[at])) write_unaligned(&bytes[at], *ours);
  }
}

}  // namespace wg::gpu
