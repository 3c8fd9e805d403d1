// Making the record of an access.
#pragma once

#include "check/race/history.h"

namespace wg::check {

/// As a weak access. It has yet to be aimed.
[[gnu::always_inline]] inline Record record_of(const engine::Context& context, const engine::Access& access,
                                               Stamp stamp) {
  return Record{.block = stamp.block,
                .time = stamp.time,
                .site = context.frame->line_site(access.instr),
                .lanes = access.lanes,
                .actor = stamp.actor,
                .scope = access.op.scope,
                .trait = access.op.trait,
                .use = access.op.use,
                .valued = access.op.use == engine::Use::kWrite && !access.stored.empty()};
}

/// Makes the record stand for one span. The pieces of a bulk operation all belong to the lanes that issued it.
inline void aim(Record& record, const Span& span, uint32_t lane_bytes, LaneMask issuers) {
  const bool linear = span.linear && issuers == 0;
  record.lanes = issuers != 0 ? issuers : span.lanes;
  record.base = linear ? span.offset & Shape::kOffsetMask : 0;
  record.pattern = linear ? static_cast<uint32_t>(std::countr_zero(lane_bytes)) : Record::kNotLinear;
}

}  // namespace wg::check
