// ld, ldu and st.
#include <cstring>

#include "engine/isa/lanewise.h"
#include "engine/isa/memory_ops.h"
#include "engine/isa/movers.h"
#include "engine/isa/table.h"
#include "engine/isa/values.h"
#include "engine/simt/whole_copy.h"
#include "support/error.h"
#include "support/unaligned.h"

namespace wg::engine {
namespace {

using ptx::Space;

constexpr uint32_t kWidestAccess = 64;

template <class T>
void load_lanes(Context& context, const Access& access) {
  for (const unsigned lane : lanes_of(access.lanes)) {
    alignas(16) std::array<uint8_t, kWidestAccess> bytes;
    if (access.op.space == Space::kLocal) {
      for (uint32_t i = 0; i < access.bytes; i += 4) {
        copy_whole(&bytes[i], access.storage + interleaved(access.offsets[lane] + i, lane), std::min(access.bytes, 4U));
      }
    } else {
      copy_whole(bytes.data(), access.pointer(lane), access.bytes);
    }
    for (size_t i = 0; i < access.loaded.size(); ++i) {
      context.row<Cell<T>>(access.loaded[i])[lane] = to_cell(read_unaligned<T>(&bytes[i * sizeof(T)]));
    }
  }
}

template <class T>
void store_lanes(Context& context, const Access& access) {
  for (const unsigned lane : lanes_of(access.lanes)) {
    alignas(16) std::array<uint8_t, kWidestAccess> bytes;
    for (size_t i = 0; i < access.stored.size(); ++i) {
      write_unaligned(&bytes[i * sizeof(T)], static_cast<T>(context.row<Cell<T>>(access.stored[i])[lane]));
    }
    if (access.op.space != Space::kLocal) {
      copy_whole(access.pointer(lane), bytes.data(), access.bytes);
      continue;
    }
    for (uint32_t i = 0; i < access.bytes; i += 4) {
      copy_whole(access.storage + interleaved(access.offsets[lane] + i, lane), &bytes[i], std::min(access.bytes, 4U));
    }
  }
}

template <class Mover, unsigned Count>
Handler quick_handler(MemoryOp op) {
  return op.space == Space::kShared ? simd_handler<QuickAccess<uint32_t, Mover, Count>>()
                                    : simd_handler<QuickAccess<uint64_t, Mover, Count>>();
}

template <template <class> class Mover>
Handler handler_for(MemoryOp op) {
  if ((op.space == Space::kShared || op.space == Space::kGlobal) && op.lane_octets == 0 && !op.strong()) {
    if (op.element_bytes == 4 && op.elements == 1) return quick_handler<Mover<uint32_t>, 1>(op);
    if (op.element_bytes == 4 && op.elements == 4) return quick_handler<Mover<uint32_t>, 4>(op);
    if (op.element_bytes == 2 && op.elements == 1) return quick_handler<Mover<uint16_t>, 1>(op);
    if (op.element_bytes == 8 && op.elements == 1) return quick_handler<Mover<uint64_t>, 1>(op);
  }
  switch (op.element_bytes) {
    case 1:
      return access_handler<Mover<uint8_t>>(op);
    case 2:
      return access_handler<Mover<uint16_t>>(op);
    case 4:
      return access_handler<Mover<uint32_t>>(op);
    default:
      return access_handler<Mover<uint64_t>>(op);
  }
}

/// One bounds check and a broadcast, in place of a gather.
template <class T>
struct UniformLoad {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto op = instr->as<MemoryOp>();
    const uint64_t* addresses = context.row<uint64_t>(instr->rows[instr->result_count]);
    const uint64_t base = addresses[first_lane(context.active)], address = base + int64_t{op.offset};
    const LaneMask others = context.active & lanes_where([&](unsigned lane) { return addresses[lane] != base; });
    Access access;
    begin_access(access, instr, op, op.bytes());
    Region region;
    if (others != 0 || (address & (access.bytes - 1)) != 0 || !locate_global(context, address, access, region) ||
        address - region.low + access.bytes > region.size) [[unlikely]]
      return in_general(context, instr);
    const auto offset = static_cast<uint32_t>(address - region.low);
    if (context.watchers != 0) {
      access.lanes = context.active;
      access.contiguous = std::has_single_bit(context.active);
      access.loaded = instr->results();
      access.offsets.fill(offset);
      announce(context, access);
    }
    const uint8_t* element = access.storage + offset;
    for (const Row row : instr->results()) {
      broadcast(context, row, read_unaligned<T>(element));
      element += sizeof(T);
    }
    return instr + 1;
  }

