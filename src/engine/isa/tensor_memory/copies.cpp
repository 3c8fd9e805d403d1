// tcgen05.cp, from shared memory to tensor memory, and tcgen05.shift.
#include <fmt/core.h>

#include <algorithm>

#include "engine/isa/tensor_memory/shared_matrix.h"

namespace wg::engine::tensor_memory {
namespace {

constexpr uint32_t kWideWords = 8;  // 256 bits

/// The `imm` of a copy.
struct Copy {
  uint8_t group, rows, words, packed_bits;
  /// The source's first row for each quarter, in units of the rows that a quarter gets.
  std::array<uint8_t, kQuarters> parts;

  uint32_t rows_in_quarter() const { return rows < kWarpSize ? 1 : kWarpSize; }
};

/// The sources are the address and the descriptor.
void copy(const Issue& issue) {
  const auto op = issue.instr->as<Copy>();
  const Address to(issue.source(0));
  const SharedMatrix::Form form{.rows = op.rows, .words = op.words, .packed_bits = op.packed_bits};
  const uint32_t rows = op.rows_in_quarter();
  if (to.lane + rows > kWarpSize) {
    return issue.report({.kind = report::Kind::kOutOfBounds,
                         .text = fmt::format("a copy to all quarters of tensor memory starts at lane {}", to.lane)});
  }
  if (!SharedMatrix::is_valid(issue, issue.source(1), form)) return;
  Areas areas;
  for (uint32_t quarter = 0; quarter < kQuarters; ++quarter)
    areas.add({quarter, kAllLanes >> (kWarpSize - rows) << to.lane, to.column, to.column + op.words, Use::kWrite});
  for (Block& block : issue.blocks(op.group)) {
    if (!issue.is_allocated(block, areas.all())) continue;
    begin_staging(issue, form.bytes());
    const SharedMatrix from(issue, block, issue.source(1), form, 0);
    const auto follow = [&](MarkStore& marks) {
      marks.clear_written();
      for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
        for (uint32_t row = 0; row < rows; ++row) {
          from.for_each_mark(marks, op.parts[quarter] * rows + row, [&](uint32_t word, Mark mark) {
            marks.mark_cell({quarter, to.column + word, to.lane + row}, mark);
          });
        }
      }
    };
    issue.announce({.instr = issue.instr,
                    .action = TensorAction::kCopy,
                    .agent = Agent::kTensorCore,
                    .owner = &block,
                    .issuers = issue.lanes,
                    .areas = areas.all(),
                    .reads_staged = true,
                    .follow = follow});
    std::array<Strip, kWideWords> few;
    if (rows == 1) from.read(0, op.rows, 0, few.data());
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
      Strip* const strips = &block.tensor_memory->strips[quarter][to.column];
      if (rows != 1) from.read(op.parts[quarter] * rows, rows, 0, strips);
      for (uint32_t word = 0; word < op.words && rows == 1; ++word) strips[word][to.lane] = few[word][quarter];
    }
  }
}

void decode_copy(Decoder& decoder) {
  struct Shape {
    std::string_view name, multicast;
    uint8_t rows, words;
    std::array<uint8_t, kQuarters> parts;
  };
  static constexpr auto kShapes = std::to_array<Shape>({{"128x256b", "", 128, 8, {0, 1, 2, 3}},
                                                        {"128x128b", "", 128, 4, {0, 1, 2, 3}},
                                                        {"4x256b", "", 4, 8, {0, 1, 2, 3}},
                                                        {"64x128b", "warpx2::02_13", 64, 4, {0, 1, 0, 1}},
                                                        {"64x128b", "warpx2::01_23", 64, 4, {0, 0, 1, 1}},
                                                        {"32x128b", "warpx4", 32, 4, {0, 0, 0, 0}}});
  const auto* shape = std::ranges::find_if(kShapes, [&](const Shape& each) {
    return decoder.has(each.name) && (each.multicast.empty() || decoder.take(each.multicast));
  });
  if (shape == kShapes.end() || !decoder.take(shape->name) || !decoder.take("cp")) decoder.reject("its shape");
  Copy op{take_group(decoder), shape->rows, shape->words, 0, shape->parts};
  if (decoder.take("b8x16")) {
    const std::optional<unsigned> format = decoder.take_one_of({"b4x16_p64", "b6x16_p32"});
    if (!format) decoder.reject("it needs the format of its source");
    op.packed_bits = *format == 0 ? 4 : 6;
  }
  decoder.emit(&by_each_lane<copy>, {Opcode::kOtherAccess, addressed_by(0b11), kEffects}, {},
               {take_address(decoder, 0), decoder.source(1, Type::kB64)}, std::bit_cast<uint64_t>(op));
}

void shift(const Issue& issue) {
  const Address at(issue.source(0));
  if (at.lane != 0) {
    issue.context.worker->grid.give_up("tcgen05.shift is not supported at a lane other than 0", issue.here().site);
    return;
  }
  for (Block& block : issue.blocks(static_cast<uint32_t>(issue.instr->imm))) shift_down(issue, block, at.column);
}

void decode_shift(Decoder& decoder) {
  if (!decoder.take("shift") || !decoder.take("down")) decoder.reject();
  const uint8_t group = take_group(decoder);
  decoder.emit(&by_each_lane<shift>, {Opcode::kOtherAccess, addressed_by(1), kEffects}, {}, {take_address(decoder, 0)},
               group);
}

}  // namespace

void shift_down(const Issue& issue, Block& owner, uint32_t column) {
  Areas areas;
  for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
    areas.add({quarter, kAllLanes << 1, column, column + kWideWords, Use::kRead});
    areas.add({quarter, kAllLanes >> 1, column, column + kWideWords, Use::kWrite});
  }
  if (!issue.is_allocated(owner, areas.all())) return;
  const auto follow = [&](MarkStore& marks) {
    std::vector<std::pair<TensorCell, Mark>> moved;
    for (uint32_t strip = 0; strip < kQuarters * kWideWords; ++strip) {
      for (unsigned lane = 0; lane + 1 < kWarpSize; ++lane) {
        const TensorCell to{strip / kWideWords, column + strip % kWideWords, lane};
        moved.emplace_back(to, marks.in_cell({to.quarter, to.column, lane + 1}));
      }
    }
    marks.clear_written();
    for (const auto& [cell, mark] : moved) marks.mark_cell(cell, mark);
  };
  issue.announce({.instr = issue.instr,
                  .action = TensorAction::kShift,
                  .agent = Agent::kTensorCore,
                  .owner = &owner,
                  .issuers = issue.lanes,
                  .areas = areas.all(),
                  .follow = follow});
  for (auto& quarter : owner.tensor_memory->strips) {
    for (Strip& strip : std::span(quarter).subspan(column, kWideWords)) std::shift_left(strip.begin(), strip.end(), 1);
  }
}

void add_copies(InstructionTable& table) {
  table.add("tcgen05", decode_copy, [](const Decoder& decoder) { return decoder.has("cp"); });
  table.add("tcgen05", decode_shift, [](const Decoder& decoder) { return decoder.has("shift"); });
}

}  // namespace wg::engine::tensor_memory
