#include "device/code/lazy_loading.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

#include "device/model/environment.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "support/demangle.h"

namespace wg::device {
namespace {

using check::Footprint;

struct LazyLoad {
  uint64_t after = 0;  // the sequence number of the last kernel before it
  std::string kernel;
  binary::HostStack stack;
};

/// The bytes that a kernel used as flags in one way.
struct FlagUse {
  struct Page {
    Footprint::PageBits bits{};
    uint32_t site = 0;
  };

  void add(const Footprint::Touch& touch) {
    Page& page = pages[touch.page];
    page.site = touch.site;
    if (touch.bits == nullptr) return Footprint::set(page.bits, touch.begin, touch.end);
    std::ranges::transform(page.bits, *touch.bits, page.bits.begin(), std::bit_or());
  }

  /// Null if they share no byte.
  const Page* shared_with(const FlagUse& other) const {
    for (const auto& [address, page] : pages) {
      const auto twin = other.pages.find(address);
      if (twin != other.pages.end() &&
          !std::ranges::equal(page.bits, twin->second.bits, [](uint64_t a, uint64_t b) { return (a & b) == 0; }))
        return &page;
    }
    return nullptr;
  }

  std::map<memory::Address, Page> pages;
};

/// A kernel that has ended while another was running.
struct EndedKernel {
  check::CommandPtr command;
  std::shared_ptr<const LazyLoad> load;  // the first after its launch
  FlagUse polled, written;
  std::function<report::Stack(uint32_t)> stack_of;
};

void warn_if_blocked(const EndedKernel& waiter, const EndedKernel& writer) {
  if (!waiter.load || writer.command->sequence <= waiter.load->after) return;
  const FlagUse::Page* flag = waiter.polled.shared_with(writer.written);
  if (flag == nullptr) return;
  const std::string& loaded = waiter.load->kernel;
  run_sink().finding(
      {.kind = report::Kind::kDeadlock,
       .severity = report::Severity::kWarning,
       .message = fmt::format("`{}` polls a flag of `{}`, which on a GPU cannot start until `{}` has ended",
                              waiter.command->kernel, writer.command->kernel, waiter.command->kernel),
       .kernel = waiter.command->kernel,
       .launch = waiter.command->launch,
       .sites = {{.role = "wait", .label = "polls the flag", .stack = waiter.stack_of(flag->site)},
                 {.role = "call",
                  .label = fmt::format("the first use of `{}`", loaded),
                  .stack = waiter.load->stack.frames()}},
       .why = "CUDA loads a kernel when it is first used. The load waits for the kernels that are running, and every "
              "later kernel waits for the load.",
       .help = fmt::format(
           "call `cudaFuncGetAttributes` on `{}` before the launch of `{}`, or set CUDA_MODULE_LOADING=EAGER", loaded,
           waiter.command->kernel)});
}

class LoadWatch final : public Listener {
 public:
  void note(Call& call, int device, const std::string& mangled_name) {
    std::shared_ptr<const LazyLoad> load;
    for (auto& [sequence, kernel] : pending_) {
      if (kernel.load || kernel.device != device) continue;
      if (!load)
        load =
            std::make_shared<const LazyLoad>(LazyLoad{pending_.rbegin()->first, demangle(mangled_name), call.stack()});
      kernel.load = load;
    }
  }

  void enqueued(const check::Command& command) override {
    if (command.kind == check::Command::Kind::kKernel) pending_[command.sequence].device = command.stream->device;
  }

  void started(const check::Command& command) override {
    if (pending_.contains(command.sequence)) running_.push_back(command.sequence);
  }

  void kernel_ran(const check::CommandPtr& command, Footprint* footprint, bool stalled) override {
    const Pending& own = pending_[command->sequence];
    if (footprint == nullptr || (running_.size() < 2 && own.beside.empty())) return;
    const auto ended = std::make_shared<EndedKernel>(
        EndedKernel{.command = command, .load = own.load, .stack_of = footprint->stack_of});
    for (const Footprint::Touch& touch : footprint->touches) {
      if (!touch.strong) continue;
      // An atomic is more often a count than a poll.
      if (touch.use == Footprint::Use::kRead || (touch.use == Footprint::Use::kAtomic && stalled))
        ended->polled.add(touch);
      if (touch.use != Footprint::Use::kRead) ended->written.add(touch);
    }
    for (const auto& other : own.beside) {
      warn_if_blocked(*ended, *other);
      warn_if_blocked(*other, *ended);
    }
    if (ended->polled.pages.empty() && ended->written.pages.empty()) return;
    for (const uint64_t sequence : running_) {
      Pending& other = pending_[sequence];
      if (sequence != command->sequence && other.device == own.device && (other.load || own.load) &&
          other.beside.size() < kMostBeside)
        other.beside.push_back(ended);
    }
  }

  void ended(const check::Command& command) override {
    if (pending_.erase(command.sequence) != 0) std::erase(running_, command.sequence);
  }

 private:
  // A kernel that serves the whole run must not keep a record of each launch beside it. The first ones show the fault.
  static constexpr size_t kMostBeside = 256;

  struct Pending {
    int device = 0;
    std::shared_ptr<const LazyLoad> load;
    std::vector<std::shared_ptr<const EndedKernel>> beside;
  };

  std::map<uint64_t, Pending> pending_;  // the kernels, by sequence number
  std::vector<uint64_t> running_;
};

LoadWatch* load_watch = nullptr;

}  // namespace

void watch_lazy_loading() {
  if (loads_lazily()) subscribe(*(load_watch = new LoadWatch));
}

void note_lazy_load(Call& call, const Context& context, const std::string& mangled_name) {
  if (load_watch != nullptr) load_watch->note(call, context.device.ordinal, mangled_name);
}

}  // namespace wg::device