  [[gnu::noinline]] static const Instr* in_general(Context& context, const Instr* instr) {
    static const Handler general = simd_handler<AccessHandler<uint64_t, Load<T>>>();
    static const Handler single = simd_handler<QuickAccess<uint64_t, Load<T>, 1>>();
    const auto op = instr->as<MemoryOp>();
    return (op.elements == 1 && op.space == Space::kGlobal ? single : general)(context, instr);
  }
};

/// The bytes after the last used one may lie beyond the end of the memory, and are loaded as zeros.
void load_used_bytes(Context& context, const Access& access) {
  const auto reach = static_cast<uint32_t>(std::bit_width(access.used));
  const uint32_t element = access.op.element_bytes, spare = 64 - 8 * element;
  for (const unsigned lane : lanes_of(access.lanes)) {
    std::array<uint8_t, kWidestAccess> bytes{};
    for (uint32_t i = 0; i < reach; i += 4) {
      const uint32_t offset = access.offsets[lane] + i;
      copy_whole(&bytes[i], access.storage + (access.op.space == Space::kLocal ? interleaved(offset, lane) : offset),
                 std::min(reach - i, 4U));
    }
    for (size_t i = 0; i < access.loaded.size(); ++i) {
      const uint64_t top = read_unaligned<uint64_t>(&bytes[i * element]) << spare;
      const auto extended = static_cast<uint64_t>(static_cast<int64_t>(top) >> spare);
      context.set_value(access.loaded[i], lane, access.op.sign_extends ? extended : top >> spare);
    }
  }
  if (access.op.strong()) end_strong_read(context, access);
}

/// For a 256-bit store with sinks among its elements.
void store_used_elements(Context& context, const Access& access) {
  const uint32_t element = access.op.element_bytes;
  for (const unsigned lane : lanes_of(access.lanes)) {
    for (uint32_t i = 0; i < access.stored.size(); ++i) {
      const uint64_t value = context.value(access.stored[i], lane);
      const uint32_t offset = access.offsets[lane] + i * element;
      for (uint32_t word = 0; word < element && (access.used >> i * element & 1) != 0; word += 4) {
        const auto part = static_cast<uint32_t>(value >> 8 * word);
        const bool is_local = access.op.space == Space::kLocal;
        copy_whole(access.storage + (is_local ? interleaved(offset + word, lane) : offset + word), &part, 4);
      }
    }
  }
}

template <void (*Move)(Context&, const Access&)>
const Instr* run_partly_used(Context& context, const Instr* instr) {
  access_slowly(context, instr, Move);
  return instr + 1;
}

/// An access at an offset in the frame that was checked when it was decoded. `variant` is StackSlot::incoming.
struct StackAccess {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto op = instr->as<MemoryOp>();
    const uint32_t offset =
        (op.variant != 0 ? context.frame->arguments : context.frame->local_base) + static_cast<uint32_t>(op.offset);
    // A call through a pointer of the wrong type can pass fewer bytes than the callee reads.
    context.warp->reserve_stack(offset + op.bytes());
    Access access;
    begin_access(access, instr, op, op.bytes());
    access.lanes = context.active;
    access.contiguous = true;
    access.storage = context.warp->stack_base();
    access.loaded = instr->results();
    access.stored = instr->sources();
    access.offsets.fill(offset);
    if (context.watchers != 0) announce(context, access);
    const bool loads = op.use == Use::kRead;
    if (op.element_bytes == 4) {
      loads ? load_stack_rows<uint32_t>(context, access) : store_stack_rows<uint32_t>(context, access);
    } else if (op.element_bytes == 8) {
      loads ? load_stack_rows<uint64_t>(context, access) : store_stack_rows<uint64_t>(context, access);
    } else {
      (loads ? Load<uint8_t>::move_anywhere : Store<uint8_t>::move_anywhere)(context, access);
    }
    return instr + 1;
  }
};

void emit_stack_access(FunctionBuilder& builder, MemoryOp op, StackSlot slot, const Regs& data) {
  op.space = Space::kLocal;
  op.offset = static_cast<int32_t>(slot.offset);
  op.variant = slot.incoming ? 1 : 0;
  const bool loads = op.use == Use::kRead;
  builder.emit(simd_handler<StackAccess>(), loads ? Opcode::kStackLoad : Opcode::kStackStore, loads ? data : Regs(),
               loads ? Regs() : data, std::bit_cast<uint64_t>(op));
}

