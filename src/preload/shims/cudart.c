// libcudart.so.12 or .13, for programs that do not find NVIDIA's. Each function jumps to the core's for that version.

void* warpgrindRuntimeEntry(const char* name, int major);

#define WG_DRIVER_CALL(...)
#define WG_RUNTIME_CALL(name, twin, cpu) WG_NAME(name) WG_TWIN_##twin(name)
#define WG_TWIN_NONE(name)
#define WG_TWIN_PTDS(name) WG_NAME(name##_ptds)
#define WG_TWIN_PTSZ(name) WG_NAME(name##_ptsz)

#define WG_NAME(name)                                                                                     \
  __attribute__((used)) static void* slot_##name;                                                         \
  __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function\n" #name ": jmp *slot_" #name \
          "(%rip); .popsection");
#include "preload/calls/rows.inc"
#undef WG_NAME

__attribute__((constructor)) static void bind_entries(void) {
#define WG_NAME(name) slot_##name = warpgrindRuntimeEntry(#name, WG_RUNTIME_MAJOR);
#include "preload/calls/rows.inc"
}
