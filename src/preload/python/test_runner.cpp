// The pytest plugin's share of the findings. python/warpgrind/_scope.py is the other side.
#include <utility>

#include "device/model/test_budget.h"
#include "preload/hook.h"
#include "report/scope.h"

namespace wg::preload {
namespace {

const char* kept(std::string text) {
  static std::string last;
  last = std::move(text);
  return last.c_str();
}

}  // namespace
}  // namespace wg::preload

/// Each returns the new value of the destination's variable, until the next call; the first returns null if there is no
/// collector.
WG_EXPORT const char* warpgrindOpenScope() {
  const std::optional<std::string> destination = wg::report::open_scope();
  return destination ? wg::preload::kept(*destination) : nullptr;
}

WG_EXPORT const char* warpgrindCloseScope() { return wg::preload::kept(wg::report::close_scope()); }

/// Returns false if the collector could not answer.
WG_EXPORT bool warpgrindTakeRemarks(const char* test,
                                    void (*take)(uint64_t id, const char* kind, const char* text, bool fails)) {
  const auto remarks = wg::report::take_remarks(test);
  if (!remarks) return false;
  for (const wg::report::Remark& remark : *remarks)
    take(remark.id, remark.kind.c_str(), remark.text.c_str(), remark.fails);
  return true;
}

WG_EXPORT void warpgrindBeginPhase(const char* test) {
  wg::report::name_test(test);
  wg::device::open_test_budget();
}

WG_EXPORT void warpgrindEndPhase() {
  wg::report::name_test({});
  wg::device::close_test_budget();
}

WG_EXPORT void warpgrindExcuse(uint64_t id) { wg::report::excuse(id); }

WG_EXPORT uint64_t warpgrindLaunchesSoFar() { return wg::report::launches_so_far(); }