/// `imm` is the offset in the kernel's parameters.
template <class T>
struct LoadParameter {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    broadcast(context, instr->op[0],
              to_cell(read_unaligned<T>(context.worker->grid.spec.parameters.data() + instr->imm)));
    return instr + 1;
  }
};

void emit_parameter_loads(Decoder& decoder, MemoryOp op, uint64_t offset, const Regs& to) {
  const auto narrow = [&]<class T>(T) {
    return op.sign_extends ? &LoadParameter<std::make_signed_t<T>>::template run<Simd::kSse2>
                           : &LoadParameter<T>::template run<Simd::kSse2>;
  };
  const Handler handler = op.element_bytes == 8   ? simd_handler<LoadParameter<uint64_t>>()
                          : op.element_bytes == 4 ? simd_handler<LoadParameter<uint32_t>>()
                          : op.element_bytes == 2 ? narrow(uint16_t{})
                                                  : narrow(uint8_t{});
  for (size_t i = 0; i < to.size(); ++i)
    decoder.emit(handler, Opcode::kLoadParameter, {to[i]}, {}, offset + i * op.element_bytes).bytes = op.element_bytes;
}

/// Emits an access to a parameter or the frame that needs no address at run time. Returns false if this is none.
bool emit_direct(Decoder& decoder, MemoryOp op, const ptx::Operand& address, const Regs& data) {
  if (address.kind != ptx::Operand::Kind::kAddress || address.value < 0) return false;
  FunctionBuilder& builder = decoder.builder();
  const auto offset = static_cast<uint64_t>(address.value);
  const auto symbol = builder.symbol(address.items[0]);
  if (symbol && symbol->space == Space::kParam && op.use == Use::kRead && offset + op.bytes() <= symbol->size) {
    emit_parameter_loads(decoder, op, symbol->address - kParameterWindow + offset, data);
    return true;
  }
  const bool in_depot = builder.frame().is_depot_pointer(address.items[0]);
  StackSlot slot = in_depot ? builder.frame().depot() : symbol ? symbol->slot.value_or(StackSlot()) : StackSlot();
  const uint32_t alignment = op.element_bytes < 4 ? op.bytes() : op.element_bytes;
  if (offset + op.bytes() > slot.size || (slot.offset + offset) % alignment != 0) return false;
  slot.offset += static_cast<uint32_t>(offset);
  emit_stack_access(builder, op, slot, data);
  return true;
}

/// A bit for each byte of a 256-bit vector that is no sink. Those of a sink are neither read nor written.
uint32_t bytes_outside_sinks(const ptx::Operand& vector, uint32_t element_bytes) {
  uint32_t used = UINT32_MAX;
  for (uint32_t i = 0; i < vector.items.size(); ++i) {
    if (vector.items[i].kind == ptx::Operand::Kind::kSink) used &= ~(((1U << element_bytes) - 1) << i * element_bytes);
  }
  return used;
}

void decode_load_store(Decoder& decoder) {
  const bool stores = decoder.opcode() == "st";
  MemoryOp op{.space = take_space(decoder), .use = stores ? Use::kWrite : Use::kRead};
  decoder.skip({"mmio"});
  if (decoder.take("volatile")) op.trait = Trait::kVolatile;
  op.order = op.trait == Trait::kVolatile ? Order::kRelaxed : take_order(decoder).value_or(Order::kWeak);
  if (decoder.take_one_of({"nc", "proxy::readonly"}) || decoder.opcode() == "ldu") op.trait = Trait::kReadOnly;
  op.scope = take_scope(decoder).value_or(Scope::kSystem);
  skip_cache_hints(decoder);
  const size_t vector = size_t{1} << (decoder.take_one_of({"v2", "v4", "v8"}).value_or(-1U) + 1);
  const ptx::Type type = decoder.take_type();
  const Regs data = stores ? decoder.sources(decoder.operand(1), type) : decoder.results(decoder.operand(0), type);
  const uint32_t bytes = ptx::bytes_of(type);
  if (ptx::bits_of(type) < 8 || data.size() != vector * (bytes == 16 ? 2 : 1) || vector * bytes > 32) {
    decoder.reject("the operands do not fit the type");
  }
  op.element_bytes = static_cast<uint8_t>(std::min(bytes, 8U));
  op.elements = static_cast<uint8_t>(data.size());
  op.sign_extends = ptx::is_signed(type) && bytes < 4;
  const ptx::Operand& address = decoder.operand(stores ? 0 : 1);
  if (emit_direct(decoder, op, address, data)) return;
  const Reg base = address_of(decoder, address, op);
  const auto all_bytes = static_cast<uint32_t>((uint64_t{1} << op.bytes()) - 1);
  const uint32_t declared = stores ? 0 : decoder.statement().used_bytes & all_bytes;
  uint32_t used = declared != 0 ? declared : all_bytes;
  if (op.bytes() == 32 && (bytes == 4 || bytes == 8))
    used &= bytes_outside_sinks(decoder.operand(stores ? 1 : 0), bytes);
  if (used == 0) decoder.reject("it moves no byte");
  stores ? emit_store(decoder, op, base, data) : emit_load(decoder, op, data, base);
  if (used == all_bytes) return;
  decoder.builder().last().handler = stores ? &run_partly_used<store_used_elements> : &run_partly_used<load_used_bytes>;
  decoder.builder().last().detail.used_bytes = used;
}

}  // namespace

