#include "device/queue/foreign_wait.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "device/memory/process_file.h"
#include "device/model/run.h"
#include "support/process_table.h"

namespace wg::device {
namespace {

constexpr std::chrono::seconds kForeignPatience{60};
constexpr std::chrono::milliseconds kJudgementInterval{50};
constexpr std::chrono::seconds kFreshPost{1};  // a process that has not posted for longer is at work again

/// Whether this process has a sibling or a child, which might open the memory yet.
bool has_relatives() {
  return std::ranges::any_of(descendants_of(getppid()), [](const ProcessEntry& each) { return each.pid != getpid(); });
}

}  // namespace

bool ForeignWait::is_due() {
  const Time now = std::chrono::steady_clock::now();
  if (now - judged_at_ < kJudgementInterval) return false;
  if (hopeful_at_ == Time{}) hopeful_at_ = now;
  judged_at_ = now;
  return true;
}

bool ForeignWait::may_end(std::span<const memory::Allocation* const> polled) {
  if (polled.empty()) return false;
  if (!is_due()) return may_end_;
  std::vector<SharedRegion::User> users;
  for (const memory::Allocation* allocation : polled) {
    if (const auto region = SharedRegion::behind(*allocation))
      std::ranges::copy(region->other_users(), std::back_inserter(users));
  }
  judge(std::move(users));
  return may_end_;
}

bool ForeignWait::may_end(int process) {
  if (is_due()) judge({{.process = process}});
  return may_end_;
}

void ForeignWait::judge(std::vector<SharedRegion::User> users) {
  const auto time_of = [](int64_t ticks) { return Time(Time::duration(ticks)); };
  std::ranges::stable_sort(users, {}, &SharedRegion::User::has_closed);
  std::set<int> seen;
  bool any_running = false, any_lost = false;
  Time heard = hopeful_at_, worked = hopeful_at_;
  account_.clear();
  for (const auto [process, has_closed] : users) {
    if (!seen.insert(process).second) continue;
    const bool runs = wg::is_running(process);
    const std::shared_ptr<ProcessFile> file = runs && !has_closed ? ProcessFile::of(process) : nullptr;
    const bool waits = file && judged_at_ - time_of(file->board().stalled_at) < kFreshPost;
    any_running |= runs;
    any_lost |= !runs && !has_closed;
    if (waits) heard = std::max(heard, time_of(file->board().hopeful_at));
    if (runs && !has_closed && !waits) worked = judged_at_;
    account_ += fmt::format("{}process {}, which {}", account_.empty() ? "" : ", or ", process,
                            !runs        ? "has ended"
                            : has_closed ? "has closed the memory"
                            : waits      ? "is waiting too"
                                         : "is still running");
  }
  if (users.empty()) account_ = "another process, but none has opened the memory";
  // The others may be waiting, by means that cannot be seen, for one that has been lost.
  if (!any_lost) hopeful_at_ = std::max(heard, worked);
  ProcessFile::Board& board = ProcessFile::own().board();
  board.hopeful_at = std::max(board.hopeful_at.load(), hopeful_at_.time_since_epoch().count());
  board.stalled_at = judged_at_.time_since_epoch().count();

  const bool is_alone = !users.empty() && !any_running && !has_relatives();
  may_end_ = !is_alone && judged_at_ - hopeful_at_ < kForeignPatience;
  if (!is_alone) account_ += fmt::format("; after {} seconds that was taken for a deadlock", kForeignPatience.count());
}

void ForeignWait::explain(const std::string& waiter) const {
  if (judged_at_ != Time{} && !may_end_) run_sink().note(fmt::format("`{}` waited for {}", waiter, account_));
}

}  // namespace wg::device
