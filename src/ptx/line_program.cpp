#include "ptx/line_program.h"

#include <utility>

#include "ptx/dwarf.h"
#include "support/error.h"

namespace wg::ptx {
namespace {

enum LineOpcode : uint8_t {
  kExtendedOpcode = 0,
  kCopyRow = 1,
  kAdvanceAddress = 2,
  kAdvanceLine = 3,
  kSetFile = 4,
  kAddConstant = 8,
  kAddFixed = 9,
};
enum ExtendedLineOpcode : uint8_t { kEndSequence = 1, kSetAddress = 2, kInlinedCall = 0x90, kSetFunctionName = 0x91 };

std::string take_text(dwarf::Reader& reader) {
  const std::span<const uint8_t> bytes = reader.text();
  return {bytes.begin(), bytes.end()};
}

/// Runs one table, from just after its length.
class LineMachine {
 public:
  LineMachine(dwarf::Reader reader, LineProgram& program) : reader_(reader), program_(program) {}

  void run() {
    read_header();
    while (!reader_.finished()) step();
  }

 private:
  void read_header() {
    const uint64_t version = reader_.fixed(2);
    if (version < 2 || version > 4) throw InputError("a line table has an unknown version");
    const uint64_t length = reader_.fixed(4);
    dwarf::Reader header(reader_.block(length));
    address_step_ = header.fixed(1);
    header.block(version == 4 ? 2 : 1);
    line_base_ = static_cast<int8_t>(header.fixed(1));  // NOLINT(bugprone-signed-char-misuse)
    line_range_ = header.fixed(1);
    first_special_ = header.fixed(1);
    if (line_range_ == 0 || first_special_ == 0) throw InputError("a line table has a damaged header");
    operand_counts_ = header.block(first_special_ - 1);

    std::vector<std::string> folders = {""};
    for (std::string folder; !(folder = take_text(header)).empty();) folders.push_back(folder + '/');
    files_before_ = program_.files.size() - 1;
    for (std::string name; !(name = take_text(header)).empty();) {
      const uint64_t folder = header.unsigned_leb();
      header.unsigned_leb();  // its time
      header.unsigned_leb();  // its size
      program_.files.push_back(folder < folders.size() && !name.starts_with('/') ? folders[folder] + name : name);
    }
  }

  void step() {
    const uint64_t opcode = reader_.fixed(1);
    if (opcode >= first_special_) {
      row_.address += (opcode - first_special_) / line_range_ * address_step_;
      row_.line += line_base_ + (opcode - first_special_) % line_range_;
      return add_row();
    }
    switch (opcode) {
      case kExtendedOpcode:
        return extended_step();
      case kCopyRow:
        return add_row();
      case kAdvanceAddress:
        row_.address += reader_.unsigned_leb() * address_step_;
        return;
      case kAdvanceLine:
        row_.line += reader_.signed_leb();
        return;
      case kSetFile:
        row_.file = reader_.unsigned_leb();
        return;
      case kAddConstant:
        row_.address += (UINT8_MAX - first_special_) / line_range_ * address_step_;
        return;
      case kAddFixed:
        row_.address += reader_.fixed(2);
        return;
      default:
        for (int left = operand_counts_[opcode - 1]; left > 0; --left) reader_.unsigned_leb();
    }
  }

  void extended_step() {
    const uint64_t length = reader_.unsigned_leb(), start = reader_.position();
    dwarf::Reader operands(reader_.block(length));
    const uint64_t opcode = operands.fixed(1);
    if (opcode == kEndSequence) {
      program_.sequences.push_back(std::exchange(sequence_, {}));
      row_ = kFirstRow;
    } else if (opcode == kSetAddress) {
      sequence_.relocated_at = start + 1;
      row_.address = operands.fixed(sizeof row_.address);
    } else if (opcode == kInlinedCall) {
      row_.caller = operands.unsigned_leb();
      row_.name = operands.unsigned_leb();
    } else if (opcode == kSetFunctionName) {
      row_.name = operands.unsigned_leb();
    }
  }

  void add_row() {
    LineRow row = row_;
    row.file = row.file != 0 && files_before_ + row.file < program_.files.size() ? files_before_ + row.file : 0;
    if (row.caller > sequence_.rows.size()) row.caller = 0;
    sequence_.rows.push_back(row);
  }

  static constexpr LineRow kFirstRow{.file = 1, .line = 1};

  dwarf::Reader reader_;
  LineProgram& program_;
  uint64_t address_step_ = 1, line_range_ = 1, first_special_ = 1;
  int64_t line_base_ = 0;
  std::span<const uint8_t> operand_counts_;
  size_t files_before_ = 0;
  LineRow row_ = kFirstRow;
  LineSequence sequence_;
};

}  // namespace

LineProgram read_line_program(std::span<const uint8_t> section) {
  LineProgram program;
  for (dwarf::Reader tables(section); !tables.finished();) {
    const uint64_t length = tables.fixed(4), start = tables.position();
    tables.block(length);
    LineMachine(dwarf::Reader(section.first(start + length), start), program).run();
  }
  return program;
}

}  // namespace wg::ptx
