// How programs find the hooks. A few link to the driver, and meet the exported names first. The runtime, static or not,
// and most libraries open it and ask dlsym and cuGetProcAddress, so those two answer with the hooks as well.
#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>
#include <span>

#include "preload/gpu/hook.h"
#include "report/channel.h"

namespace wg::preload::on_gpu {

struct Listed {
  const char* name;
  void* hook;
};

// The linker defines these for the section.
extern const Listed kFirstHook asm("__start_wg_hooks"), kLastHook asm("__stop_wg_hooks");

namespace {

/// The newest release whose forms of the hooked functions are known.
constexpr int kKnownVersion = 13000;

std::span<const Listed> hooks() { return {&kFirstHook, &kLastHook}; }

std::string_view plain_name(std::string_view name) { return name.substr(0, name.find('_')); }

/// Replaces the driver's own answer by the hook for that very form of the function.
void substitute(const char* name, void** function, int version) {
  bool has_forms = false;
  for (const Listed& listed : hooks()) {
    if (plain_name(listed.name) != name) continue;
    has_forms = true;
    if (gpu::find_driver_function(listed.name) != *function) continue;
    *function = listed.hook;
    return;
  }
  if (has_forms && version > kKnownVersion) {
    report::process_sink().gap(
        {.message = fmt::format(
             "the driver has a form of `{}` that warpgrind does not know, and whose calls it cannot see", name)});
  }
}

template <class... Rest>
CUresult find_address(const char* own_name, const char* name, void** function, int version, Rest... rest) {
  const auto real =
      reinterpret_cast<CUresult (*)(const char*, void**, int, Rest...)>(gpu::find_driver_function(own_name));
  const CUresult result = real != nullptr ? real(name, function, version, rest...) : CUDA_ERROR_NOT_INITIALIZED;
  if (result == CUDA_SUCCESS && *function != nullptr) substitute(name, function, version);
  return result;
}

CUresult get_address(const char* name, void** function, int version, uint64_t flags) {
  return find_address("cuGetProcAddress", name, function, version, flags);
}
WG_EXPORT_AS("cuGetProcAddress", get_address_entry, &get_address);

CUresult get_address_v2(const char* name, void** function, int version, uint64_t flags, int* status) {
  return find_address("cuGetProcAddress_v2", name, function, version, flags, status);
}
WG_EXPORT_AS("cuGetProcAddress_v2", get_address_v2_entry, &get_address_v2);

/// The hook that stands for what dlsym would find, or null.
[[gnu::used]] void* hook_for(void* library, const char* name) asm("wg_hook_for");
void* hook_for(void* library, const char* name) {
  if (library == RTLD_DEFAULT || library == RTLD_NEXT || name == nullptr || name[0] != 'c' || name[1] != 'u')
    return nullptr;
  for (const Listed& listed : hooks()) {
    if (std::strcmp(listed.name, name) != 0) continue;
    const void* drivers = gpu::find_driver_function(name, false);
    return drivers != nullptr && gpu::next_dlsym()(library, name) == drivers ? listed.hook : nullptr;
  }
  return nullptr;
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

bool HookedName::resolve() {
  if (shown == nullptr) shown = strndup(name, plain_name(name).size());
  return (real = gpu::find_driver_function(name)) != nullptr;
}

}  // namespace wg::preload::on_gpu
