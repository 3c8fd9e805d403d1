// Standing in front of a function of the real driver:
//
//   void await(HookedCall& hooked, CUstream stream) { gpu::await_stream(hooked, stream); }
//   WG_HOOK_BOTH(cuStreamSynchronize, _ptsz, await);
//
// That exports the name, and lists it for dlsym and cuGetProcAddress. The adapter takes the function's own arguments.
// Every function that has no hook is the driver's own, untouched.
#pragma once

#include <atomic>
#include <string_view>

#include "gpu/hooked_call.h"

namespace wg::preload::on_gpu {

using gpu::HookedCall;

struct HookedName {
  const char* name;
  bool per_thread;
  std::atomic<void*> real = nullptr;
  std::atomic<const char*> shown = nullptr;  // without its suffixes

  /// Returns false if the driver lacks it.
  bool resolve();
};

template <auto Adapter, HookedName& Name>
struct Thunk;

template <class... Arguments, void (*Adapter)(HookedCall&, Arguments...), HookedName& Name>
struct Thunk<Adapter, Name> {
  static CUresult call(Arguments... arguments) noexcept {
    if (Name.real == nullptr && !Name.resolve()) return CUDA_ERROR_NOT_INITIALIZED;
    const auto original = [&] { return reinterpret_cast<CUresult (*)(Arguments...)>(Name.real.load())(arguments...); };
    return HookedCall::run(Name.shown, Name.per_thread, original,
                           [&](HookedCall& hooked) { Adapter(hooked, arguments...); });
  }
};

}  // namespace wg::preload::on_gpu

// The names are made into strings at once, since cuda.h has macros for many of them.
#define WG_HOOK(name, adapter) WG_HOOK_AS(#name, false, adapter, __COUNTER__)
/// With the twin whose null stream is the thread's own.
#define WG_HOOK_BOTH(name, suffix, adapter)       \
  WG_HOOK_AS(#name, false, adapter, __COUNTER__); \
  WG_HOOK_AS(#name #suffix, true, adapter, __COUNTER__)

#define WG_HOOK_AS(symbol, per_thread, adapter, number) WG_HOOK_NUMBERED(symbol, per_thread, adapter, number)
#define WG_HOOK_NUMBERED(symbol, per_thread, adapter, number) \
  constinit HookedName name_##number{symbol, per_thread};     \
  WG_EXPORT_AS(symbol, entry_##number, (&Thunk<adapter, name_##number>::call))

/// Exports `function` as it is.
// NOLINTBEGIN(bugprone-macro-parentheses): `variable` is a name
#define WG_EXPORT_AS(symbol, variable, function)                                                             \
  [[gnu::used]] constinit auto variable asm("wg_hook_" symbol) = function;                                   \
  asm(".pushsection .text; .globl " symbol "; .type " symbol ", @function; " symbol ": jmp *wg_hook_" symbol \
      "(%rip); .popsection\n"                                                                                \
      ".pushsection .rodata; .Lname_" symbol ": .asciz \"" symbol                                            \
      "\"; .popsection\n"                                                                                    \
      ".pushsection wg_hooks, \"aw\"; .balign 8; .quad .Lname_" symbol ", " symbol "; .popsection")
// NOLINTEND(bugprone-macro-parentheses)
