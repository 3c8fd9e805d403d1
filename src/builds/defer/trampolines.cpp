#include "builds/defer/trampolines.h"

#include <fmt/format.h>

namespace wg::builds {
namespace {

// %r11 carries no argument, and points to the function's entry: its slot, its name and the recipe's id. That is
// DeferredFunction in preload/deferred_files.cpp. XSAVE keeps the vector registers whole, whatever their width: 0xe7
// asks for x87, SSE, AVX and AVX-512, which fit in a page. It needs the header at byte 512 to be zero.
constexpr std::string_view kFirstCall = R"asm(
  .section .note.GNU-stack, "", @progbits
  .section .rodata
.Lloader: .string "warpgrindLoadDeferred"
.Lmessage: .ascii "error: this function was left uncompiled by `warpgrind build --ptx-only`, so it runs only under warpgrind\n"
.Lmessage_end:
  .text
warpgrind_first_call:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp register, r11, rdi, rsi, rdx, rcx, r8, r9, rax
  push %\register
  .endr
  sub $4096, %rsp
  and $-64, %rsp
  .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
  movq $0, \offset(%rsp)
  .endr
  mov $0xe7, %eax
  xor %edx, %edx
  xsave (%rsp)
  xor %edi, %edi
  lea .Lloader(%rip), %rsi
  call dlsym@PLT
  test %rax, %rax
  jnz 1f
  mov $2, %edi
  lea .Lmessage(%rip), %rsi
  mov $(.Lmessage_end - .Lmessage), %edx
  call write@PLT
  mov $125, %edi
  call _exit@PLT
1:
  mov -8(%rbp), %rdi
  call *%rax
  mov $0xe7, %eax
  xor %edx, %edx
  xrstor (%rsp)
  lea -64(%rbp), %rsp
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi, r11, rbp
  pop %\register
  .endr
  .cfi_def_cfa %rsp, 8
  jmp *(%r11)
  .cfi_endproc
)asm";

constexpr std::string_view kTrampoline = R"asm(
  .text
  .{binding} {name}
  .type {name}, @function
{name}:
  lea 1f(%rip), %r11
  jmp *(%r11)
  .size {name}, . - {name}
  .data
  .balign 8
1: .quad warpgrind_first_call, 2f, 3f
2: .string "{name}"
3: .string "{id}"
)asm";

}  // namespace

std::string trampoline_assembly(const FamilyMember& member, const std::string& id) {
  std::string text(kFirstCall);
  for (const auto& [binding, names] : {std::pair("globl", &member.strong), std::pair("weak", &member.weak)}) {
    for (const std::string& name : *names)
      text += fmt::format(kTrampoline, fmt::arg("binding", binding), fmt::arg("name", name), fmt::arg("id", id));
  }
  // An undefined symbol that nothing uses makes the linker bring in a library's member, but is no error if there is
  // none.
  for (const std::string& name : member.imports) text += "  .globl " + name + "\n";
  return text;
}

}  // namespace wg::builds
