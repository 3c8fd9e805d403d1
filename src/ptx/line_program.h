// The line tables of a cubin, which are DWARF's with one more opcode for inlined calls.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace wg::ptx {

struct LineRow {
  uint64_t address = 0;  // from the start of its sequence's symbol
  uint32_t file = 0;     // an index into LineProgram::files
  uint32_t line = 0;
  uint32_t caller = 0;  // the number, from 1, of an earlier row of its sequence; 0 if it was not inlined
  uint32_t name = 0;    // of the inlined function, as an offset into .debug_str
};

struct LineSequence {
  uint64_t relocated_at = 0;  // where in the section its first address stands
  std::vector<LineRow> rows;
};

struct LineProgram {
  std::vector<std::string> files = {""};  // the first is for rows that name none
  std::vector<LineSequence> sequences;
};

/// All the tables of one section. Throws InputError if it is damaged.
LineProgram read_line_program(std::span<const uint8_t> section);

}  // namespace wg::ptx
