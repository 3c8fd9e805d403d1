// Carries undefined bits from an operation's sources to its results, by the rule that the operation declares.
#pragma once

#include "check/init/shadow_mover.h"

namespace wg::check {

class DataFlow {
 public:
  explicit DataFlow(OriginCache& origins) : origins_(origins) {}

  /// For the active lanes, before the operation runs. `tainted` are those in which some source has undefined bits.
  void apply(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
             engine::Site site, engine::LaneMask tainted, RegisterShadow& shadow);

 private:
  void apply_to_lane(const engine::Context& context, const engine::Instr& instr, engine::Opcode opcode,
                     engine::Site site, unsigned lane, RegisterShadow& shadow);

  OriginCache& origins_;
  ShadowMover mover_;
};

}  // namespace wg::check
