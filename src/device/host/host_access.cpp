// Encodings are from the opcode maps in volume 2, appendix A of Intel's Software Developer's Manual.
#include "device/host/host_access.h"

#include <ucontext.h>

#include <cstring>

#include "memory/storage.h"

namespace wg::device {
namespace {

constexpr greg_t kTrapFlag = 0x100, kDirectionFlag = 0x400, kWriteFault = 2;

struct Encoding {
  uint8_t prefix = 0;  // 0x66, 0xf2 or 0xf3
  bool narrow = false, wide = false;
  bool masked = false;
  unsigned map = 0, vector = 16;
  uint8_t opcode = 0;

  unsigned word() const { return wide ? 8 : narrow ? 2 : 4; }
  unsigned byte_or_word() const { return (opcode & 1) == 0 ? 1 : word(); }
};

Encoding decode(const uint8_t* at) {
  constexpr uint8_t kImpliedPrefix[] = {0, 0x66, 0xf3, 0xf2};
  Encoding found;
  for (;; ++at) {
    if (*at == 0x66) found.narrow = true;
    if (*at == 0xf2 || *at == 0xf3 || (*at == 0x66 && found.prefix == 0)) found.prefix = *at;
    if (*at != 0x66 && *at != 0xf0 && *at != 0xf2 && *at != 0xf3 && *at != 0x2e && *at != 0x3e) break;
  }
  if ((*at & 0xf0) == 0x40) found.wide = (*at++ & 8) != 0;
  if (*at == 0x0f) {
    found.map = 1;
    ++at;
  } else if (*at == 0xc5) {
    found = {.prefix = kImpliedPrefix[at[1] & 3], .map = 1, .vector = (at[1] & 4) != 0 ? 32U : 16U};
    at += 2;
  } else if (*at == 0xc4) {
    found = {.prefix = kImpliedPrefix[at[2] & 3],
             .wide = at[2] >= 0x80,
             .map = at[1] & 31U,
             .vector = (at[2] & 4) != 0 ? 32U : 16U};
    at += 3;
  } else if (*at == 0x62) {
    found = {.prefix = kImpliedPrefix[at[2] & 3],
             .wide = at[2] >= 0x80,
             .masked = (at[3] & 0x17) != 0,  // or broadcast
             .map = at[1] & 7U,
             .vector = 16U << (at[3] >> 5 & 3)};
    at += 4;
  }
  found.opcode = *at;
  return found;
}

bool is_string_move(const Encoding& code) {
  return code.map == 0 && ((code.opcode & 0xfe) == 0xa4 || (code.opcode & 0xfe) == 0xaa);
}

unsigned integer_bytes(const Encoding& code) {
  const uint8_t op = code.opcode;
  const bool arithmetic = op < 0x40 && (op & 7) < 4;
  const bool paired = (op >= 0x80 && op <= 0x8b) || (op & 0xfe) == 0xc6 || (op & 0xfe) == 0xf6 || op >= 0xfe;
  if (arithmetic || paired || is_string_move(code)) return code.byte_or_word();
  if (op == 0x69 || op == 0x6b) return code.word();
  return op == 0x63 ? 4 : 1;
}

unsigned extended_bytes(const Encoding& code) {
  const uint8_t op = code.opcode;
  const bool arithmetic = op == 0x51 || (op >= 0x54 && op <= 0x59) || (op >= 0x5c && op <= 0x5f);
  if (op == 0x10 || op == 0x11 || arithmetic) return code.prefix == 0xf3 ? 4 : code.prefix == 0xf2 ? 8 : code.vector;
  if (op == 0x28 || op == 0x29 || op == 0x2b) return code.vector;
  if (op == 0x6f || op == 0x7f || op == 0xe7 || op == 0x74 || op == 0xfe) return code.prefix == 0 ? 8 : code.vector;
  if (op == 0x12 || op == 0x13 || op == 0x16 || op == 0x17 || op == 0xd6) return 8;
  if (op == 0x2e || op == 0x2f) return code.prefix == 0x66 ? 8 : 4;
  if (op == 0x5a) return code.prefix == 0xf3 ? 4 : 8;
  if (op == 0x6e || op == 0x7e) return code.wide || code.prefix == 0xf3 ? 8 : 4;
  if (op == 0xb7 || op == 0xbf) return 2;
  return op == 0xaf || op == 0xb1 || op == 0xc1 ? code.word() : 1;
}

/// glibc keeps its string functions together, and memmove, which stays within its bounds, takes under 2 KiB.
bool in_searching_function(uintptr_t pc) {
  constexpr uintptr_t kNeighbourhood = 256 << 10, kMoveBytes = 2 << 10;
  const auto move = reinterpret_cast<uintptr_t>(&std::memmove);
  return pc - move + kNeighbourhood < 2 * kNeighbourhood && pc - move >= kMoveBytes;
}

}  // namespace

unsigned operand_bytes(const uint8_t* instruction) {
  const Encoding code = decode(instruction);
  if (code.masked || code.map > 1) return 1;
  return code.map == 0 ? integer_bytes(code) : extended_bytes(code);
}

HostAccess faulting_access(const siginfo_t& info, const void* context) {
  const greg_t* registers = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs;
  HostAccess access{.at = reinterpret_cast<memory::Address>(info.si_addr),
                    .writes = (registers[REG_ERR] & kWriteFault) != 0};
  if (access.at == static_cast<memory::Address>(registers[REG_RIP])) return access;  // it jumped there

  const auto* instruction = reinterpret_cast<const uint8_t*>(registers[REG_RIP]);
  const Encoding code = decode(instruction);
  access.bytes = operand_bytes(instruction);
  access.may_overread = !access.writes && access.bytes >= 16 && in_searching_function(registers[REG_RIP]);
  access.repeats = is_string_move(code) && code.prefix == 0xf3;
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
