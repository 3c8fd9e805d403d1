#include "check/race/tile_layouts.h"

namespace wg::check {
namespace {

constexpr uint32_t kPiece = TilePage::kPieceBytes, kPage = TilePage::kBytes;

[[gnu::noinline]] void find_parts(TileLayouts::Layout& layout, const engine::Access& access) {
  const uint32_t first_page = access.offsets[engine::first_lane(layout.lanes)] / kPage;
  layout.parts.clear();
  for (const unsigned lane : engine::lanes_of(layout.lanes)) {
    if (access.offsets[lane] % kPiece != 0) return layout.parts.clear();
    for (uint32_t first = access.offsets[lane], end = first + access.bytes; first < end;) {
      const uint32_t bytes = std::min(end - first, kPage - first % kPage), page = first / kPage - first_page;
      const auto recent = std::span(layout.parts).last(std::min<size_t>(layout.parts.size(), engine::kWarpSize));
      const auto known = std::ranges::find(recent, page, &TileLayouts::Layout::Part::page);
      (known != recent.end() ? *known : layout.parts.emplace_back(TileLayouts::Layout::Part{page, 0})).pieces |=
          static_cast<TilePage::Pieces>((uint64_t{1} << bytes / kPiece) - 1) << first % kPage / kPiece;
      first += bytes;
    }
  }
}

}  // namespace

TileLayouts::Layout& TileLayouts::find(const engine::Access& access, LaneMask lanes) {
  constexpr unsigned kLogLayouts = 10;
  if (layouts_.empty()) layouts_.resize(size_t{1} << kLogLayouts);
  const unsigned first = engine::first_lane(lanes), last = engine::last_lane(lanes);
  const uint32_t start = access.offsets[first] / kPage * kPage;
  const bool writes = access.op.use != engine::Use::kRead;
  uint32_t hash = access.bytes + (writes ? 1 : 0);
  for (const unsigned lane : {first, engine::first_lane(lanes >> (first + last) / 2) + (first + last) / 2, last})
    hash = (hash ^ hash >> 16 ^ (access.offsets[lane] - start)) * 0x9e3779b1;
  std::unique_ptr<Layout>& slot = layouts_[hash >> (32 - kLogLayouts)];
  if (!slot) slot = std::make_unique<Layout>();
  Layout& layout = *slot;
  uint32_t differences = (layout.lanes ^ lanes) | (layout.bytes ^ access.bytes);
  const uint32_t* __restrict offsets = access.offsets.data();
  uint32_t* __restrict steps = layout.steps.data();
  for (unsigned lane = 0; lane < engine::kWarpSize; ++lane) {
    const uint32_t step = (offsets[lane] - start) & -static_cast<uint32_t>((lanes & engine::kLaneBits[lane]) != 0);
    differences |= std::exchange(steps[lane], step) ^ step;
  }
  if (differences == 0 && layout.writes == writes) return layout;
  layout.writes = writes;
  layout.lanes = lanes;
  layout.bytes = access.bytes;
  layout.pattern.reset();
  find_parts(layout, access);
  return layout;
}

}  // namespace wg::check
