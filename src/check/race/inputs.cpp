#include "check/race/inputs.h"

#include <fmt/core.h>

#include "engine/ir/program.h"
#include "support/unaligned.h"

namespace wg::check {

Inputs::Inputs(const CheckedLaunch& launch) : launch_(launch) {
  const engine::Program& program = launch.spec().kernel->program();
  const std::vector<uint8_t>& parameters = launch.spec().parameters;
  if (!program.written_parameters || program.wrote_elsewhere || launch.hooks.kin) return;
  uint64_t written = 0, pointers = 0;
  for (const uint64_t set : *program.written_parameters) written |= set;
  std::vector<const memory::Allocation*> outputs;
  for (size_t at = 0; at + sizeof(memory::Address) <= parameters.size(); at += sizeof(memory::Address)) {
    const auto address = read_unaligned<memory::Address>(&parameters[at]);
    const uint64_t bit = engine::Provenance::parameter_bit(at);
    const memory::Allocation* allocation = address != 0 ? launch.process.memory.find(address) : nullptr;
    // An optional output that is absent is null.
    if (address == 0 || (allocation != nullptr && allocation->contains(address, 1))) pointers |= bit;
    if (allocation == nullptr) continue;
    if ((written & bit) != 0) {
      outputs.push_back(allocation);
    } else if (allocation->name.empty()) {
      allocations_.push_back(allocation);
    }
  }
  const bool follows_all =
      std::ranges::all_of(*program.written_parameters, [&](uint64_t set) { return (set & pointers) != 0; });
  std::erase_if(allocations_,
                [&](const auto* input) { return !follows_all || std::ranges::count(outputs, input) != 0; });
}

void Inputs::give_up() {
  if (state_.load(std::memory_order_relaxed) == State::kWritten) return;
  const engine::Kernel& kernel = *launch_.spec().kernel;
  kernel.program().wrote_elsewhere = true;
  if (state_.exchange(State::kWritten) != State::kUsed) return;
  launch_.sink.gap(
      {.message = fmt::format("`{}` wrote to one of its arguments through the pointer to another, so races "
                              "with its earlier reads of that argument went unchecked",
                              kernel.info().plain_name),
       .stack = launch_.spec().stack.frames(),
       .help = "write through the argument's own pointer"});
}

}  // namespace wg::check
