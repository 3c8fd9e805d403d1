#include "engine/isa/matrix/fetch_plan.h"

#include <algorithm>
#include <bit>

#include "engine/simt/access.h"

namespace wg::engine::matrix {
namespace {

constexpr uint32_t kAddressMask = 0x3ffff;
/// Every swizzle repeats after so many bytes.
constexpr uint32_t kPeriod = 1024;

/// Whether the leading offset is the address of what lies past the end of a swizzled row.
bool has_absolute_leading(uint64_t bits, Fetch fetch) { return fetch.is_fifth_generation && (bits >> 52 & 1) != 0; }

class Descriptor {
 public:
  Descriptor(uint64_t bits, Fetch fetch)
      : start_(offset(bits)),
        leading_(offset(bits >> 16)),
        stride_(offset(bits >> 32)),
        base_(bits >> 49 & 7),
        has_wide_atoms_(fetch.is_fifth_generation && bits >> 61 == 1),
        has_absolute_leading_(has_absolute_leading(bits, fetch)),
        transposed_(fetch.transposed),
        log_width_(has_wide_atoms_ ? 3 : -(bits >> 62) & 3) {}

  /// Where the core matrix for 8 rows of A or columns of B, and one fragment along K, would start without swizzling.
  uint32_t core_matrix(uint32_t tile, uint32_t chunk) const {
    if (log_width_ == 0) return start_ + tile * stride_ + chunk * leading_;
    const uint32_t along = transposed_ ? tile : chunk;
    const uint32_t across = transposed_ ? chunk * (has_wide_atoms_ ? 2 : 1) : tile;
    const uint32_t in_row = start_ / kRowBytes % 8 + along;
    if (has_absolute_leading_ && in_row >= 8) return leading_ + across * stride_ + (in_row - 8) * kRowBytes;
    return start_ + across * stride_ + (along & width_mask()) * kRowBytes + (along >> log_width_) * leading_;
  }

  uint32_t row(uint32_t core_matrix, uint32_t index) const {
    // The pattern of 32-byte atoms has four rows.
    const bool is_second_pattern = has_wide_atoms_ && transposed_ && index >= 4;
    const uint32_t plain = is_second_pattern ? core_matrix + stride_ + (index % 4 * kRowBytes << log_width_)
                                             : core_matrix + (index * kRowBytes << log_width_);
    if (has_wide_atoms_) return (plain ^ (((plain >> 7) - base_) & 3) * 2 * kRowBytes) & kAddressMask;
    return (plain ^ (((plain >> 7) - base_) & width_mask()) * kRowBytes) & kAddressMask;
  }

 private:
  static uint32_t offset(uint64_t field) { return (field << 4) & kAddressMask; }
  uint32_t width_mask() const { return (1U << log_width_) - 1; }

  uint32_t start_, leading_, stride_, base_;
  bool has_wide_atoms_, has_absolute_leading_, transposed_;
  uint32_t log_width_;  // of the swizzle, in units of 16 bytes
};

/// The longest pieces, of a power of two and aligned to it, that are each whole or absent.
void find_pieces(FetchPlan& plan) {
  std::vector<uint32_t> rows;
  for (const RowAddresses& core : plan.cores) rows.insert(rows.end(), core.begin(), core.end());
  std::ranges::sort(rows);
  rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
  plan.lowest = rows.front();
  plan.highest = rows.back();
  uint32_t edges = kPeriod | plan.lowest | (plan.highest + kRowBytes);
  for (size_t i = 1; i < rows.size(); ++i) {
    if (rows[i] != rows[i - 1] + kRowBytes) edges |= rows[i] | (rows[i - 1] + kRowBytes);
  }
  plan.piece_bytes = edges & -edges;
  std::erase_if(rows, [&](uint32_t row) { return row % plan.piece_bytes != 0; });
  plan.pieces = std::move(rows);
}

const FetchPlan& plan_for(uint64_t bits, Fetch fetch) {
  constexpr unsigned kLogPlans = 8;
  thread_local std::vector<FetchPlan> plans(1U << kLogPlans);
  const uint64_t key =
      bits + (uint64_t{fetch.warp} << 8 | uint64_t{fetch.count} << 24 | uint64_t{fetch.first_tile} << 40);
  // Of two neighbours, the newer comes first.
  FetchPlan* const pair = &plans[(key * 0x9e3779b97f4a7c15 >> (64 - kLogPlans)) & ~size_t{1}];
  for (const FetchPlan* known : {pair, pair + 1}) {
    if (known->descriptor == bits && known->fetch == fetch) return *known;
  }
  pair[1] = std::move(pair[0]);
  FetchPlan& plan = pair[0] = {bits, fetch, std::vector<RowAddresses>(fetch.count)};
  const Descriptor descriptor(bits, fetch);
  for (uint32_t i = 0; i < fetch.count; ++i) {
    const uint32_t core = fetch.is_a ? descriptor.core_matrix(fetch.warp * 2 + i % 2, i / 2)
                                     : descriptor.core_matrix(fetch.first_tile + i / fetch.chunks, i % fetch.chunks);
    for (uint32_t row = 0; row < plan.cores[i].size(); ++row)
      plan.cores[i][row] = descriptor.row(core, row % fetch.core_rows);
  }
  find_pieces(plan);
  return plan;
}

}  // namespace

const FetchPlan& plan_fetch(uint64_t descriptor, Fetch fetch, uint32_t& base) {
  base = static_cast<uint32_t>(descriptor * kRowBytes) & kAddressMask & -kPeriod;
  if (has_absolute_leading(descriptor, fetch)) base = 0;
  const FetchPlan& plan = plan_for(descriptor - base / kRowBytes, fetch);
  if (base + plan.highest <= kAddressMask) return plan;
  base = 0;  // the addresses wrap
  return plan_for(descriptor, fetch);
}

void announce_pieces(Context& context, Access& access, uint32_t base, const FetchPlan& plan, uint32_t staged_at) {
  const auto count = static_cast<uint32_t>(plan.pieces.size());
  access.bytes = plan.piece_bytes;
  access.contiguous = false;
  access.offsets = {};
  for (uint32_t first = 0; first < count; first += kWarpSize) {
    const uint32_t some = std::min(count - first, kWarpSize);
    for (uint32_t i = 0; i < some; ++i) access.offsets[i] = base + plan.pieces[first + i];
    access.lanes = kAllLanes >> (kWarpSize - some);
    access.staged_at = staged_at + first * plan.piece_bytes;
    announce(context, access);
  }
}

}  // namespace wg::engine::matrix
