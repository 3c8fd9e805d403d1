// tcgen05.ld, st and wait: between a warp's registers and its quarter of tensor memory.
#include <fmt/core.h>

#include <cstring>

#include "engine/isa/extremes.h"
#include "engine/isa/tensor_memory/tensor_memory.h"

namespace wg::engine::tensor_memory {
namespace {

/// Lanes by bits, as the modifiers name them.
enum class Shape : uint8_t { k32x32, k16x32Twice, k16x64, k16x128, k16x256 };

/// The `imm` of a load or store.
struct Transfer {
  Shape shape;
  bool packs;  // a register holds the low halves of two neighbouring cells
  uint8_t registers;
  uint8_t unused = 0;
  int32_t split = 0;  // k16x32Twice: where the columns of the upper 16 threads start

  uint32_t lanes() const { return shape == Shape::k32x32 ? kWarpSize : kWarpSize / 2; }
  uint32_t columns() const { return registers * (shape >= Shape::k16x64 ? 2U : 1U) * (packs ? 2 : 1); }

  /// Where a thread's register lies, from the corner that the address names (PTX ISA, "Data Movement Shape").
  TensorCell place(TensorCell corner, uint32_t index, uint32_t thread) const {
    const auto at = [&](uint32_t lane, uint32_t column) {
      return TensorCell{corner.quarter, corner.column + column * (packs ? 2 : 1), corner.lane + lane};
    };
    switch (shape) {
      case Shape::k32x32:
        return at(thread, index);
      case Shape::k16x32Twice:
        corner.column += thread / 16 * static_cast<uint32_t>(split);
        return at(thread % 16, index);
      case Shape::k16x64:
        return at(thread / 4 + thread % 2 * 8, index * 2 + thread / 2 % 2);
      case Shape::k16x128:
        return at(thread / 4 + index % 2 * 8, index / 2 * 4 + thread % 4);
      default:
        return at(thread / 4 + index / 2 % 2 * 8, index / 4 * 8 + thread % 4 * 2 + index % 2);
    }
  }
};

TensorCell next_column(TensorCell cell) { return {cell.quarter, cell.column + 1, cell.lane}; }

/// A GPU takes the lane modulo 32, and DeepGEMM leaves the warp's quarter out of the address.
std::optional<TensorCell> find_corner(const Issue& issue, const Transfer& transfer) {
  const Context& context = issue.context;
  const uint32_t* addresses = context.row<uint32_t>(issue.instr->sources()[0]);
  const auto bits = static_cast<uint32_t>(issue.source(0));
  if ((issue.lanes & lanes_where([&](unsigned lane) { return addresses[lane] != bits; })) != 0) {
    issue.report({.kind = report::Kind::kBarrierError,
                  .text = "the lanes of a warp give different addresses to one access of tensor memory",
                  .help = "give all lanes the address of the warp's first; the shape takes each to its own cells"});
  }
  const Address address(bits);
  const TensorCell corner{context.warp->index % kQuarters, address.column, address.lane % kWarpSize};
  if (address.lane >= kWarpSize && address.lane / kWarpSize != corner.quarter) {
    issue.report({.kind = report::Kind::kOutOfBounds,
                  .text = fmt::format("warp {} names lane {} of tensor memory, but can reach only lanes {} to {}",
                                      context.warp->index, address.lane, corner.quarter * kWarpSize,
                                      corner.quarter * kWarpSize + kWarpSize - 1),
                  .help = "a warp's lanes start at 32 * (warp % 4), where warps count from the start of the block"});
  }
  if (corner.lane % transfer.lanes() == 0) return corner;
  issue.report({.kind = report::Kind::kMisaligned,
                .text = fmt::format("an access to {} lanes of tensor memory starts at lane {}", transfer.lanes(),
                                    address.lane)});
  return std::nullopt;
}

template <class Visit>
void for_each_word(const Transfer& transfer, TensorCell corner, LaneMask threads, Visit visit) {
  for (uint32_t index = 0; index < transfer.registers; ++index) {
    for (const unsigned thread : lanes_of(threads)) visit(index, thread, transfer.place(corner, index, thread));
  }
}

void follow_load(const Transfer& transfer, TensorCell corner, const Issue& issue, MarkStore& marks) {
  for_each_word(transfer, corner, issue.lanes, [&](uint32_t index, unsigned thread, TensorCell cell) {
    Mark mark = marks.in_cell(cell);
    if (transfer.packs) {
      const Mark high = marks.in_cell(next_column(cell));
      mark = {(mark.bits & 0xffff) | high.bits << 16, (mark.bits & 0xffff) != 0 ? mark.origin : high.origin};
    }
    if (mark.bits != 0) marks.mark_register(issue.instr->results()[index], thread, mark);
  });
}

void follow_store(const Transfer& transfer, TensorCell corner, const Issue& issue, MarkStore& marks) {
  marks.clear_written();
  for_each_word(transfer, corner, issue.lanes, [&](uint32_t index, unsigned thread, TensorCell cell) {
    const Mark mark = marks.in_register(issue.instr->sources()[1 + index], thread);
    if (mark.bits == 0) return;
    marks.mark_cell(cell, {transfer.packs ? mark.bits & 0xffff : mark.bits, mark.origin});
    if (transfer.packs) marks.mark_cell(next_column(cell), {mark.bits >> 16, mark.origin});
  });
}

template <bool Loads>
struct Move {
  /// Returns whether the access is valid.
  [[gnu::noinline]] static bool admit(const Issue& issue, const Transfer& transfer, TensorCell& corner) {
    const std::optional<TensorCell> found = find_corner(issue, transfer);
    if (!found) return false;
    corner = *found;
    Areas areas;
    for (uint32_t half = 0; half < (transfer.shape == Shape::k16x32Twice ? 2U : 1U); ++half) {
      const uint32_t first = transfer.place(corner, 0, 16 * half).column & 0xffff;
      areas.add({corner.quarter, kAllLanes >> (kWarpSize - transfer.lanes()) << corner.lane, first,
                 first + transfer.columns(), Loads ? Use::kRead : Use::kWrite});
    }
    Context& context = issue.context;
    if (!issue.is_allocated(*context.block, areas.all())) return false;
    issue.announce(
        {.instr = issue.instr,
         .action = Loads ? TensorAction::kLoad : TensorAction::kStore,
         .agent = Loads ? Agent::kTensorLoad : Agent::kTensorStore,
         .owner = context.block,
         .issuers = issue.lanes,
         .areas = areas.all(),
         .stored = issue.instr->sources().subspan(1, Loads ? 0 : transfer.registers),
         .follow = [&](MarkStore& marks) { (Loads ? follow_load : follow_store)(transfer, corner, issue, marks); }});
    return true;
  }

