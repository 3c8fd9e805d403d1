#include "gpu/host_races.h"

#include <algorithm>

#include "check/stream/race_report.h"
#include "device/model/run.h"
#include "memory/storage.h"

namespace wg::gpu {
namespace {

using check::Accessor;
using check::Mark;
using check::Use;

Address page_of(const HostTouch& touch) { return memory::round_down(touch.at, memory::kPageBytes); }

bool judge_against(const HostTouch& touch, const Mark& theirs) {
  if (theirs.page != page_of(touch) || (!touch.writes && !theirs.writes())) return false;
  const auto host = std::make_shared<const Accessor>(
      Accessor{.command = std::make_shared<check::Command>(check::Command{
                   .kind = check::Command::Kind::kHostAccess, .stack = touch.stack, .sequence = UINT64_MAX})});
  const check::MemorySpan span{.first = touch.at, .width = touch.bytes, .use = touch.writes ? Use::kWrite : Use::kRead};
  for (const Mark& own : check::marks_of(host, {span})) {
    const std::optional<uint64_t> offset = own.page == theirs.page ? own.first_shared(theirs) : std::nullopt;
    if (!offset) continue;
    device::run_sink().finding(check::describe({.one = {theirs.accessor.get(), theirs.use, theirs.site_at(*offset)},
                                                .other = {host.get(), own.use},
                                                .allocation = &touch.buffer->story,
                                                .at = own.page + *offset}));
    return true;
  }
  return false;
}

}  // namespace

bool judge_against_copy(const HostTouch& touch, const check::CommandPtr& copy, const check::MemorySpan& span) {
  const std::vector<Mark> marks = check::marks_of(std::make_shared<const Accessor>(copy), {span});
  return std::ranges::any_of(marks, [&](const Mark& mark) { return judge_against(touch, mark); });
}

bool judge_against_kernel(const HostTouch& touch, const check::CommandPtr& kernel, check::Footprint& footprint) {
  // The host may have seen a flag, which would put it after the kernel.
  const auto faces_host = [&](const check::Footprint::Touch& each) {
    return each.strong && (each.system || each.page == page_of(touch));
  };
  if (footprint.fenced_system || footprint.wrote_host_after_fence || std::ranges::any_of(footprint.touches, faces_host))
    return false;
  const auto accessor = std::make_shared<const Accessor>(kernel, footprint.stack_of);
  return std::ranges::any_of(check::marks_of(accessor, footprint),
                             [&](const Mark& mark) { return judge_against(touch, mark); });
}

}  // namespace wg::gpu
