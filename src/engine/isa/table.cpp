#include "engine/isa/table.h"

namespace wg::engine {

void InstructionTable::add(std::string_view opcode, Decode decode, Claims claims) {
  std::vector<Entry>& entries = entries_[opcode];
  const bool before_last = !entries.empty() && entries.back().claims == nullptr;
  entries.insert(entries.end() - (before_last ? 1 : 0), {decode, claims});
}

void InstructionTable::add(std::initializer_list<std::string_view> opcodes, Decode decode, Claims claims) {
  for (const std::string_view opcode : opcodes) add(opcode, decode, claims);
}

void InstructionTable::decode(Decoder& decoder) const {
  if (const auto found = entries_.find(decoder.opcode()); found != entries_.end()) {
    for (const Entry& entry : found->second) {
      if (entry.claims == nullptr || entry.claims(decoder)) {
        entry.decode(decoder);
        decoder.finish();
        return;
      }
    }
  }
  decoder.reject();
}

}  // namespace wg::engine