void load_anywhere(Context& context, const Access& access) {
  const bool sign = access.op.sign_extends;
  if (access.op.element_bytes == 1) (sign ? load_lanes<int8_t> : load_lanes<uint8_t>)(context, access);
  if (access.op.element_bytes == 2) (sign ? load_lanes<int16_t> : load_lanes<uint16_t>)(context, access);
  if (access.op.element_bytes == 4) load_lanes<uint32_t>(context, access);
  if (access.op.element_bytes == 8) load_lanes<uint64_t>(context, access);
  if (access.op.strong()) end_strong_read(context, access);
}

void store_anywhere(Context& context, const Access& access) {
  if (access.op.element_bytes == 1) store_lanes<uint8_t>(context, access);
  if (access.op.element_bytes == 2) store_lanes<uint16_t>(context, access);
  if (access.op.element_bytes == 4) store_lanes<uint32_t>(context, access);
  if (access.op.element_bytes == 8) store_lanes<uint64_t>(context, access);
}

Handler load_handler(MemoryOp op) {
  return op.strong() || op.sign_extends ? access_handler<PlainMover<load_anywhere>>(op) : handler_for<Load>(op);
}

Handler uniform_load_handler(MemoryOp op) {
  if (op.strong() || op.lane_octets != 0 || (op.space != Space::kGlobal && op.space != Space::kConst)) return nullptr;
  if (op.element_bytes < 4) return nullptr;
  return op.element_bytes == 4 ? simd_handler<UniformLoad<uint32_t>>() : simd_handler<UniformLoad<uint64_t>>();
}

void emit_load(Decoder& decoder, MemoryOp op, const Regs& to, Reg address) {
  op.use = Use::kRead;
  op.elements = static_cast<uint8_t>(to.size());
  decoder.emit(load_handler(op), {Opcode::kLoad, effects_of(op, true)}, to, {address}, std::bit_cast<uint64_t>(op));
}

void emit_store(Decoder& decoder, MemoryOp op, Reg address, const Regs& from) {
  op.use = Use::kWrite;
  op.elements = static_cast<uint8_t>(from.size());
  emit_before_release(decoder, op);
  Regs sources = {address};
  sources.insert(sources.end(), from.begin(), from.end());
  const bool whole = op.strong() && (from.size() > 1 || op.space == Space::kGlobal);
  decoder.emit(whole ? access_handler<PlainMover<store_anywhere>>(op) : handler_for<Store>(op),
               {Opcode::kStore, effects_of(op, false)}, {}, sources, std::bit_cast<uint64_t>(op));
}

void emit_stack_move(FunctionBuilder& builder, bool store, StackSlot slot, Reg value, uint8_t bytes) {
  if (value.width == Width::kPred) throw Unsupported("a predicate as an argument, which ptxas refuses too");
  if (bytes == 0) bytes = value.width == Width::k64 ? 8 : 4;
  emit_stack_access(builder, MemoryOp{.use = store ? Use::kWrite : Use::kRead, .element_bytes = bytes}, slot, {value});
}

void add_load_store(InstructionTable& table) { table.add({"ld", "ldu", "st"}, decode_load_store); }

}  // namespace wg::engine
