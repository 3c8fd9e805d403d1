#include "engine/isa/runtime_calls.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <mutex>
#include <set>

#include "engine/isa/memory_ops.h"
#include "support/error.h"
#include "support/unaligned.h"

namespace wg::engine {
namespace {

/// cuda_device_runtime_api.h turns `cudaName` into a call of this and `Name`.
constexpr std::string_view kRuntimePrefix = "__cudaCDP2", kPerThreadSuffix = "_ptsz";
constexpr size_t kMostRuntimeWords = 16;

struct RuntimeName {
  std::string name;
  bool per_thread;

  auto operator<=>(const RuntimeName&) const = default;
};

/// It lasts for ever, so that an operation can point to it.
const RuntimeName& runtime_name_of(std::string_view symbol) {
  static auto* const mutex = new std::mutex;
  static auto* const names = new std::set<RuntimeName>;
  symbol.remove_prefix(kRuntimePrefix.size());
  const bool per_thread = symbol.ends_with(kPerThreadSuffix);
  if (per_thread) symbol.remove_suffix(kPerThreadSuffix.size());
  const std::lock_guard lock(*mutex);
  return *names->insert({fmt::format("cuda{}", symbol), per_thread}).first;
}

const Instr* run_runtime_call(Context& context, const Instr* instr) {
  const RuntimeName& callee = *instr->as<const RuntimeName*>();
  Grid& grid = context.worker->grid;
  try {
    if (grid.spec.runtime == nullptr) throw Unsupported("a launch that runs by itself has no device runtime");
    for (const unsigned lane : lanes_of(context.active)) {
      std::array<uint64_t, kMostRuntimeWords> words{};
      for (size_t word = 0; word < instr->source_count; ++word)
        words[word] = context.value(instr->sources()[word], lane);
      context.set_value(instr->op[0], lane,
                        grid.spec.runtime->call({context, instr, lane, callee.name, callee.per_thread, words}));
    }
  } catch (const Unsupported& error) {
    grid.give_up(fmt::format("`{}` in a kernel: {}", callee.name, error.what()), context.frame->site(instr));
    context.worker->fail(Outcome::kUnsupported);
  }
  return instr + 1;
}

}  // namespace

bool RuntimeCall::read(uint64_t address, std::span<uint8_t> bytes) const {
  return read_escaping(context, instr, lane, address, bytes);
}

void RuntimeCall::write(uint64_t address, std::span<const uint8_t> bytes) const {
  for (size_t done = 0; done < bytes.size(); done += sizeof(uint32_t)) {
    // The observers take a stored value from a register, and that of the result is free until the call returns.
    const auto word = read_unaligned<uint32_t>(&bytes[done]);
    context.set_value(instr->op[0], lane, word);
    Access access;
    begin_access(access, instr, MemoryOp{.use = Use::kWrite}, sizeof word);
    access.stored = instr->results();
    const bool valid = access_memory(context, access, address + done, lane, sizeof word, [&](const Access& found) {
      const uint32_t offset = found.offsets[lane];
      std::memcpy(found.storage + (found.op.space == ptx::Space::kLocal ? interleaved(offset, lane) : offset), &word,
                  sizeof word);
    });
    if (!valid) return;
  }
}

const char* RuntimeCall::private_space_of(uint64_t value) const {
  if (in_window(value, kSharedWindow)) return "shared";
  // One random number in 16 has the tag of a local address.
  using namespace local_address;
  const bool is_local =
      is(value) && offset(value) - start(value) < size(value) && offset(value) < context.frame->local_top;
  return is_local ? "local" : nullptr;
}

bool emit_runtime_call(Decoder& decoder, std::string_view name, const CallSlots& slots) {
  if (!name.starts_with(kRuntimePrefix)) return false;
  FunctionBuilder& builder = decoder.builder();
  const auto width_for = [](uint32_t bytes) { return bytes % 8 == 0 ? Width::k64 : Width::k32; };
  Regs words;
  for (size_t argument = 0; argument < slots.arguments.size(); ++argument) {
    const uint32_t bytes = slots.declared_bytes[slots.results.size() + argument];
    StackSlot slot = slots.arguments[argument];
    for (const uint32_t end = slot.offset + bytes; slot.offset < end; slot.offset += bytes % 8 == 0 ? 8 : 4) {
      if (words.size() == kMostRuntimeWords) decoder.reject("it has too many arguments");
      words.push_back(decoder.temporary(width_for(bytes)));
      emit_stack_move(builder, false, slot, words.back());
    }
  }
  const Reg result = decoder.temporary(slots.results.empty() ? Width::k32 : width_for(slots.declared_bytes[0]));
  builder.emit(
      &run_runtime_call,
      {Opcode::kOtherAccess, addressed_by(UINT8_MAX), effect::kDeviceRuntime | effect::kUnrepeatable | effect::kHeap},
      {result}, words, std::bit_cast<uint64_t>(&runtime_name_of(name)));
  if (!slots.results.empty()) emit_stack_move(builder, true, slots.results[0], result);
  return true;
}

}  // namespace wg::engine
