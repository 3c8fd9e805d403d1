// The init check's part of a launch: what it does between time slices, and at the end.
#include "check/init/escapes.h"
#include "check/init/init_checker.h"
#include "support/unaligned.h"

namespace wg::check {
namespace {

class InitLaunch final : public WorkerObservers<InitChecker> {
 public:
  explicit InitLaunch(CheckedLaunch& launch) : WorkerObservers(launch), launch_(launch) {
    const std::vector<uint8_t>& parameters = launch.spec().parameters;
    for (size_t at = 0; at + sizeof(memory::Address) <= parameters.size(); at += sizeof(memory::Address)) {
      memory::Allocation* allocation = launch.process.memory.find(read_unaligned<memory::Address>(&parameters[at]));
      if (allocation != nullptr && allocation->live) Definedness::of(*allocation).given_to_kernel = true;
    }
  }

 private:
  void on_pause() override {
    const std::lock_guard lock(init_state_of(launch_.process).shadows);
    for (const auto& worker : workers) worker->pause();
  }

  void on_end(engine::Outcome /*outcome*/) override {
    for (const auto& worker : workers) {
      for (const auto& [base, range] : worker->exposed()) check_exposed(base, range.first, range.second);
    }
    on_pause();
  }

  void check_exposed(memory::Address base, uint64_t first, uint64_t end) {
    memory::Allocation* allocation = launch_.process.memory.find(base);
    if (allocation == nullptr || !allocation->live || !allocation->contains(base, end)) return;
    const Range bytes{allocation, first, end - first};
    check_escape({bytes}, init_state_of(launch_.process).origins, launch_.checks, [&](report::Finding finding) {
      launch_.findings.place(finding);
      launch_.process.sink.finding(std::move(finding));
    });
    // The host may overwrite them without our seeing it.
    Definedness::of(*allocation).define(bytes.offset, bytes.bytes);
  }

  CheckedLaunch& launch_;
};

}  // namespace

void set_up_definedness(CheckedProcess& process) { process.attached.get<InitProcess>(); }

LaunchCheck observe_definedness(CheckedLaunch& launch) {
  return keeps_definedness(launch.process) ? std::make_unique<InitLaunch>(launch) : nullptr;
}

}  // namespace wg::check
