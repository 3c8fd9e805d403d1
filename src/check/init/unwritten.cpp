#include "check/init/unwritten.h"

#include <fmt/core.h>

#include "check/common/write_log.h"
#include "check/init/definedness.h"
#include "memory/description.h"

namespace wg::check {

bool is_lost(memory::Allocation& allocation, uint64_t offset) {
  // The caller has found the byte undefined, so the shadow is there.
  const std::shared_ptr<const Loss> loss =
      static_cast<Definedness&>(*allocation.definedness).loss;  // NOLINT(*-downcast)
  return loss && loss->first <= offset && offset < loss->end;
}

report::Finding describe_unwritten(memory::Allocation& allocation, bool lost) {
  report::Finding finding{.kind = report::Kind::kUninitializedRead,
                          .message = fmt::format("never-written bytes of {}", describe(allocation))};
  if (lost) {
    const std::shared_ptr<const Loss> loss = Definedness::of(allocation).loss;
    finding.kind = report::Kind::kUseAfterFree;
    finding.message = fmt::format("overwritten bytes of {} in a graph's pool", describe(allocation));
    finding.sites.push_back({"write", "this writes another tensor in the same bytes", loss->written.frames()});
    if (loss->replayed) finding.sites.push_back({"launch", "it does so in this replay", loss->replayed.frames()});
    finding.sites.push_back({"call", "that other tensor is allocated here", loss->other_made.frames()});
    finding.why =
        "one of the two tensors had been freed when the other was allocated, so the pool gave them the same memory. A "
        "graph goes on using the tensors that it was captured with.";
    finding.help =
        "keep a reference to each tensor that must outlast a replay, and replay the graphs of one pool in the order of "
        "their capture; or clone the result before the next replay";
  }
  if (!lost) add_skipped_stores(finding.sites, allocation);
  add_life_story(finding.sites, allocation);
  return finding;
}

}  // namespace wg::check
