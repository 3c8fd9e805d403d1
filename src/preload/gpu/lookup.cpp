// How programs find our entries. A few link to the driver, and meet the exported names first. The runtime, static or
// not, and most libraries open it and ask dlsym and cuGetProcAddress, so those two answer with the entries as well.
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "preload/gpu/real_functions.h"
#include "preload/gpu/table.h"

namespace wg::preload::on_gpu {
namespace {

bool is_harmless(const calls::Row* row) { return row->gpu.kind == calls::Handling::Kind::kHarmless; }

/// What the program gets in place of a function of the driver that it has asked for by `name`.
void* stand_in_for(const char* name, void* function) {
  const std::vector<const calls::Row*> forms = calls::driver_forms_of(calls::plain_name(name));
  // A new form of a function changes its parameters, and not what it is for.
  if (!forms.empty() && std::ranges::all_of(forms, is_harmless)) return function;
  for (const calls::Row* row : forms) {
    for (const bool per_thread : {false, true}) {
      if (real_function(*row, per_thread) == function)
        return is_harmless(row) ? function : calls::entry_of(*row, per_thread);
    }
  }
  return entry_for_unlisted(name, function);
}

int find_address(const calls::Invocation& invocation, const char* name, void** function) {
  const int result = invocation.forward(real_function(invocation));
  if (result == CUDA_SUCCESS && *function != nullptr) *function = stand_in_for(name, *function);
  return result;
}

/// What stands for the function that dlsym would find. Null if that is not the driver's.
[[gnu::used]] void* hook_for(void* library, const char* name) asm("wg_hook_for");
void* hook_for(void* library, const char* name) {
  const bool may_be_drivers = name != nullptr && name[0] == 'c' && name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
  if (library == RTLD_DEFAULT || library == RTLD_NEXT || !may_be_drivers) return nullptr;
  const auto [row, per_thread] = calls::find_symbol(name);
  if (row != nullptr && is_harmless(row)) return nullptr;
  void* drivers = gpu::find_driver_function(name, false);
  if (drivers == nullptr || gpu::next_dlsym()(library, name) != drivers) return nullptr;
  return row != nullptr && (!per_thread || !row->twin.empty()) ? calls::entry_of(*row, per_thread)
                                                               : stand_in_for(name, drivers);
}

[[gnu::used]] gpu::Dlsym next_dlsym() asm("wg_next_dlsym");
gpu::Dlsym next_dlsym() { return gpu::next_dlsym(); }

// What dlsym finds depends on its caller, whom it knows by the return address. So this jumps to it, and does not call.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call wg_hook_for
  mov %rax, 16(%rsp)
  call wg_next_dlsym
  mov %rax, %r11
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  mov 16(%rsp), %rax
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  test %rax, %rax
  jnz 1f
  jmp *%r11
1:
  ret
  .cfi_endproc
  .popsection
)");

}  // namespace

void add_lookups(Table& table) { table.add({"cuGetProcAddress", "cuGetProcAddress_v2"}, find_address); }

}  // namespace wg::preload::on_gpu
