// The entries of gate.h, 16 bytes each, and the names under which the driver's are exported. The library of each mode
// includes this once, having defined WG_EXPORTS_HARMLESS as "1" if it also exports what is harmless on a GPU, or "0".
#include "preload/calls/gate.h"

static_assert(wg::preload::calls::kEntriesPerRow == 4 && wg::preload::calls::kSpareEntries == 512,
              "the assembly has them as numbers");

#define WG_EXPORTED_MODELLED "1"
#define WG_EXPORTED_GAP(reason) "1"
#define WG_EXPORTED_HARMLESS(reason) WG_EXPORTS_HARMLESS
#define WG_DRIVER_CALL(name, twin, version, cpu, gpu) "wg_row " #name ", " #twin ", " WG_EXPORTED_##gpu "\n"
#define WG_RUNTIME_CALL(name, twin, cpu) "wg_row " #name ", " #twin ", 0\n"

asm(R"(
  .macro wg_entry name=none, exported=0
  .if \exported
  .globl \name
  .type \name, @function
\name:
  .endif
  mov $.Lwg_number, %eax
  jmp wg_gate
  .balign 16
  .set .Lwg_number, .Lwg_number + 1
  .endm

  .macro wg_row name, twin, exported
  wg_entry \name, \exported
  .ifc \twin, NONE
  wg_entry
  .endif
  .ifc \twin, PTDS
  wg_entry \name\()_ptds, \exported
  .endif
  .ifc \twin, PTSZ
  wg_entry \name\()_ptsz, \exported
  .endif
  wg_entry
  wg_entry
  .endm

  .pushsection .text
  .set .Lwg_number, 0
  .balign 16
  .globl wg_entries
  .hidden wg_entries
wg_entries:
)"
#include "preload/calls/rows.inc"
    R"(
  .rept 512
  wg_entry
  .endr
  .popsection
)");