  /// The first source is the address, and a store's registers follow it.
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto transfer = instr->as<Transfer>();
    const Row* const rows = instr->rows + (Loads ? 0 : 1);
    TensorCell corner{};
    if (!admit({context, instr, context.active}, transfer, corner)) {
      for (const Row row : instr->results()) write_row(context.row<uint32_t>(row), Strip{}.data(), context.active);
      return instr + 1;
    }
    TensorMemory& memory = *context.block->tensor_memory;
    if (transfer.shape == Shape::k16x32Twice && !transfer.packs && context.active == kAllLanes) {
      constexpr unsigned kHalf = kWarpSize / 2;
      for (const unsigned thread : {0U, kHalf}) {
        uint32_t* cells = &memory.at(transfer.place(corner, 0, thread));
        for (uint32_t index = 0; index < transfer.registers; ++index, cells += kWarpSize) {
          uint32_t* const words = context.row<uint32_t>(rows[index]) + thread;
          std::memcpy(Loads ? words : cells, Loads ? cells : words, kHalf * sizeof *words);
        }
      }
      return instr + 1;
    }
    if (transfer.shape != Shape::k32x32) {
      for_each_word(transfer, corner, context.active, [&](uint32_t index, unsigned thread, TensorCell cell) {
        uint32_t* const low = &memory.at(cell);
        move(context.row<uint32_t>(rows[index])[thread], *low, transfer.packs ? low + kWarpSize : nullptr);
      });
      return instr + 1;
    }
    Strip* strip = &memory.strips[corner.quarter][corner.column];
    for (uint32_t index = 0; index < transfer.registers; ++index, strip += transfer.packs ? 2 : 1) {
      uint32_t* __restrict const words = context.row<uint32_t>(rows[index]);
      if (transfer.packs) {
        for (unsigned lane = 0; lane < kWarpSize; ++lane) move(words[lane], strip[0][lane], &strip[1][lane]);
      } else {
        Loads ? write_row(words, strip->data(), context.active) : write_row(strip->data(), words, context.active);
      }
    }
    return instr + 1;
  }

  static void move(uint32_t& word, uint32_t& cell, uint32_t* high) {
    if constexpr (Loads) {
      word = high != nullptr ? (cell & 0xffff) | *high << 16 : cell;
    } else {
      cell = high != nullptr ? word & 0xffff : word;
      if (high != nullptr) *high = word >> 16;
    }
  }
};

/// The `imm` of a load's reduction.
struct Reduction {
  Type type;
  bool takes_largest;
  uint8_t options;  // of extremes.h

