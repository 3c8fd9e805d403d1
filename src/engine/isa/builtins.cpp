#include "engine/isa/builtins.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/isa/memory_ops.h"
#include "engine/simt/control.h"
#include "memory/storage.h"

namespace wg::engine {
namespace {

constexpr size_t kLongestString = 1 << 20;  // the size of a GPU's whole printf buffer
constexpr uint64_t kHeapGranule = 16;

std::string read_string(Context& context, const Instr* instr, unsigned lane, uint64_t address,
                        size_t limit = SIZE_MAX) {
  std::string text;
  for (uint8_t byte = 0; text.size() < std::min(limit, kLongestString); text += static_cast<char>(byte)) {
    if (!read_escaping(context, instr, lane, address + text.size(), {&byte, 1}) || byte == 0) break;
  }
  return text;
}

/// vprintf(format, arguments) returns the number of arguments that it took.
const Instr* run_printf(Context& context, const Instr* instr) {
  std::string text;
  for (const unsigned lane : lanes_of(context.active)) {
    const uint64_t format = context.value(instr->op[1], lane), buffer = context.value(instr->op[2], lane);
    uint64_t offset = 0;
    int taken = 0;
    const auto next = [&](uint32_t bytes) {
      uint64_t value = 0;
      offset = memory::round_up(offset, bytes) + bytes;
      ++taken;
      read_escaping(context, instr, lane, buffer + offset - bytes, {reinterpret_cast<uint8_t*>(&value), bytes});
      return value;
    };
    const auto string_at = [&](uint64_t address, size_t limit) {
      return read_string(context, instr, lane, address, limit);
    };
    if (format != 0) text += format_printf(string_at(format, SIZE_MAX), {next, string_at});
    context.set_value(instr->op[0], lane, static_cast<uint32_t>(format != 0 ? taken : -1));
  }
  Grid& grid = context.worker->grid;
  const std::lock_guard lock(grid.output_mutex);
  grid.output += text;
  return instr + 1;
}

/// __assertfail(condition, file, line, function)
const Instr* run_assert(Context& context, const Instr* instr) {
  Grid& grid = context.worker->grid;
  const unsigned lead = first_lane(context.lanes);
  const auto text = [&](size_t operand) {
    return read_string(context, instr, lead, context.value(instr->op[operand], lead));
  };
  const std::string condition = text(0);
  const std::string place = fmt::format("{}:{}: {}", text(1), context.value(instr->op[2], lead), text(3));
  const Dim3 block = context.block->position;
  std::string lines;
  for (const unsigned lane : lanes_of(context.lanes)) {
    const Dim3 thread = grid.spec.block.position(context.warp->index * kWarpSize + lane);
    lines += fmt::format("{}: block: [{},{},{}], thread: [{},{},{}] Assertion `{}` failed.\n", place, block.x, block.y,
                         block.z, thread.x, thread.y, thread.z, condition);
  }
  for (const auto& observer : grid.observers) {
    observer->on_assertion(where(context, instr, context.lanes), lane_count(context.lanes),
                           condition.empty() ? "?" : condition);
  }
  grid.asserted = true;
  context.block->watchers &= context.observers->listeners(Event::kAfterAssertion);
  context.watchers &= context.observers->listeners(Event::kAfterAssertion);
  const std::lock_guard lock(grid.output_mutex);
  grid.error_output += lines;
  return run_exit(context, instr);
}

uint64_t heap_cost(uint64_t size) { return memory::round_up(std::max<uint64_t>(size, 1), kHeapGranule); }

const Instr* run_malloc(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active))
    context.set_value(instr->op[0], lane, heap_allocate(context, instr, context.value(instr->op[1], lane), "malloc"));
  return instr + 1;
}

const Instr* run_free(Context& context, const Instr* instr) {
  for (const unsigned lane : lanes_of(context.active))
    heap_free(context, instr, lane, context.value(instr->op[0], lane), "free");
  return instr + 1;
}

/// A conditional handle is the address of its value.
void emit_set_conditional(Decoder& decoder, const CallSlots& slots) {
  if (slots.arguments.size() != 2) decoder.reject("an argument is missing");
  const Reg handle = decoder.temporary(Width::k64), value = decoder.temporary(Width::k32);
  emit_stack_move(decoder.builder(), false, slots.arguments[0], handle);
  emit_stack_move(decoder.builder(), false, slots.arguments[1], value);
  emit_store(decoder, MemoryOp{.space = ptx::Space::kGlobal, .use = Use::kWrite}, handle, {value});
}

