// ldmatrix, stmatrix, movmatrix, wmma.load and wmma.store. Each is plain loads or stores, which every check sees as
// such, and operations that rearrange registers.
#include <map>

#include "engine/isa/matrix/matrix.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/movers.h"
#include "engine/isa/values.h"

namespace wg::engine::matrix {
namespace {

// ldmatrix and stmatrix. Each lane moves one row of 16 bytes, as four words, and eight rows make a fragment.

/// How the rows become fragments. It is the `imm` of the two operations below.
enum class Turn : uint8_t { kNone, kHalves, kBytes };

/// Calls `visit(in_fragments, in_rows)` with the two places of each byte of a transposed matrix, whose rows and
/// fragments are given. Byte b of lane 4g + t is in column g or g + 8, and the four lanes share out the rows:
///
///   ldmatrix.m16n16   row 4t + b       the second fragment has the upper columns
///   stmatrix.m16n8    row 2t + b % 2   bytes 2 and 3 have the upper columns
template <size_t Rows, class Visit>
void for_each_turned_byte(Visit visit) {
  constexpr size_t kRowsOfLane = Rows / 4;
  for (size_t at = 0; at < Rows * Quads::kBytes; ++at) {
    const size_t lane = at / 4 % kWarpSize, is_upper = Rows == 16 ? at / sizeof(Fragment) : at % 4 / 2;
    visit(at, (lane % 4 * kRowsOfLane + at % kRowsOfLane) * Quads::kBytes + lane / 4 + 8 * is_upper);
  }
}

[[gnu::noinline]] void turn_16_rows_of_bytes(uint32_t* words) {
  std::array<uint8_t, 16 * Quads::kBytes> rows;
  std::memcpy(rows.data(), words, rows.size());
  for_each_turned_byte<16>([&](size_t to, size_t from) { reinterpret_cast<uint8_t*>(words)[to] = rows[from]; });
}

[[gnu::noinline]] void turn_to_8_rows_of_bytes(uint32_t* words) {
  std::array<uint8_t, sizeof(Fragment)> fragment;
  std::memcpy(fragment.data(), words, fragment.size());
  for_each_turned_byte<8>([&](size_t from, size_t to) { reinterpret_cast<uint8_t*>(words)[to] = fragment[from]; });
}

struct RowsToFragments {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto turn = static_cast<Turn>(instr->imm);
    Quads rows;
    interleave<4>(context, instr->sources().data(), rows.words.data());
    for (size_t i = 0; i < instr->result_count; ++i) {
      uint32_t* fragment = &rows.words[i * kWarpSize];
      if (turn == Turn::kHalves) transpose(fragment, fragment);
      if (turn == Turn::kBytes && i % 2 == 0) turn_16_rows_of_bytes(fragment);
      write_row(context.row<uint32_t>(instr->rows[i]), fragment, context.active);
    }
    return instr + 1;
  }
};

struct FragmentsToRows {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto turn = static_cast<Turn>(instr->imm);
    Quads rows{};
    for (size_t i = 0; i + 1 < instr->source_count; ++i) {
      uint32_t* fragment = &rows.words[i * kWarpSize];
      write_row(fragment, context.row<uint32_t>(instr->sources()[i]), kAllLanes);
      if (turn == Turn::kHalves) transpose(fragment, fragment);
      if (turn == Turn::kBytes) turn_to_8_rows_of_bytes(fragment);
    }
    deinterleave<4>(context, rows.words.data(), instr->rows, context.active);
    return instr + 1;
  }
};

/// Gives each of a row's 16 elements the low bits of a byte. They lie side by side at its start, and padding follows.
template <unsigned Bits>
struct SpreadToBytes {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    constexpr uint32_t kMask = (1U << Bits) - 1;
    alignas(64) std::array<Fragment, 4> spread;
#pragma GCC unroll 4
    for (unsigned word = 0; word < 4; ++word) {
      const unsigned start = 4 * Bits * word, shift = start % 32;
      const uint32_t* low = context.row<uint32_t>(instr->sources()[start / 32]);
      const uint32_t* high = context.row<uint32_t>(instr->sources()[start / 32 + 1]);
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        const uint32_t four = low[lane] >> shift | high[lane] << 1 << (31 - shift);
        spread[word][lane] = (four & kMask) | (four >> Bits & kMask) << 8 | (four >> 2 * Bits & kMask) << 16 |
                             (four >> 3 * Bits & kMask) << 24;
      }
    }
    for (size_t i = 0; i < 4; ++i) write_row(context.row<uint32_t>(instr->rows[i]), spread[i].data(), context.active);
    return instr + 1;
  }
};

