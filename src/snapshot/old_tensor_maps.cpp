#include "snapshot/old_tensor_maps.h"

#include <algorithm>
#include <cstddef>
#include <span>

#include "engine/simt/tensor_map.h"
#include "support/unaligned.h"

namespace wg::snapshot {
namespace {

using engine::TensorMap;

struct OldTensorMap {
  static constexpr uint32_t kMark = 0x70616d74;

  uint64_t address, unused;
  std::array<uint64_t, TensorMap::kMaxRank - 1> strides;
  std::array<uint64_t, TensorMap::kMaxRank> extents;
  std::array<uint16_t, TensorMap::kMaxRank> box;
  std::array<uint8_t, TensorMap::kMaxRank> element_strides;
  uint8_t rank;
  TensorMap::Element element;
  uint8_t interleave, swizzle, fills_nan;
  uint32_t mark;
  std::array<uint8_t, 16> spare;
};
static_assert(sizeof(OldTensorMap) == sizeof(engine::EncodedTensorMap));

void upgrade_maps_in(std::span<uint8_t> bytes, size_t step) {
  for (size_t at = 0; at + sizeof(OldTensorMap) <= bytes.size(); at += step) {
    if (read_unaligned<uint32_t>(&bytes[at + offsetof(OldTensorMap, mark)]) != OldTensorMap::kMark) continue;
    const auto old = read_unaligned<OldTensorMap>(&bytes[at]);
    const uint8_t rank = std::max<uint8_t>(old.rank, 1);  // a kernel that built it need not have set a rank of 1
    if (rank > TensorMap::kMaxRank || old.element > TensorMap::Element::kTf32Ftz || old.swizzle > 3 ||
        old.spare != decltype(old.spare){})
      continue;
    TensorMap map{old.address, old.strides, old.extents,    old.box,     old.element_strides,
                  rank,        old.element, old.interleave, old.swizzle, old.fills_nan != 0};
    std::ranges::replace(map.element_strides, 0, 1);
    write_unaligned(&bytes[at], map.encoded());
  }
}

}  // namespace

void upgrade_tensor_maps(Snapshot& snapshot) {
  constexpr size_t kMapAlignment = 16;
  upgrade_maps_in(snapshot.parameters, sizeof(uint64_t));
  for (Buffer& buffer : snapshot.buffers) {
    if (buffer.bytes == nullptr) continue;
    const std::span bytes(buffer.bytes.get(), buffer.size);
    upgrade_maps_in(bytes.subspan(std::min(-buffer.base % kMapAlignment, buffer.size)), kMapAlignment);
  }
}

}  // namespace wg::snapshot