struct Builtin {
  std::string_view name;
  Handler handler;
  std::optional<Width> result;
  std::vector<Width> arguments;
  Semantics semantics;
};

}  // namespace

memory::Origin heap_origin(const Context& context, const Instr* instr, const char* call) {
  for (Observer& observer : observers_of(context, Event::kProgress)) observer.on_heap_change();
  const Site site = context.frame->site(instr);
  auto& stack = context.worker->heap_stacks[site];
  if (!stack) stack = std::make_shared<const report::Stack>(stack_of(site));
  return {call, context.worker->grid.spec.stack, stack};
}

uint64_t heap_allocate(const Context& context, const Instr* instr, uint64_t size, const char* call) {
  Grid& grid = context.worker->grid;
  Gpu& gpu = *grid.spec.gpu;
  if (size > gpu.heap_bytes) return 0;
  if (gpu.heap_used.fetch_add(heap_cost(size)) + heap_cost(size) <= gpu.heap_bytes)
    return grid.memory.allocate(memory::Kind::kHeap, size, gpu.ordinal, heap_origin(context, instr, call)).base;
  gpu.heap_used -= heap_cost(size);
  return 0;
}

void heap_free(Context& context, const Instr* instr, unsigned lane, uint64_t address, const char* call) {
  static auto* const freeing = new std::mutex;  // of two workers that free one pointer, the second must see the first
  if (address == 0) return;
  Grid& grid = context.worker->grid;
  const std::lock_guard lock(*freeing);
  memory::Allocation* allocation = grid.memory.find(address);
  if (allocation == nullptr || allocation->kind != memory::Kind::kHeap || !allocation->live ||
      allocation->base != address) {
    for (const auto& observer : grid.observers)
      observer->on_bad_free({where(context, instr, lane_bit(lane)), address, allocation});
    return;
  }
  if (context.watchers != 0 && allocation->size != 0) {
    // To the other threads, a free is a write of every byte.
    Access access;
    begin_access(access, instr, MemoryOp{.use = Use::kWrite},
                 static_cast<uint32_t>(std::min<uint64_t>(allocation->size, INT32_MAX)));
    access_memory(context, access, address, lane, 1, [](const Access&) {});
  }
  grid.spec.gpu->heap_used -= heap_cost(allocation->size);
  grid.memory.release(*allocation, heap_origin(context, instr, call));
}

bool emit_builtin(Decoder& decoder, std::string_view name, const CallSlots& slots) {
  constexpr Width k32 = Width::k32, k64 = Width::k64;
  const Semantics allocates{Opcode::kOtherAccess, addressed_by(1), effect::kUnrepeatable | effect::kHeap};
  const std::array<Builtin, 5> builtins = {{
      {"vprintf", &run_printf, k32, {k64, k64}, {Opcode::kOtherAccess, addressed_by(0b11)}},
      {"malloc", &run_malloc, k64, {k64}, allocates},
      {"__nv_aligned_device_malloc_impl", &run_malloc, k64, {k64}, allocates},
      {"free", &run_free, std::nullopt, {k64}, {Opcode::kOtherAccess, addressed_by(1), effect::kHeap}},
      {"__assertfail", &run_assert, std::nullopt, {k64, k64, k32, k64}, Opcode::kAbort},
  }};
  if (name == "cudaGraphSetConditional") {
    emit_set_conditional(decoder, slots);
    return true;
  }
  const auto builtin = std::ranges::find(builtins, name, &Builtin::name);
  if (builtin == builtins.end()) return false;
  if (slots.arguments.size() < builtin->arguments.size()) decoder.reject("an argument is missing");
  FunctionBuilder& builder = decoder.builder();
  Regs arguments, results;
  for (const Width width : builtin->arguments) {
    arguments.push_back(decoder.temporary(width));
    emit_stack_move(builder, false, slots.arguments[arguments.size() - 1], arguments.back());
  }
  if (builtin->result) results.push_back(decoder.temporary(*builtin->result));
  builder.emit(builtin->handler, builtin->semantics, results, arguments);
  if (!results.empty() && !slots.results.empty()) emit_stack_move(builder, true, slots.results[0], results[0]);
  return true;
}

}  // namespace wg::engine
