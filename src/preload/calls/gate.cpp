#include "preload/calls/gate.h"

#include <utility>

// Below the return address and the arguments on the stack, it pushes the rest of an Invocation.
asm(R"(
  .pushsection .text
  .globl wg_gate
  .hidden wg_gate
  .type wg_gate, @function
wg_gate:
  .cfi_startproc
  .irp word, rax, r9, r8, rcx, rdx, rsi, rdi
  push %\word
  .cfi_adjust_cfa_offset 8
  .endr
  sub $64, %rsp
  .cfi_adjust_cfa_offset 64
  .irp index, 0, 1, 2, 3, 4, 5, 6, 7
  movsd %xmm\index, 8*\index(%rsp)
  .endr
  mov %rsp, %rdi
  call wg_dispatch
  add $120, %rsp
  .cfi_adjust_cfa_offset -120
  ret
  .cfi_endproc
  .size wg_gate, . - wg_gate
  .popsection
)");

namespace wg::preload::calls {

static_assert(offsetof(Invocation, return_address) == 120, "the gate pushes that much");

using EntryCode = std::array<uint8_t, 16>;
[[gnu::visibility("hidden")]] extern EntryCode entries[] asm("wg_entries");

int Invocation::forward(void* function) const {
  using Word = uint64_t;
  using Any = int (*)(Word, Word, Word, Word, Word, Word, double, double, double, double, double, double, double,
                      double, Stack);
  const auto& [first, second, third, fourth, fifth, sixth] = registers;
  return reinterpret_cast<Any>(function)(first, second, third, fourth, fifth, sixth, vectors[0], vectors[1], vectors[2],
                                         vectors[3], vectors[4], vectors[5], vectors[6], vectors[7], stack);
}

const void* Arguments::next(size_t bytes, bool floating) {
  if (floating) return &invocation_.vectors.at(vectors_++);
  const size_t words = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
  // A structure goes in registers only if it takes two at most, and all of it fits. Later arguments may still get some.
  if (words <= 2 && registers_ + words <= invocation_.registers.size())
    return &invocation_.registers[std::exchange(registers_, registers_ + words)];
  return &invocation_.stack.at(std::exchange(stack_, stack_ + words));
}

void* entry_of(const Row& row, bool per_thread, int major) {
  return &entries[(&row - rows().data()) * kEntriesPerRow + (major == 12 ? 2 : 0) + (per_thread ? 1 : 0)];
}

void* spare_entry(size_t index) { return &entries[rows().size() * kEntriesPerRow + index]; }

}  // namespace wg::preload::calls