Regs new_row_words(Decoder& decoder) {
  Regs words(4);
  for (Reg& word : words) word = decoder.temporary(Width::k32);
  return words;
}

/// What the modifiers of ldmatrix or stmatrix say.
struct RowMove {
  unsigned fragments;
  Turn turn;
  Handler spread;  // null unless the elements are narrower than a byte
};

RowMove take_row_move(Decoder& decoder, bool loads) {
  const Shape shape = take_shape(decoder);
  const std::optional<unsigned> log_count = decoder.take_one_of({"x1", "x2", "x4"});
  if (!log_count) decoder.reject("it needs .x1, .x2 or .x4");
  const bool transposes = decoder.take("trans");
  RowMove move{.fragments = 1U << *log_count, .turn = transposes ? Turn::kBytes : Turn::kNone};
  if (shape == Shape{8, 8, 0}) {
    take_type_among(decoder, {Type::kB16});
    move.turn = transposes ? Turn::kHalves : Turn::kNone;
    return move;
  }
  if (loads && decoder.take("b8x16")) {
    const std::optional<unsigned> packing = decoder.take_one_of({"b4x16_p64", "b6x16_p32"});
    if (!packing) decoder.reject("it needs .b4x16_p64 or .b6x16_p32");
    move.spread = *packing == 0 ? simd_handler<SpreadToBytes<4>>() : simd_handler<SpreadToBytes<6>>();
  } else {
    take_type_among(decoder, {Type::kB8});
  }
  if (loads && transposes) move.fragments *= 2;
  const Shape expected = !loads ? Shape{16, 8} : transposes ? Shape{16, 16} : Shape{8, 16};
  if (shape != expected || move.fragments > 4 || (!transposes && move.spread == nullptr)) decoder.reject("its shape");
  return move;
}

void decode_ldmatrix_stmatrix(Decoder& decoder) {
  const bool loads = decoder.opcode() == "ldmatrix";
  const RowMove move = take_row_move(decoder, loads);
  const auto turn = static_cast<uint64_t>(move.turn);
  expect_operands(decoder, 2);
  MemoryOp op{.space = take_space(decoder), .lane_octets = static_cast<uint8_t>(move.fragments % 4)};
  Regs words = new_row_words(decoder);
  if (loads) {
    const Reg address = address_of(decoder, decoder.operand(1), op);
    emit_load(decoder, op, words, address);
    if (move.spread != nullptr) {
      const Regs packed = std::exchange(words, new_row_words(decoder));
      decoder.emit(move.spread, kMove, words, packed);
    }
    decoder.emit_collective(simd_handler<RowsToFragments>(), kMove,
                            matrix_results(decoder, 0, Type::kB16, move.fragments), words, whole_warp(decoder), turn);
  } else {
    decoder.emit_collective(simd_handler<FragmentsToRows>(), kMove, words,
                            matrix_sources(decoder, 1, Type::kB16, move.fragments), whole_warp(decoder), turn);
    const Reg address = address_of(decoder, decoder.operand(0), op);
    emit_store(decoder, op, address, words);
  }
}

const Instr* transpose_register(Context& context, const Instr* instr) {
  Fragment transposed;
  transpose(context.row<uint32_t>(instr->op[1]), transposed.data());
  write_row(context.row<uint32_t>(instr->op[0]), transposed.data(), context.active);
  return instr + 1;
}

void decode_movmatrix(Decoder& decoder) {
  if (take_shape(decoder) != Shape{8, 8, 0}) decoder.reject("its shape");
  take_type_among(decoder, {Type::kB16});
  expect_operands(decoder, 2);
  if (!decoder.take("trans")) decoder.reject("it needs .trans");
  decoder.emit_collective(transpose_register, kMove, {decoder.result(0, Type::kB32)}, {decoder.source(1, Type::kB32)},
                          whole_warp(decoder));
}

// wmma.load and wmma.store.

