// PTX ISA, "Comparison and Selection Instructions" and "Half Precision Comparison Instructions".
//
// A comparison is the set of relations for which it holds. The common ones are one of three tests, with the operands
// swapped or the answer inverted; the rest find the relation and look it up in the set.
#include "engine/isa/arithmetic/arithmetic.h"
#include "engine/isa/small_floats.h"
#include "engine/simt/signs.h"

namespace wg::engine::arithmetic {
namespace {

constexpr u32 kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8;
constexpr u32 kOrdered = kLess | kEqual | kGreater, kAnyRelation = kOrdered | kUnordered;

u32 take_relations(Decoder& decoder) {
  // The position of a name is the set that it stands for.
  if (const auto set = decoder.take_one_of(
          {"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"})) {
    return *set + 1;
  }
  constexpr std::array<u32, 4> kUnsigned = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  if (const auto choice = decoder.take_one_of({"lo", "ls", "hi", "hs"})) return kUnsigned[*choice];
  decoder.reject("it names no comparison");
}

template <class T, u32 Relations>
struct Test {
  template <Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    const Cell<T>* a = context.row<Cell<T>>(instr->op[1]);
    const Cell<T>* b = context.row<Cell<T>>(instr->op[2]);
    alignas(64) std::array<Cell<T>, kWarpSize> holds;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const T x = from_cell<T>(a[lane]), y = from_cell<T>(b[lane]);
      holds[lane] = (Relations == kEqual ? x == y : Relations == kLess ? x < y : x <= y) ? ~Cell<T>{0} : 0;
    }
    context.set_predicate(instr->op[0], sign_bits<Level>(holds.data()) ^ static_cast<LaneMask>(instr->imm));
    return instr + 1;
  }
};

template <class T>
bool related(T a, T b, Imm relations) {
  const u32 relation = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (relation & static_cast<u32>(relations.bits)) != 0;
}
bool related_flushed(float a, float b, Imm relations) { return related(flush(a), flush(b), relations); }

template <class Format, bool Flush>
bool related_half(u32 a, u32 b, Imm relations) {
  const auto value = [](u32 bits) { return Format::widen(Flush ? flush_half<Format>(bits) : bits); };
  return related(value(a), value(b), relations);
}
template <class Format, bool Flush>
std::pair<bool, bool> related_halves(u32 a, u32 b, Imm relations) {
  return {related_half<Format, Flush>(a, b, relations), related_half<Format, Flush>(a >> 16, b >> 16, relations)};
}

template <u32 Relations>
Handler float_test(Type type) {
  return type == Type::kF32 ? simd_handler<Test<float, Relations>>() : simd_handler<Test<double, Relations>>();
}

Handler test_handler(const Decoder& decoder, Type type, u32 relations) {
  if (type == Type::kF32 || type == Type::kF64) {
    if (relations == kEqual) return float_test<kEqual>(type);
    if (relations == kLess) return float_test<kLess>(type);
    return relations == (kLess | kEqual) ? float_test<kLess | kEqual>(type) : nullptr;
  }
  if (relations == kEqual) {
    return for_any_integer(decoder, type,
                           []<class T>() { return simd_handler<Test<std::make_unsigned_t<T>, kEqual>>(); });
  }
  if (relations != kLess) return nullptr;
  return for_any_integer(decoder, type, []<class T>() { return simd_handler<Test<T, kLess>>(); });
}

/// False if no Test decides the comparison.
bool emit_test(Decoder& decoder, Type type, u32 relations, Reg result, Reg a, Reg b) {
  const u32 possible = ptx::is_float(type) ? kAnyRelation : kOrdered;
  for (const bool inverts : {false, true}) {
    const u32 set = inverts ? relations ^ possible : relations;
    const bool swaps = (set & (kLess | kGreater)) == kGreater;
    const Handler handler = test_handler(decoder, type, swaps ? set ^ (kLess | kGreater) : set);
    if (handler == nullptr) continue;
    const Flow flow = set == kEqual && !ptx::is_float(type) ? Flow{Flow::Rule::kEquality} : kMix;
    decoder.emit(handler, flow, {result}, {swaps ? b : a, swaps ? a : b}, inverts ? kAllLanes : 0)
        .detail.set_types(Type::kPred, type);
    return true;
  }
  return false;
}

bool is_pair(Type type) { return type == Type::kF16x2 || type == Type::kBf16x2; }

Handler relation_handler(const Decoder& decoder, Type type, bool flushes) {
  switch (type) {
    case Type::kF32:
      return flushes ? simd<related_flushed>() : simd<related<float>>();
    case Type::kF64:
      return simd<related<double>>();
    case Type::kF16:
      return flushes ? scalar<related_half<Half, true>>() : simd<related_half<Half, false>>();
    case Type::kBf16:
      return simd<related_half<Bf16, false>>();
    case Type::kF16x2:
      return flushes ? scalar<related_halves<Half, true>>() : simd<related_halves<Half, false>>();
    case Type::kBf16x2:
      return simd<related_halves<Bf16, false>>();
    default:
      decoder.reject();
  }
}

/// Compares operands 1 and 2 into one predicate, or into two for a pair of halves.
void emit_comparison(Decoder& decoder, Type type, const Regs& results) {
  const u32 relations = take_relations(decoder);
  const bool flushes = decoder.take("ftz") && (type == Type::kF32 || type == Type::kF16 || type == Type::kF16x2);
  const Reg a = decoder.source(1, type), b = decoder.source(2, type);
  const bool testable = !ptx::is_float(type) || type == Type::kF64 || (type == Type::kF32 && !flushes);
  if (testable && emit_test(decoder, type, relations, results[0], a, b)) return;
  decoder.emit(relation_handler(decoder, type, flushes), is_pair(type) ? kMixHalves : kMix, results, {a, b}, relations);
}

