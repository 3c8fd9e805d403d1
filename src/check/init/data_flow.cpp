#include "check/init/data_flow.h"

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

uint64_t all_if(bool undefined) { return undefined ? UINT64_MAX : 0; }
bool steers(const engine::Instr& instr, size_t source) {
  return source < 8 && ((instr.flow.steering >> source) & 1) != 0;
}
size_t bytes_of(Row row) { return row.width() == Width::kPred ? 4 : row.width() == Width::k64 ? 256 : 128; }

/// What the sources of one lane have in common.
struct Sources {
  uint64_t any = 0;         // undefined in some source
  uint64_t known_zero = 0;  // defined and 0 in some source
  uint64_t known_one = 0;
  Origin origin = 0;
};

uint64_t result_bits(const engine::Instr& instr, const Sources& sources, size_t result, bool first_is_undefined,
                     bool second_is_undefined) {
  const uint64_t any = sources.any;
  const Width width = instr.results()[result].width();
  switch (instr.flow.rule) {
    case Rule::kMixHalves:
      if (width == Width::kPred) return all_if(((any >> (16 * result)) & 0xffff) != 0);
      return ((any & 0xffff) != 0 ? 0xffff : 0) | ((any >> 16) != 0 ? 0xffff0000 : 0);
    case Rule::kMixPack: {
      const unsigned half = width == Width::k16 ? 8 : 16;
      const uint64_t low = (uint64_t{1} << half) - 1;
      return (first_is_undefined ? low << half : 0) | (second_is_undefined ? low : 0);
    }
    case Rule::kCarry:
      return result == 0 ? any | (0 - any) : all_if(any != 0);
    case Rule::kBitwise:
      return any;
    case Rule::kAnd:
      return any & ~sources.known_zero;
    case Rule::kOr:
      return any & ~sources.known_one;
    case Rule::kEquality:
      return all_if(any != 0 && (sources.known_zero & sources.known_one) == 0);
    default:
      return all_if(any != 0);
  }
}

/// Whether each result is all of one source's value, or all the sources and all the results make one value.
bool moves_whole_values(const engine::Instr& instr, const engine::Detail& detail) {
  if (detail.opcode == engine::Opcode::kShuffle || detail.opcode == engine::Opcode::kButterfly) return true;
  const Width to = instr.results()[0].width(), from = instr.sources()[0].width();
  const bool selects = instr.source_count == 3 && instr.sources()[2].width() == Width::kPred;
  if (detail.opcode == engine::Opcode::kCopy || selects) return to == from && to >= Width::k32;
  return instr.flow.rule == Rule::kMove && instr.flow.steering == 0 && instr.result_count + instr.source_count == 3 &&
         (to == Width::k64) != (from == Width::k64);
}

}  // namespace

void DataFlow::apply(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                     engine::Site site, LaneMask tainted, RegisterShadow& shadow) {
  if (instr.flow.rule == Rule::kMove || instr.flow.rule == Rule::kCustom)
    return run_on_shadows(context, instr, detail, site, shadow);
  for (const unsigned lane : lanes_of(tainted)) apply_to_lane(context, instr, detail.opcode, site, lane, shadow);
  for (const Row row : instr.results()) shadow.clear(row, context.active & ~tainted);
}

void DataFlow::apply_to_lane(const engine::Context& context, const engine::Instr& instr, engine::Opcode opcode,
                             engine::Site site, unsigned lane, RegisterShadow& shadow) {
  const Rule rule = instr.flow.rule;
  const bool needs_values = rule == Rule::kAnd || rule == Rule::kOr || rule == Rule::kEquality;
  Sources sources;
  uint32_t undefined_sources = 0, unknown = 0;
  Origin doubt = 0;
  for (size_t i = 0; i < instr.source_count; ++i) {
    const Row row = instr.sources()[i];
    const RegisterShadow::Value source = shadow.get(row, lane);
    sources.any |= source.bits;
    if (source.bits != 0) sources.origin = dominant(sources.origin, source.origin);
    if (source.bits != 0 && i < 2) undefined_sources |= 1U << i;
    unknown += opcode == engine::Opcode::kSubtract && i == 1 ? -source.unknown : source.unknown;
    doubt |= source.origin & kDoubtful;
    if (!needs_values) continue;
    const uint64_t value = context.value(row, lane), defined = ~source.bits & RegisterShadow::all_bits(row.width());
    sources.known_zero |= ~value & defined;
    sources.known_one |= value & defined;
  }
  // Masking and merging are how a compiler packs a struct, padding and all.
  const bool computes = sources.any != 0 && rule != Rule::kAnd && rule != Rule::kOr;
  Origin origin = computes ? origins_.computed(sources.origin, site) : sources.origin;
  if (instr.results()[0].width() == Width::kPred) {
    // One source of a conjunction can settle it, so a doubt about any is a doubt about the result.
    origin |= rule == Rule::kMix && (origin & kChosen) != 0 ? kDoubtful : doubt;
  }
  const bool sums = opcode == engine::Opcode::kAdd || opcode == engine::Opcode::kSubtract;
  if (sums && unknown == 0) return shadow.clear(instr.results()[0], engine::lane_bit(lane));
  for (size_t i = 0; i < instr.result_count; ++i) {
    shadow.set(instr.results()[i], lane,
               {result_bits(instr, sources, i, (undefined_sources & 1) != 0, (undefined_sources & 2) != 0), origin,
                sums ? unknown : 0});
  }
}

void DataFlow::run_on_shadows(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                              engine::Site site, RegisterShadow& shadow) {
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
  const engine::Handler run = instr.flow.rule == Rule::kCustom ? detail.shadow : instr.body;
  run(view, &copy);
  values_.clear();
  for (size_t i = 0; i < instr.result_count; ++i) {
    for (const unsigned lane : lanes_of(context.active)) {
      const bool steered = engine::has_lane(steered_wrong, lane);
      const uint64_t moved = view.value(copy.results()[i], lane), bits = steered ? UINT64_MAX : moved;
      // A value that comes from another lane brings the origin of some lane's.
      Origin origin = origins[lane] != 0 ? origins[lane] : any_origin;
      if (bits != 0 && origin != 0 && (steered || detail.computes)) origin = origins_.computed(origin, site);
      if (steered && instr.sources().back().width() == Width::kPred && !engine::has_lane(undefined_data, lane))
        origin |= kChosen;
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
  if (moves_unknowns) run(view, &copy);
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
