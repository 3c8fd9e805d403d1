// The driver's tensor maps are opaque, so the engine cannot read one. Each is remembered as it is encoded, and in a
// snapshot it is replaced by the engine's own for the same tensor.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>

#include "engine/simt/tensor_map.h"

namespace wg::gpu {

class TensorMaps {
 public:
  void add(const void* theirs, const engine::TensorMap& ours);
  std::optional<engine::TensorMap> find(const void* theirs) const;
  /// Replaces those that start at a multiple of `step` in the bytes.
  void translate(std::span<uint8_t> bytes, size_t step) const;

 private:
  using Words = std::array<uint64_t, sizeof(engine::TensorMap) / sizeof(uint64_t)>;
  static Words words_of(const void* theirs);

  std::map<Words, engine::TensorMap> maps_, older_;
};

}  // namespace wg::gpu
