#include "preload/jumps.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "memory/storage.h"
#include "support/error.h"

namespace wg::preload {
namespace {

using binary::Elf;

constexpr size_t kFunctionAlignment = 16;

struct Code {
  std::array<uint8_t, 2> load = {0x48, 0xb8};  // movabs $target, %rax
  std::array<uint8_t, 8> target{};
  std::array<uint8_t, 2> jump = {0xff, 0xe0};  // jmp *%rax
};

/// Whether a compiler could have put the byte first between two functions: it starts a `nop`, or is `int3` or zero.
bool starts_padding(uint8_t byte) { return byte == 0x90 || byte == 0x66 || byte == 0x0f || byte == 0xcc || byte == 0; }

/// With the padding after it. The last function of a section has none, and nor has code that was compiled for size.
uint64_t room_of(const Elf::Symbol& function, const Elf& elf, const uint8_t* code) {
  if (function.section >= elf.sections().size()) return 0;
  const Elf::Section& section = elf.sections()[function.section];
  const uint64_t padded_end = memory::round_up(function.value + function.size, kFunctionAlignment);
  const uint64_t room = std::min(padded_end, section.address + section.size) - function.value;
  return room > function.size && !starts_padding(code[function.size]) ? function.size : room;
}

}  // namespace

void write_jumps(const LoadedObject& object, const Elf& elf, std::span<const Elf::Symbol> functions, Jump kind,
                 FunctionRef<const void*(std::string_view name)> target_of) {
  const auto [lowest, highest] = std::ranges::minmax(functions, {}, &Elf::Symbol::value);
  const uintptr_t begin = memory::round_down(object.bias + lowest.value, memory::kPageBytes);
  const uintptr_t end = object.bias + highest.value + sizeof(Code);
  const Elf64_Phdr* segment = object.segment_at(end - 1);
  if (segment == nullptr || (segment->p_flags & PF_X) == 0 ||
      segment != object.segment_at(object.bias + lowest.value)) {
    throw InputError("its symbols do not match the code that is loaded");
  }
  const auto protect = [&](int protection) {
    if (mprotect(reinterpret_cast<void*>(begin), end - begin, protection) != 0)
      throw std::system_error(errno, std::generic_category());
  };
  Code code;
  if (kind == Jump::kThrough) code.jump = {0xff, 0x20};  // jmp *(%rax)
  protect(PROT_READ | PROT_WRITE);
  for (const Elf::Symbol& function : functions) {
    const void* ours = target_of(function.name);
    auto* const start = reinterpret_cast<uint8_t*>(object.bias + function.value);
    if (ours == nullptr || room_of(function, elf, start) < sizeof code) continue;
    std::memcpy(code.target.data(), static_cast<const void*>(&ours), sizeof ours);
    std::memcpy(start, &code, sizeof code);
  }
  protect(PROT_READ | PROT_EXEC);
}

}  // namespace wg::preload