/// Which lane moves which element of a wmma matrix is unspecified, so a program cannot order lanes around it. The
/// instruction waits for the whole warp, and counts as its own __syncwarp.
const Instr* order_warp(Context& context, const Instr* instr) {
  for (Observer& observer : observers_of(context, Event::kBarrier))
    observer.on_warp_sync(*context.warp, context.active);
  return instr + 1;
}

void emit_warp_order(Decoder& decoder) {
  decoder.emit_collective(order_warp, Opcode::kWarpBarrier, {}, {}, whole_warp(decoder));
}

/// How the lanes of a fragment spread over memory: lane 4r + w is `line + r * r_lines + w * w_lines` strides and
/// `r * r_bytes + w * w_bytes` bytes from the start of the matrix.
struct LaneSteps {
  uint8_t line, r_lines, w_lines, r_bytes, w_bytes, element_bits;
};

template <class Address>
struct LaneAddresses {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto steps = unpack<LaneSteps>(Imm{instr->imm});
    const Address* base = context.row<Address>(instr->op[1]);
    const uint32_t* stride = context.row<uint32_t>(instr->op[2]);
    alignas(64) std::array<Address, kWarpSize> addresses;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const unsigned r = lane / 4, w = lane % 4;
      const uint32_t bits = (steps.line + r * steps.r_lines + w * steps.w_lines) * steps.element_bits;
      addresses[lane] =
          base[lane] + static_cast<Address>(Address{stride[lane]} * bits / 8) + (r * steps.r_bytes + w * steps.w_bytes);
    }
    write_row(context.row<Address>(instr->op[0]), addresses.data(), context.active);
    return instr + 1;
  }
};

uint32_t join_halves(uint32_t low, uint32_t high) { return (low & 0xffff) | high << 16; }
uint32_t join_bytes(uint32_t first, uint32_t second, uint32_t third, uint32_t fourth) {
  return (first & 0xff) | (second & 0xff) << 8 | (third & 0xff) << 16 | fourth << 24;
}
uint32_t high_half(uint32_t word) { return word >> 16; }

/// Moves one matrix of a wmma statement. `outer` counts along the direction that a fragment has eight of, and `inner`
/// along the one in which four lanes each hold a run of elements.
class WmmaMover {
 public:
  WmmaMover(Decoder& decoder, bool stores, Type type, unsigned run, bool inner_is_contiguous, unsigned default_stride)
      : decoder_(decoder),
        stores_(stores),
        bits_(ptx::bits_of(type)),
        run_(run),
        contiguous_(inner_is_contiguous),
        op_{.space = take_space(decoder)},
        base_(address_of(decoder, decoder.operand(stores ? 0 : 1), op_)),
        stride_(decoder.operand_count() > 2 ? decoder.source(2, Type::kU32)
                                            : decoder.constant(default_stride, Width::k32)) {}

  /// `regs` hold each lane's run of the fragment that starts at this place.
  void move(unsigned outer, unsigned inner, const Regs& regs) {
    if (contiguous_) {
      access(outer, inner, std::max(bits_, 32U), regs);
      return;
    }
    Regs elements = bits_ >= 32 ? regs : Regs(run_);
    if (bits_ < 32) {
      for (Reg& element : elements) element = decoder_.temporary(Width::k32);
      if (stores_) {
        elements[0] = regs[0];
        decoder_.emit(simd<high_half>(), kMove, {elements[1]}, regs);
      }
    }
    for (unsigned i = 0; i < run_; ++i) access(inner + i, outer, bits_, {elements[i]});
    if (bits_ < 32 && !stores_)
      decoder_.emit(bits_ == 8 ? simd<join_bytes>() : simd<join_halves>(), kMove, regs, elements);
  }

 private:
  void access(unsigned line, unsigned element, unsigned bits_each, const Regs& regs) {
    MemoryOp op = op_;
    op.offset += static_cast<int32_t>(element * bits_ / 8);
    op.element_bytes = bits_each / 8;
    if (stores_) {
      emit_store(decoder_, op, line_address(line), regs);
    } else {
      emit_load(decoder_, op, regs, line_address(line));
    }
  }