/// The statement's `count` answers, combined with its predicate operand if it has one. The second of a scalar
/// comparison comes from the complement.
Regs emit_answers(Decoder& decoder, Type type, size_t count) {
  const std::optional<unsigned> logic = decoder.take_one_of({"and", "or", "xor"});
  expect_operands(decoder, logic ? 4 : 3);
  Regs answers = {decoder.temporary(Width::kPred)};
  if (is_pair(type)) answers.push_back(decoder.temporary(Width::kPred));
  emit_comparison(decoder, type, answers);
  if (answers.size() < count) {
    answers.push_back(decoder.temporary(Width::kPred));
    emit_logic(decoder, Logic::kXor, answers[1], answers[0], decoder.constant(1, Width::kPred));
  }
  if (logic) {
    const Reg other = decoder.source(3, Type::kPred);
    for (const Reg answer : answers) emit_logic(decoder, static_cast<Logic>(*logic), answer, answer, other);
  }
  return answers;
}

/// Writes all results at once, since one of them may be the statement's own guard.
const Instr* copy_predicates(Context& context, const Instr* instr) {
  std::array<LaneMask, 2> values{};
  for (size_t i = 0; i < instr->result_count; ++i) values[i] = context.predicate(instr->sources()[i]);
  for (size_t i = 0; i < instr->result_count; ++i) context.set_predicate(instr->op[i], values[i]);
  return instr + 1;
}

void decode_setp(Decoder& decoder) {
  const Type type = decoder.take_type();
  const ptx::Operand& written = decoder.operand(0);
  Regs results;
  if (written.kind == ptx::Operand::Kind::kPair) {
    for (const ptx::Operand& item : written.items) results.push_back(decoder.result(item, Type::kPred));
  } else {
    results.push_back(decoder.result(written, Type::kPred));
  }
  if (results.size() > 2 || (is_pair(type) && results.size() != 2)) decoder.reject();
  if (decoder.operand_count() == 3 && results.size() == (is_pair(type) ? 2 : 1)) {
    emit_comparison(decoder, type, results);
  } else {
    decoder.emit(copy_predicates, kMove, results, emit_answers(decoder, type, results.size()));
  }
}

u32 true_value(const Decoder& decoder, Type type, bool pair) {
  if (type == (pair ? Type::kF16x2 : Type::kF16)) return Half::kOne;
  if (type == (pair ? Type::kBf16x2 : Type::kBf16)) return Bf16::kOne;
  if (type == Type::kU32 || type == Type::kS32) return pair ? 0xffff : 0xffffffff;
  if (!pair && (type == Type::kU16 || type == Type::kS16)) return 0xffff;
  if (!pair && type == Type::kF32) return float_bits(1.0F);
  decoder.reject();
}

void decode_set(Decoder& decoder) {
  const Type to = decoder.take_type();
  const Type type = decoder.take_type();
  const u32 yes = true_value(decoder, to, is_pair(type));
  const Regs answers = emit_answers(decoder, type, 1);
  const Reg result = decoder.result(0, to);
  const Reg zero = decoder.constant(0, result.width);
  if (!is_pair(type)) {
    emit_select(decoder, result, decoder.constant(yes, result.width), zero, answers[0]);
    return;
  }
  // An undefined predicate spoils all of a select, so each half is masked to keep it from the other.
  std::array<Reg, 2> halves;
  for (u32 half = 0; half < 2; ++half) {
    const Reg mask = decoder.constant(yes << (16 * half), Width::k32);
    halves[half] = decoder.temporary(Width::k32);
    emit_select(decoder, halves[half], mask, zero, answers[half]);
    emit_logic(decoder, Logic::kAnd, halves[half], halves[half], mask);
  }
  emit_logic(decoder, Logic::kOr, result, halves[0], halves[1]);
}

template <class T>
T select(T a, T b, bool first) {
  return first ? a : b;
}

Type take_selected_type(Decoder& decoder) {
  expect_operands(decoder, 4);
  return take_type_among(decoder, {Type::kB16, Type::kB32, Type::kB64, Type::kU16, Type::kU32, Type::kU64, Type::kS16,
                                   Type::kS32, Type::kS64, Type::kF32, Type::kF64});
}

void decode_selp(Decoder& decoder) {
  const Type type = take_selected_type(decoder);
  emit_select(decoder, decoder.result(0, type), decoder.source(1, type), decoder.source(2, type),
              decoder.source(3, Type::kPred));
}

void decode_slct(Decoder& decoder) {
  const Type type = take_selected_type(decoder);
  const Type tested = take_type_among(decoder, {Type::kS32, Type::kF32});
  const Reg value = decoder.source(3, tested), zero = decoder.constant(0, Width::k32);
  const Reg first = decoder.temporary(Width::kPred);
  if (tested == Type::kF32 && decoder.take("ftz")) {
    decoder.emit(simd<related_flushed>(), kMix, {first}, {value, zero}, kGreater | kEqual);
  } else {
    emit_test(decoder, tested, kGreater | kEqual, first, value, zero);
  }
  emit_select(decoder, decoder.result(0, type), decoder.source(1, type), decoder.source(2, type), first);
}

}  // namespace

void emit_select(Decoder& decoder, Reg result, Reg a, Reg b, Reg predicate) {
  const Handler handler = result.width == Width::k64 ? simd<select<u64>>() : simd<select<u32>>();
  decoder.emit(handler, steered_move(0b100), {result}, {a, b, predicate});
}

void add_compare(InstructionTable& table) {
  table.add("setp", decode_setp);
  table.add("set", decode_set);
  table.add("selp", decode_selp);
  table.add("slct", decode_slct);
}

}  // namespace wg::engine::arithmetic
