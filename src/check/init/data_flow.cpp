#include "check/init/data_flow.h"

namespace wg::check {
namespace {

using engine::LaneMask;
using engine::lanes_of;
using engine::Row;
using engine::Width;
using Rule = engine::Flow::Rule;

uint64_t all_if(bool undefined) { return undefined ? UINT64_MAX : 0; }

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

}  // namespace

void DataFlow::apply(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                     engine::Site site, LaneMask tainted, RegisterShadow& shadow) {
  if (instr.flow.rule == Rule::kMove || instr.flow.rule == Rule::kCustom)
    return mover_.run(context, instr, detail, shadow, [&](Origin origin, bool chosen) {
      return origins_.computed(origin, site) | (chosen ? kChosen : 0);
    });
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

}  // namespace wg::check