  uint32_t combine(uint32_t a, uint32_t b) const {
    if (type != Type::kF32) {
      const uint32_t sign = type == Type::kS32 ? kFloatSign : 0;
      return ((a ^ sign) < (b ^ sign)) == takes_largest ? b : a;
    }
    return takes_largest ? extreme_with<true, kFloatSign, kFloatInfinity>(a, b, options)
                         : extreme_with<false, kFloatSign, kFloatInfinity>(a, b, options);
  }
};

struct Reduce {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto reduction = unpack<Reduction>(Imm{instr->imm});
    Strip best;
    std::copy_n(context.row<uint32_t>(instr->sources()[0]), kWarpSize, best.begin());
    for (const Row row : instr->sources().subspan(1)) {
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        best[lane] = reduction.combine(best[lane], context.row<uint32_t>(row)[lane]);
    }
    write_row(context.row<uint32_t>(instr->op[0]), best.data(), context.active);
    return instr + 1;
  }
};

void emit_reduction(Decoder& decoder, const Regs& loaded) {
  const std::optional<unsigned> largest = decoder.take_one_of({"min", "max"});
  const Type type = arithmetic::take_type_among(decoder, {Type::kF32, Type::kU32, Type::kS32});
  if (!largest || loaded.size() < 2) decoder.reject("a reduction needs .min or .max, and two columns");
  const uint32_t options = type == Type::kF32 ? take_extreme_options(decoder, true) : 0;
  const Reduction reduction{type, *largest == 1, static_cast<uint8_t>(options)};
  decoder.emit(simd_handler<Reduce>(), kMix, {decoder.result(1, type)}, loaded, pack(reduction))
      .detail.set_types(type, type);
}

void decode_transfer(Decoder& decoder) {
  const bool loads = decoder.take_one_of({"st", "ld"}) == 1U, reduces = loads && decoder.take("red");
  const std::optional<unsigned> shape = decoder.take_one_of({"32x32b", "16x32bx2", "16x64b", "16x128b", "16x256b"});
  const std::optional<unsigned> repeats = decoder.take_one_of({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"});
  if (!shape || !repeats) decoder.reject("its shape");
  decoder.skip({"sync", "aligned", "b32"});
  const size_t count = size_t{1} << (*repeats + std::max(*shape, 2U) - 2);
  Transfer transfer{static_cast<Shape>(*shape), decoder.take(loads ? "pack::16b" : "unpack::16b"),
                    static_cast<uint8_t>(count)};
  const size_t address_at = reduces ? 2 : loads ? 1 : 0;
  Regs sources = {take_address(decoder, address_at)};
  if (transfer.shape == Shape::k16x32Twice) transfer.split = static_cast<int32_t>(decoder.integer(address_at + 1));
  const Regs registers = loads ? decoder.results(decoder.operand(0), Type::kB32)
                               : decoder.sources(decoder.operand(decoder.operand_count() - 1), Type::kB32);
  if (registers.size() != count || count > 128) decoder.reject("it has the wrong number of registers");
  if (!loads) sources.insert(sources.end(), registers.begin(), registers.end());
  decoder.emit_collective(loads ? simd_handler<Move<true>>() : simd_handler<Move<false>>(),
                          {loads ? Opcode::kTensorLoad : Opcode::kTensorStore, kEffects}, loads ? registers : Regs(),
                          sources, decoder.constant(kAllLanes, Width::k32), std::bit_cast<uint64_t>(transfer));
  if (reduces) emit_reduction(decoder, registers);
}

const Instr* run_wait(Context& context, const Instr* instr) {
  for (Observer& observer : observers_of(context, Event::kAsyncGroup))
    observer.on_wait(context, static_cast<Agent>(instr->imm), 0);
  return instr + 1;
}

void decode_wait(Decoder& decoder) {
  const Agent agent = decoder.take_one_of({"wait::ld", "wait::st"}) == 0U ? Agent::kTensorLoad : Agent::kTensorStore;
  decoder.skip({"sync", "aligned"});
  decoder.emit_collective(&run_wait, {Opcode::kAsyncGroup, effect::kTensorMemory}, {}, {},
                          decoder.constant(kAllLanes, Width::k32), static_cast<uint64_t>(agent));
}

}  // namespace

void add_transfers(InstructionTable& table) {
  table.add("tcgen05", decode_transfer, [](const Decoder& decoder) { return decoder.has("ld") || decoder.has("st"); });
  table.add("tcgen05", decode_wait,
            [](const Decoder& decoder) { return decoder.has("wait::ld") || decoder.has("wait::st"); });
}

}  // namespace wg::engine::tensor_memory
