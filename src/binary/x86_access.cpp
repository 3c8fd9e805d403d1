#include "binary/x86_access.h"

#include <Zydis/Decoder.h>

#include <algorithm>
#include <array>

namespace wg::binary {
namespace {

/// Whether it may leave some of its operand's bytes alone, because of a mask or because it only names a cache line.
bool may_skip_bytes(const ZydisDecodedInstruction& instruction) {
  constexpr std::array kPartial = {ZYDIS_MNEMONIC_MASKMOVQ,   ZYDIS_MNEMONIC_MASKMOVDQU, ZYDIS_MNEMONIC_VMASKMOVDQU,
                                   ZYDIS_MNEMONIC_VMASKMOVPS, ZYDIS_MNEMONIC_VMASKMOVPD, ZYDIS_MNEMONIC_VPMASKMOVD,
                                   ZYDIS_MNEMONIC_VPMASKMOVQ, ZYDIS_MNEMONIC_CLFLUSH,    ZYDIS_MNEMONIC_CLFLUSHOPT,
                                   ZYDIS_MNEMONIC_CLWB};
  return (instruction.encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX && instruction.raw.evex.aaa != 0) ||
         std::ranges::count(kPartial, instruction.mnemonic) != 0;
}

}  // namespace

X86Access access_of(const uint8_t* instruction) {
  constexpr unsigned kWidestVectorBits = 512;  // a larger operand is saved processor state, which has holes
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
  const ZyanStatus status =
      ZydisDecoderDecodeFull(&decoder, instruction, ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded, operands.data());
  if (ZYAN_FAILED(status) || may_skip_bytes(decoded)) return {};
  const auto* memory = std::ranges::find(operands, ZYDIS_OPERAND_TYPE_MEMORY, &ZydisDecodedOperand::type);
  if (memory == operands.end() || memory->mem.type != ZYDIS_MEMOP_TYPE_MEM || memory->size > kWidestVectorBits)
    return {};
  const bool writes = (memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  return {.bytes = std::max(memory->size / 8U, 1U),
          .repeats = writes && (decoded.attributes & ZYDIS_ATTRIB_HAS_REP) != 0};
}

}  // namespace wg::binary