  Reg line_address(unsigned line) {
    const auto [known, added] = lines_.try_emplace(line);
    if (!added) return known->second;
    LaneSteps steps{.line = static_cast<uint8_t>(line), .element_bits = static_cast<uint8_t>(bits_)};
    if (contiguous_) {
      steps.r_lines = 1;
      steps.w_bytes = static_cast<uint8_t>(run_ * bits_ / 8);
    } else {
      steps.w_lines = static_cast<uint8_t>(run_);
      steps.r_bytes = static_cast<uint8_t>(bits_ / 8);
    }
    known->second = decoder_.temporary(base_.width);
    decoder_.emit(
        base_.width == Width::k64 ? simd_handler<LaneAddresses<uint64_t>>() : simd_handler<LaneAddresses<uint32_t>>(),
        {Opcode::kThreadValue, kMix}, {known->second}, {base_, stride_}, pack(steps));
    return known->second;
  }

  Decoder& decoder_;
  bool stores_;
  unsigned bits_, run_;
  bool contiguous_;
  MemoryOp op_;
  Reg base_, stride_;
  std::map<unsigned, Reg> lines_;
};

void decode_wmma_move(Decoder& decoder) {
  const bool stores = decoder.take_one_of({"load", "store"}) == 1;
  const std::optional<unsigned> matrix = decoder.take_one_of({"a", "b", stores ? "d" : "c"});
  const bool is_a = matrix == 0, is_b = matrix == 1, accumulator = matrix == 2;
  if (!matrix || (stores && !accumulator)) decoder.reject("it names no matrix");
  if (decoder.operand_count() != 3) expect_operands(decoder, 2);
  const Shape shape = take_shape(decoder);
  const bool by_columns = take_layout(decoder);
  const Type type = accumulator ? take_type_among(decoder, {Type::kF16, Type::kF32, Type::kS32, Type::kF64})
                                : take_type_among(decoder, {Type::kF16, Type::kBf16, Type::kTf32, Type::kF64, Type::kS8,
                                                            Type::kU8, Type::kS4, Type::kU4, Type::kB1});
  const unsigned bits = ptx::bits_of(type);
  const unsigned run = accumulator ? 2 : std::max(32 / bits, 1U);
  const unsigned rows = is_b ? shape.k : shape.m, columns = is_a ? shape.k : shape.n;
  // 8 x 32 is computed as its transpose.
  const bool outer_is_columns = is_b || (accumulator && shape.n == 32);
  const unsigned outers = outer_is_columns ? columns : rows, inners = outer_is_columns ? rows : columns;
  if (inners == 0 || inners % (4 * run) != 0 || inners > 8 * run || outers > 32 ||
      (bits < 8 && by_columns != outer_is_columns)) {
    decoder.reject("its shape");
  }

  const size_t each = accumulator && bits >= 32 ? 2 : 1;
  const size_t count = each * (outers / 8) * (inners / (4 * run));
  const size_t listed = !accumulator && type == Type::kF16 ? 8 : count;
  const Regs named = stores ? matrix_sources(decoder, 1, type, listed) : matrix_results(decoder, 0, type, listed);
  // Loads go to temporaries, since a result may be the register of the address or the stride.
  Regs regs = named;
  regs.resize(count);
  if (!stores) {
    for (Reg& reg : regs) reg = decoder.temporary(reg.width);
  }

  emit_warp_order(decoder);
  WmmaMover mover(decoder, stores, type, run, by_columns == outer_is_columns, by_columns ? rows : columns);
  // Fragments come as the A of a product does, but for a B of 16 columns, which has all of K first.
  const unsigned block = outers == 8 || (is_b && outers == 16) ? 8 : 16;
  auto next = regs.begin();
  for (unsigned first = 0; first < outers; first += block) {
    for (unsigned inner = 0; inner < inners; inner += 4 * run) {
      for (unsigned outer = first; outer < first + block; outer += 8, next += static_cast<ptrdiff_t>(each)) {
        mover.move(outer, inner, {next, next + static_cast<ptrdiff_t>(each)});
      }
    }
  }
  emit_warp_order(decoder);
  if (stores) return;
  for (size_t i = 0; i < listed; ++i)
    emit_resize(decoder.builder(), named[i], regs[i % count], bits == 64 ? type : Type::kB32);
}

}  // namespace

void add_fragment_moves(InstructionTable& table) {
  table.add({"ldmatrix", "stmatrix"}, decode_ldmatrix_stmatrix);
  table.add("movmatrix", decode_movmatrix);
  table.add("wmma", decode_wmma_move,
            [](const Decoder& decoder) { return decoder.has("load") || decoder.has("store"); });
}

}  // namespace wg::engine::matrix
