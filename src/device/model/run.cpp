#include "device/model/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "device/model/debugger_hooks.h"
#include "device/model/work.h"
#include "device/model/work_in_flight.h"
#include "report/channel.h"
#include "report/scope.h"
#include "support/error.h"

namespace wg::device {
namespace {

bool can_follow_from_refusal(report::Kind kind) {
  using enum report::Kind;
  return kind == kUninitializedRead || kind == kApiError || kind == kInvalidFree || kind == kLeak ||
         kind == kDeadlock || kind == kAssertion;
}

/// Passes everything on, and remembers whether the run has gone wrong.
class WatchfulSink final : public report::Sink {
 public:
  void finding(report::Finding finding) override {
    const bool is_later =
        finding.launch ? finding.launch->number >= first_doubtful_launch : first_doubtful_launch != kNone;
    if (is_later && can_follow_from_refusal(finding.kind)) {
      if (!has_left_out_.exchange(true))
        note("some findings after the call that is not supported are left out, since it may have caused them");
      return;
    }
    if (finding.severity == report::Severity::kError) troubled = true;
    add_graph_launch(finding);
    if (DebuggerHooks::installed != nullptr) DebuggerHooks::installed->found(finding);
    next_.finding(std::move(finding));
  }
  void gap(report::Gap gap) override {
    troubled = true;
    next_.gap(std::move(gap));
  }
  void note(std::string text) override { next_.note(std::move(text)); }
  void allowance(std::string_view rule, uint64_t count) override { next_.allowance(rule, count); }
  void ran_on_host(const std::string& name, uint64_t count) override { next_.ran_on_host(name, count); }
  void skipped(std::string what) override { next_.skipped(std::move(what)); }
  void ran_on_gpu(std::string name, int architecture) override { next_.ran_on_gpu(std::move(name), architecture); }
  void captured(std::string draft) override { next_.captured(std::move(draft)); }
  void add_stats(const report::Stats& delta) override { next_.add_stats(delta); }
  void progress(const std::string& kernel, uint64_t blocks_done, uint64_t blocks) override {
    next_.progress(kernel, blocks_done, blocks);
  }

  static constexpr uint64_t kNone = UINT64_MAX;

  std::atomic<bool> troubled = false;
  std::atomic<uint64_t> first_doubtful_launch = kNone;  // the first after a refusal

 private:
  std::atomic<bool> has_left_out_ = false;
  report::Sink& next_ = report::process_sink();
};

std::atomic<int> preferred_architecture = 0;

WatchfulSink& watchful_sink() {
  static auto* const sink = new WatchfulSink;
  return *sink;
}

}  // namespace

const RunOptions& run_options() { return report::process_options(); }

const Architecture& posed_architecture() {
  static const Architecture chosen = [] {
    const Architecture* usual = find_architecture(
        preferred_architecture != 0 ? fmt::format("sm_{}", preferred_architecture.load()) : run_options().arch);
    if (usual == nullptr)
      throw InputError(fmt::format("`{}` is no GPU that warpgrind can pose as", run_options().arch));
    Architecture posed = *usual;
    if (run_options().sms != 0) posed.sm_count = run_options().sms;
    return posed;
  }();
  return chosen;
}

void prefer_architecture(int number) { preferred_architecture = number; }

report::Sink& run_sink() { return watchful_sink(); }

void report_refusal(report::Gap gap) {
  WatchfulSink& sink = watchful_sink();
  sink.gap(std::move(gap));
  // Under a test runner the gap fails its own test, and must not blunt the later ones.
  if (!report::in_scope() && !run_options().on_gpu)
    sink.first_doubtful_launch = std::min(sink.first_doubtful_launch.load(), launches_made + 1);
}

bool has_reported_trouble() { return watchful_sink().troubled; }

}  // namespace wg::device
