// atom and red.
#include <atomic>
#include <utility>

#include "engine/isa/atomic_math.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/table.h"

namespace wg::engine {
namespace {

using Pair = std::array<uint64_t, 2>;

bool compare_exchange(Pair& place, Pair& expected, Pair desired) {
  bool exchanged = false;
  asm volatile("lock cmpxchg16b %1"
               : "=@ccz"(exchanged), "+m"(place), "+a"(expected[0]), "+d"(expected[1])
               : "b"(desired[0]), "c"(desired[1])
               : "memory");
  return exchanged;
}

/// exch and cas on .b128.
void move_wide(Context& context, const Access& access) {
  const bool compares = access.stored.size() == 4;
  for (const unsigned lane : lanes_of(access.lanes)) {
    const auto operand = [&](size_t at) {
      return Pair{context.value(access.stored[at], lane), context.value(access.stored[at + 1], lane)};
    };
    Pair old = operand(0);
    const Pair desired = operand(compares ? 2 : 0);
    bool exchanged = false;
    do {
      exchanged = compare_exchange(*reinterpret_cast<Pair*>(access.pointer(lane)), old, desired);
    } while (!exchanged && !compares);
    context.changed_memory |= exchanged && old != desired;
    for (size_t i = 0; i < access.loaded.size(); ++i) context.set_value(access.loaded[i], lane, old[i]);
  }
}

/// The commonest by far: counters and histograms.
void add_words(Context& context, const Access& access) {
  const uint32_t* addends = context.row<uint32_t>(access.stored[0]);
  std::array<uint32_t, kWarpSize> discarded;
  uint32_t* olds = access.loaded.empty() ? discarded.data() : context.row<uint32_t>(access.loaded[0]);
  const bool global = access.op.space == ptx::Space::kGlobal;
  context.changed_memory |= (access.lanes & lanes_where([&](unsigned lane) { return addends[lane] != 0; })) != 0;
  const auto word_of = [&, storage = access.storage](unsigned lane) -> uint32_t& {
    return *reinterpret_cast<uint32_t*>(storage + access.offsets[lane]);
  };
  if (global) {
    for (const unsigned lane : lanes_of(access.lanes))
      olds[lane] = std::atomic_ref(word_of(lane)).fetch_add(addends[lane]);
  } else if (access.lanes == kAllLanes && access.loaded.empty()) {
#pragma GCC unroll 32
    for (unsigned lane = 0; lane < kWarpSize; ++lane) word_of(lane) += addends[lane];
  } else {
    for (const unsigned lane : lanes_of(access.lanes))
      olds[lane] = std::exchange(word_of(lane), word_of(lane) + addends[lane]);
  }
}

void move_elements(Context& context, const Access& access) {
  const auto atomic = std::bit_cast<Atomic>(access.op.variant);
  const uint32_t bytes = access.op.element_bytes;
  for (const unsigned lane : lanes_of(access.lanes)) {
    std::array<uint64_t, 8> olds;
    for (uint32_t i = 0; i < access.op.elements; ++i) {
      olds[i] = apply_atomic(atomic, access.pointer(lane) + size_t{i} * bytes, bytes,
                             context.value(access.stored[i], lane), context.value(access.stored.back(), lane),
                             access.op.space == ptx::Space::kGlobal, context.changed_memory);
    }
    for (size_t i = 0; i < access.loaded.size(); ++i) context.set_value(access.loaded[i], lane, olds[i]);
  }
}

void move_atomic(Context& context, const Access& access) {
  if (access.op.space == ptx::Space::kLocal) {
    return context.worker->abort({.kind = Fault::Kind::kWrongSpace,
                                  .where = where(context, access.instr, access.lanes),
                                  .use = Use::kAtomic,
                                  .space = ptx::Space::kLocal,
                                  .bytes = access.bytes},
                                 Outcome::kIllegalAddress);
  }
  // Locked instructions would miss the cache one after another.
  if (access.op.space == ptx::Space::kGlobal && !access.contiguous) {
    for (const unsigned lane : lanes_of(access.lanes)) __builtin_prefetch(access.pointer(lane), 1);
  }
  const auto atomic = std::bit_cast<Atomic>(access.op.variant);
  if (access.bytes == 4 && atomic.op == Atomic::Op::kAdd && atomic.format <= Atomic::Format::kSigned) {
    add_words(context, access);
  } else if (access.bytes == 16 && access.op.element_bytes == 8) {
    move_wide(context, access);
  } else {
    move_elements(context, access);
  }
  end_strong_read(context, access);
}

void decode_atomic(Decoder& decoder) {
  const bool returns = decoder.opcode() == "atom";
  MemoryOp op{.space = take_space(decoder), .use = Use::kAtomic};
  op.order = take_order(decoder).value_or(Order::kRelaxed);
  op.scope = take_scope(decoder).value_or(Scope::kGpu);
  skip_cache_hints(decoder);
  const size_t vector = size_t{1} << (decoder.take_one_of({"v2", "v4", "v8"}).value_or(-1U) + 1);
  const ptx::Type type = decoder.take_type();
  const Atomic atomic = Atomic::take(decoder, type);
  const bool wide = type == ptx::Type::kB128;
  const size_t first = returns ? 1 : 0;
  Regs sources = decoder.sources(decoder.operand(first + 1), type);
  op.element_bytes = static_cast<uint8_t>(wide ? 8 : ptx::bytes_of(type));
  op.elements = static_cast<uint8_t>(wide ? 2 : vector);
  op.exchanges = atomic.op == Atomic::Op::kExch;
  op.rounds = atomic.rounds();
  op.variant = std::bit_cast<uint8_t>(atomic);
  // A result that nothing reads makes it a plain reduction, which no loop can be polling with.
  const bool read = returns && decoder.builder().is_read_elsewhere(decoder.operand(0));
  const Regs results = read ? decoder.results(decoder.operand(0), type) : Regs();
  const bool fits = sources.size() == op.elements && op.bytes() <= 16 && (!read || results.size() == op.elements);
  if (!fits || (wide ? atomic.op < Atomic::Op::kExch : vector > 1 && op.element_bytes > 4))
    decoder.reject("the operands do not fit the type");
  const bool adds_zero = sources[0].constant && decoder.builder().listing().constants[sources[0].id].bits == 0;
  if (atomic.op == Atomic::Op::kInc || atomic.op == Atomic::Op::kDec || (atomic.op == Atomic::Op::kAdd && !adds_zero))
    op.trait = Trait::kCounts;
  if (atomic.op == Atomic::Op::kCas) {
    const Regs desired = decoder.sources(decoder.operand(first + 2), type);
    if (desired.size() != sources.size()) decoder.reject("the operands do not fit the type");
    sources.insert(sources.end(), desired.begin(), desired.end());
  }
  const Opcode opcode = atomic.op == Atomic::Op::kCas ? Opcode::kCompareAndSwap : Opcode::kAtomic;
  sources.insert(sources.begin(), address_of(decoder, decoder.operand(first), op));
  emit_before_release(decoder, op);
  decoder
      .emit(access_handler<PlainMover<move_atomic>>(op), {opcode, effects_of(op, read)}, results, sources,
            std::bit_cast<uint64_t>(op))
      .detail.set_types(type, type);
}

}  // namespace

void add_atomics(InstructionTable& table) { table.add({"atom", "red"}, decode_atomic); }

}  // namespace wg::engine
