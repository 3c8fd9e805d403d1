#include "device/host/host_access.h"

#include <semaphore.h>
#include <ucontext.h>

#include <cstring>

#include "binary/x86_access.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

constexpr greg_t kTrapFlag = 0x100, kDirectionFlag = 0x400, kWriteFault = 2;

/// glibc keeps its string functions together, and memmove, which stays within its bounds, takes under 2 KiB.
bool in_searching_function(uintptr_t pc) {
  constexpr uintptr_t kNeighbourhood = 256 << 10, kMoveBytes = 2 << 10;
  const auto move = reinterpret_cast<uintptr_t>(&std::memmove);
  return pc - move + kNeighbourhood < 2 * kNeighbourhood && pc - move >= kMoveBytes;
}

bool is_locking_in_c_library(uintptr_t pc) {
  constexpr uintptr_t kNeighbourhood = 256 << 10;
  constexpr uint8_t kLockPrefix = 0xf0, kExchange = 0x87;
  const uint8_t first = *reinterpret_cast<const uint8_t*>(pc);
  return (first == kLockPrefix || first == kExchange) &&
         pc - reinterpret_cast<uintptr_t>(&sem_wait) + kNeighbourhood < 2 * kNeighbourhood;
}

}  // namespace

HostAccess faulting_access(const siginfo_t& info, const void* context) {
  const greg_t* registers = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs;
  HostAccess access{.at = reinterpret_cast<memory::Address>(info.si_addr),
                    .writes = (registers[REG_ERR] & kWriteFault) != 0};
  if (access.at == static_cast<memory::Address>(registers[REG_RIP])) return access;  // it jumped there

  const binary::X86Access decoded = binary::access_of(reinterpret_cast<const uint8_t*>(registers[REG_RIP]));
  access.bytes = decoded.bytes;
  access.may_overread = !access.writes && access.bytes >= 16 && in_searching_function(registers[REG_RIP]);
  access.may_wait = is_locking_in_c_library(registers[REG_RIP]);
  access.repeats = decoded.repeats;
  if (access.repeats && (registers[REG_EFL] & kDirectionFlag) == 0) {
    access.at = registers[access.writes ? REG_RDI : REG_RSI];
    access.bytes *= registers[REG_RCX];
  } else if (access.at % memory::kPageBytes == 0) {
    access.bytes = 1;  // it may have begun on the page before
  }
  return access;
}

bool set_single_step(void* context, bool on) {
  auto& state = *static_cast<ucontext_t*>(context);
  if (on && sigismember(&state.uc_sigmask, SIGTRAP) != 0) return false;
  greg_t& flags = state.uc_mcontext.gregs[REG_EFL];
  flags = on ? flags | kTrapFlag : flags & ~kTrapFlag;
  return true;
}

}  // namespace wg::device
