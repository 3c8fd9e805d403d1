// Which family decodes which opcode.
#pragma once

#include <initializer_list>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/isa/decoder.h"

namespace wg::engine {

class InstructionTable {
 public:
  using Decode = void (*)(Decoder&);
  using Claims = bool (*)(const Decoder&);

  /// Several families may share an opcode (add.s32, add.f32, add.f16): the first whose `claims` holds gets the
  /// statement, and one without `claims` gets the rest.
  void add(std::string_view opcode, Decode decode, Claims claims = nullptr);
  void add(std::initializer_list<std::string_view> opcodes, Decode decode, Claims claims = nullptr);

  void decode(Decoder& decoder) const;
  bool knows(std::string_view opcode) const { return entries_.contains(opcode); }

 private:
  struct Entry {
    Decode decode;
    Claims claims;
  };

  std::unordered_map<std::string_view, std::vector<Entry>> entries_;
};

}  // namespace wg::engine
