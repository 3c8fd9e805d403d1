// Runs a capture, in a process that does nothing else.
#include <fmt/core.h>

#include <cstdio>

#include "device/host/life_cycle.h"
#include "device/model/debugger_hooks.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "engine/simt/observer.h"
#include "preload/hook.h"
#include "report/process.h"
#include "snapshot/file.h"
#include "snapshot/from_engine.h"
#include "snapshot/stage.h"
#include "support/error.h"
#include "support/function_name.h"
#include "support/resource_limits.h"

namespace wg::preload {
namespace {

using engine::Launch;

/// For when no debugger is attached.
class PlainLaunch final : public device::DebuggedLaunch {
 public:
  PlainLaunch(snapshot::Stage& stage, const engine::LaunchSpec& spec)
      : launch_(stage.engine, spec, stage.checks.observe(spec, {})) {}

  Launch::State run() override { return launch_.run(); }
  void declare_deadlock() override { launch_.declare_deadlock(); }
  Launch& latest() override { return launch_; }

 private:
  Launch launch_;
};

void replay(const char* path) {
  snapshot::Snapshot snapshot = snapshot::read_snapshot(path, snapshot::Contents::kKeep);
  device::DebuggerHooks* debugger = device::DebuggerHooks::installed;
  if (debugger != nullptr) snapshot.sample_blocks = 0;  // the user may want any block
  snapshot::Stage stage(device::run_options(), device::address_space(), device::run_sink());
  const engine::LaunchSpec spec = stage.set_up(snapshot);
  const std::string name = bare_function_name(spec.kernel->info().plain_name);
  const bool sampled = spec.sampled_clusters != 0;
  if (sampled) report::report_sample(snapshot::sample_text(name, snapshot::running_blocks(spec), spec.grid.volume()));

  const auto observe = [&](const engine::LaunchSpec& again, check::FindingHook on_finding) {
    return stage.checks.observe(again, {}, std::move(on_finding));
  };
  const std::unique_ptr<device::DebuggedLaunch> launch =
      debugger != nullptr ? debugger->launch(stage.engine, spec, observe) : std::make_unique<PlainLaunch>(stage, spec);
  Launch::State state = Launch::State::kRunning;
  while (state == Launch::State::kRunning) state = launch->run();
  if (state == Launch::State::kStalled) {
    if (launch->latest().polls_host_memory() || (sampled && launch->latest().polls_global_memory())) {
      device::run_sink().skipped(
          fmt::format("`{}` stopped where it waits for the host, or for blocks that did not run", name));
    } else {
      launch->declare_deadlock();
    }
  }
  const std::string output = launch->latest().take_output(), error_output = launch->latest().take_error_output();
  std::fwrite(output.data(), 1, output.size(), stdout);
  std::fwrite(error_output.data(), 1, error_output.size(), stderr);
  if (state == Launch::State::kDone && launch->latest().outcome() == engine::Outcome::kSuccess)
    stage.check_leftovers(spec);
}

}  // namespace
}  // namespace wg::preload

// NOLINTNEXTLINE(readability-identifier-naming)
WG_EXPORT int warpgrindReplay(const char* path) {
  wg::device::start();
  try {
    wg::preload::replay(path);
  } catch (const std::bad_alloc&) {
    wg::device::run_sink().gap(
        {.message = "the capture needs more memory than this machine has" + wg::limits_behind(ENOMEM)});
  } catch (const std::exception& error) {
    wg::device::run_sink().gap({.message = fmt::format("the capture cannot be run: {}", error.what())});
  }
  return 0;
}
