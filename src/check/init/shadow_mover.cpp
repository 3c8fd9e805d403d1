#include "check/init/shadow_mover.h"

#include <algorithm>
#include <cstring>

namespace wg::check {
namespace {

using engine::LaneMask;
using engine::lanes_of;
using engine::Row;
using engine::Width;
using Rule = engine::Flow::Rule;

constexpr uint32_t kScratchRowBytes = 256;

bool steers(const engine::Instr& instr, size_t source) {
  return source < 8 && ((instr.flow.steering >> source) & 1) != 0;
}
size_t bytes_of(Row row) { return row.width() == Width::kPred ? 4 : row.width() == Width::k64 ? 256 : 128; }

}  // namespace

bool moves_whole_values(const engine::Instr& instr, const engine::Detail& detail) {
  if (detail.opcode == engine::Opcode::kShuffle || detail.opcode == engine::Opcode::kButterfly) return true;
  const Width to = instr.results()[0].width(), from = instr.sources()[0].width();
  const bool selects = instr.source_count == 3 && instr.sources()[2].width() == Width::kPred;
  if (detail.opcode == engine::Opcode::kCopy || selects) return to == from && to >= Width::k32;
  return instr.flow.rule == Rule::kMove && instr.flow.steering == 0 && instr.result_count + instr.source_count == 3 &&
         (to == Width::k64) != (from == Width::k64);
}

void ShadowMover::run(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                      RegisterShadow& shadow, Computed computed) {
  const size_t count = size_t{instr.result_count} + instr.source_count;
  scratch_.resize(std::max(scratch_.size(), count * kScratchRowBytes / sizeof(engine::CacheLine)));
  engine::Context view = context;
  view.bases[0] = reinterpret_cast<uint8_t*>(scratch_.data());
  view.watchers = 0;
  engine::Instr copy = instr;
  rows_.clear();
  for (uint32_t i = 0; i < count; ++i) {
    rows_.emplace_back(i * kScratchRowBytes, instr.rows[i].width(), false);
    std::memset(view.row<uint8_t>(rows_[i]), 0, bytes_of(rows_[i]));
  }
  std::copy_n(rows_.begin(), std::min<size_t>(count, copy.op.size()), copy.op.begin());
  copy.rows = rows_.data();

  std::array<Origin, engine::kWarpSize> origins{};
  Origin any_origin = 0;
  LaneMask steered_wrong = 0, undefined_data = 0;
  for (size_t i = 0; i < instr.source_count; ++i) {
    const Row row = instr.sources()[i];
    if (steers(instr, i)) std::memcpy(view.row<uint8_t>(copy.sources()[i]), context.row<uint8_t>(row), bytes_of(row));
    for (const unsigned lane : lanes_of(shadow.tainted(row) & context.active)) {
      const RegisterShadow::Value source = shadow.get(row, lane);
      if (source.bits == 0) continue;
      (steers(instr, i) ? steered_wrong : undefined_data) |= engine::lane_bit(lane);
      if (!steers(instr, i)) view.set_value(copy.sources()[i], lane, source.bits);
      origins[lane] = dominant(origins[lane], source.origin);
      any_origin = dominant(any_origin, source.origin);
    }
  }
  const engine::Handler handler = instr.flow.rule == Rule::kCustom ? detail.shadow : instr.body;
  handler(view, &copy);
  values_.clear();
  for (size_t i = 0; i < instr.result_count; ++i) {
    for (const unsigned lane : lanes_of(context.active)) {
      const bool steered = engine::has_lane(steered_wrong, lane);
      const uint64_t moved = view.value(copy.results()[i], lane), bits = steered ? UINT64_MAX : moved;
      // A value that comes from another lane brings the origin of some lane's.
      Origin origin = origins[lane] != 0 ? origins[lane] : any_origin;
      const bool chosen =
          steered && instr.sources().back().width() == Width::kPred && !engine::has_lane(undefined_data, lane);
      if (bits != 0 && origin != 0 && (steered || detail.computes)) origin = computed(origin, chosen);
      values_.push_back({origin != 0 ? bits : 0, origin});
    }
  }

  // The numbers for the unknown parts take the same way. Both halves of a 64-bit value carry its number.
  const bool moves_unknowns = steered_wrong == 0 && moves_whole_values(instr, detail);
  for (size_t i = 0; i < instr.source_count && moves_unknowns; ++i) {
    if (steers(instr, i)) continue;
    for (const unsigned lane : lanes_of(context.active))
      view.set_value(copy.sources()[i], lane, shadow.get(instr.sources()[i], lane).unknown * 0x1'0000'0001ULL);
  }
  if (moves_unknowns) handler(view, &copy);
  auto value = values_.begin();
  for (size_t i = 0; i < instr.result_count; ++i) {
    for (const unsigned lane : lanes_of(context.active)) {
      const uint64_t number = moves_unknowns ? view.value(copy.results()[i], lane) : 0;
      if (copy.results()[i].width() != Width::k64 || number >> 32 == static_cast<uint32_t>(number))
        value->unknown = static_cast<uint32_t>(number);
      shadow.set(instr.results()[i], lane, *value++);
    }
  }
}

}  // namespace wg::check
