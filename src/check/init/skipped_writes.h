// Writes that happen or not according to an undefined value.
//
//     if (flags[i]) atomicAdd(total, 1);   // nothing has cleared `flags`
//
// Where the thread makes the write, the word becomes undefined, and is followed from there. Where it skips the write,
// nothing shows which word that would have been, so the branch itself is reported. That needs care, since threads
// beyond the end of a tile branch on garbage all the time, and are then stopped by a test of their index. So a write
// counts only if no defined condition stands between the branch and it.
#pragma once

#include "check/init/register_shadow.h"

namespace wg::check {

/// Whether the operation writes memory that other threads or the host can see.
inline bool writes_visibly(const engine::Detail& detail) {
  return detail.effects.has(engine::effect::kAtomic) ||
         (engine::info_of(detail.opcode).writes_through != 0 && !detail.may_be_private);
}

/// Which sides of a branch lead to such a write.
struct WritingSides {
  bool taken = false, not_taken = false;
};

/// For the kBranch at `branch`, with the registers that are undefined in `lane` now.
WritingSides find_writing_sides(const engine::Function& function, uint32_t branch, const RegisterShadow& shadow,
                                unsigned lane);

}  // namespace wg::check
