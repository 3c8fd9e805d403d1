#include "device/graph/condition.h"

#include <array>
#include <cstring>

#include "device/memory/kernel_checks.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "memory/description.h"
#include "support/unaligned.h"

namespace wg::device {
namespace {

constexpr uint32_t kConditionBytes = sizeof(uint32_t);

void report_unset(const memory::Allocation& word, const check::Command& command) {
  report::Finding finding{
      .kind = report::Kind::kUninitializedRead,
      .message = "a conditional node reads a handle that nothing has set in this launch of its graph",
      .sites = {{"read", "the node is added here", command.node_stack.frames()}},
      .why = "without `cudaGraphCondAssignDefault`, a handle's value is undefined at the start of each launch.",
      .help =
          "create the handle with that flag, or call `cudaGraphSetConditional` in a kernel that the node depends on"};
  memory::add_life_story(finding.sites, word);
  run_sink().finding(std::move(finding));
}

}  // namespace

Condition::Condition(Call& call, Context& context, std::optional<uint32_t> initial)
    : context(share(context)),
      initial_(initial),
      word_(address_space().allocate(memory::Kind::kVariable, kConditionBytes, context.device.ordinal, call.origin())) {
  word_.name = "conditional handle";
}

Condition::~Condition() { address_space().release(word_, {.call = "the destruction of its graph"}); }

void Condition::reset() {
  const uint32_t value = initial_.value_or(0);
  std::memcpy(word_.storage, &value, sizeof value);
  kernel_checks().defined({&word_, 0, kConditionBytes});
  if (!initial_) kernel_checks().undefined({&word_, 0, kConditionBytes});
}

uint32_t Condition::read(const check::CommandPtr& command) {
  const check::Range range{&word_, 0, kConditionBytes};
  if (std::array<uint64_t, 1> state{}; kernel_checks().read_states(range, state) && state[0] == kUnwrittenState) {
    report_unset(word_, *command);
  } else {
    const auto rows = [&](FunctionRef<void(check::Range)> visit) { visit(range); };
    kernel_checks().computed_with({"handle", word_, kConditionBytes, rows},
                                  {"cudaGraphNodeTypeConditional", command->node_stack});
  }
  notify(&Listener::touched, command, Touched{.spans = {{word_.id, word_.base, kConditionBytes}}, .carried_out = true});
  return read_unaligned<uint32_t>(word_.storage);
}

}  // namespace wg::device
