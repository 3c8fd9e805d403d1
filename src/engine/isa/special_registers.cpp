#include "engine/isa/special_registers.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "engine/isa/lane_handlers.h"
#include "engine/simt/addresses.h"
#include "engine/simt/worker.h"
#include "memory/storage.h"
#include "support/error.h"

namespace wg::engine {
namespace {

using Reader = uint64_t (*)(Context&, unsigned component);

constexpr uint32_t kWarpsPerSm = 64;
/// Makes a loop that waits for the clock end in about a hundredth of the iterations.
constexpr uint64_t kCyclesPerReading = 512;

uint32_t component_of(Dim3 extent, unsigned component) {
  return component == 0 ? extent.x : component == 1 ? extent.y : extent.z;
}
const LaunchSpec& spec(const Context& context) { return context.worker->grid.spec; }

uint64_t read_clock(Context& context, unsigned shift) {
  // Blocks that wait for the clock do so side by side on a GPU.
  note_poll(context, 0, true);
  context.worker->idle_cycles += kCyclesPerReading;
  return context.worker->cycles() >> shift;
}

uint64_t read_environment(Context& context, unsigned number) {
  // The driver passes a cooperative launch its workspace in %envreg1 and %envreg2.
  const memory::Allocation* workspace = context.worker->grid.workspace;
  if (workspace == nullptr) return 0;
  return number == 1 ? workspace->base >> 32 : number == 2 ? workspace->base : 0;
}

struct Special {
  Reader read = nullptr;  // null: it differs between lanes
  Width width = Width::k32;
  unsigned argument = 0;
  Effects effects;
  Opcode opcode = Opcode::kBlockValue;
};

constexpr Special clock_register(Width width, unsigned shift = 0) {
  return {read_clock, width, shift, effect::kReadsClock | effect::kUnrepeatable, Opcode::kThreadValue};
}

constexpr Special of_grid(Reader read) { return {read, Width::k32, 0, effect::kSameInGrid}; }

/// It tells where or when the thread happens to run.
constexpr Special placement(Reader read, Width width = Width::k32) {
  return {read, width, 0, effect::kUnrepeatable, Opcode::kThreadValue};
}

/// The names with `.x`, `.y` and `.z` are listed without them.
const std::unordered_map<std::string_view, Special>& specials() {
  static const auto* const table = new std::unordered_map<std::string_view, Special>{
      {"%tid", {}},
      {"%laneid", {.argument = 3}},
      {"%lanemask_eq", {.argument = 4}},
      {"%lanemask_lt", {.argument = 5}},
      {"%lanemask_le", {.argument = 6}},
      {"%lanemask_gt", {.argument = 7}},
      {"%lanemask_ge", {.argument = 8}},
      {"%ntid", of_grid([](Context& c, unsigned i) -> uint64_t { return component_of(spec(c).block, i); })},
      {"%ctaid", {[](Context& c, unsigned i) -> uint64_t { return component_of(c.block->position, i); }}},
      {"%nctaid", of_grid([](Context& c, unsigned i) -> uint64_t { return component_of(spec(c).grid, i); })},
      {"%clusterid", {[](Context& c, unsigned i) -> uint64_t { return component_of(c.block->cluster->position, i); }}},
      {"%nclusterid", {[](Context& c, unsigned i) -> uint64_t { return component_of(c.worker->grid.clusters, i); }}},
      {"%cluster_ctaid",
       {[](Context& c, unsigned i) -> uint64_t { return component_of(spec(c).cluster.position(c.block->rank), i); }}},
      {"%cluster_nctaid", {[](Context& c, unsigned i) -> uint64_t { return component_of(spec(c).cluster, i); }}},
      {"%cluster_ctarank", {[](Context& c, unsigned) -> uint64_t { return c.block->rank; }}},
      {"%cluster_nctarank", {[](Context& c, unsigned) { return spec(c).cluster.volume(); }}},
      {"%is_explicit_cluster",
       {[](Context& c, unsigned) -> uint64_t { return spec(c).explicit_cluster ? kAllLanes : 0; }, Width::kPred}},
      {"%warpid", placement([](Context& c, unsigned) -> uint64_t { return c.warp->index; })},
      {"%nwarpid", {[](Context&, unsigned) -> uint64_t { return kWarpsPerSm; }}},
      {"%smid", placement([](Context& c, unsigned) { return c.block->index % spec(c).gpu->sm_count; })},
      {"%nsmid", placement([](Context& c, unsigned) -> uint64_t { return spec(c).gpu->sm_count; })},
      {"%gridid", placement([](Context& c, unsigned) { return spec(c).number; }, Width::k64)},
      {"%clock", clock_register(Width::k32)},
      {"%clock_hi", clock_register(Width::k32, 32)},
      {"%clock64", clock_register(Width::k64)},
      {"%globaltimer", clock_register(Width::k64)},
      {"%globaltimer_lo", clock_register(Width::k32)},
      {"%globaltimer_hi", clock_register(Width::k32, 32)},
      {"%envreg", {read_environment}},
      {"%dynamic_smem_size", {[](Context& c, unsigned) -> uint64_t { return spec(c).dynamic_shared; }}},
      {"%total_smem_size",
       {[](Context& c, unsigned unit) {
          return memory::round_up(spec(c).kernel->info().static_shared_bytes + spec(c).dynamic_shared, unit);
        },
        Width::k32, 128}},
      {"%aggr_smem_size",
       {[](Context& c, unsigned unit) { return memory::round_up(c.worker->grid.shared_bytes, unit); }, Width::k32,
        128}},
      {"%reserved_smem_offset_begin", {[](Context&, unsigned) -> uint64_t { return 0; }}},
      {"%reserved_smem_offset_end", {[](Context&, unsigned) -> uint64_t { return shared_address::kReservedBytes; }}},
      {"%reserved_smem_offset_cap", {[](Context&, unsigned) -> uint64_t { return shared_address::kReservedBytes; }}},
      {"%reserved_smem_offset_", {[](Context&, unsigned number) -> uint64_t { return number * uint64_t{64}; }}},
  };
  return *table;
}

std::optional<std::pair<const Special*, unsigned>> find_special(std::string_view name) {
  const auto& table = specials();
  if (!name.starts_with('%')) return std::nullopt;
  if (const auto found = table.find(name); found != table.end())
    return std::pair(&found->second, found->second.argument);
  const size_t dot = name.find('.');
  const size_t stem = dot != std::string_view::npos ? dot : name.find_last_not_of("0123456789") + 1;
  const auto found = table.find(name.substr(0, stem));
  if (found == table.end()) return std::nullopt;
  unsigned number = UINT32_MAX;
  if (dot != std::string_view::npos && name.size() == dot + 2) number = static_cast<unsigned>(name.back() - 'x');
  if (dot == std::string_view::npos) std::from_chars(name.data() + stem, name.data() + name.size(), number);
  return number < (dot != std::string_view::npos ? 3 : 32) &&
                 (dot != std::string_view::npos || found->second.read != nullptr)
             ? std::optional(std::pair(&found->second, number))
             : std::nullopt;
}

/// `imm` is the argument in its top byte, and the reader below it.
template <Width Of>
struct ReadUniform {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const uint64_t value =
        std::bit_cast<Reader>(instr->imm << 8 >> 8)(context, static_cast<unsigned>(instr->imm >> 56));
    if constexpr (Of == Width::kPred) context.set_predicate(instr->op[0], static_cast<LaneMask>(value));
    if constexpr (Of == Width::k32) broadcast(context, instr->op[0], static_cast<uint32_t>(value));
    if constexpr (Of == Width::k64) broadcast(context, instr->op[0], value);
    return instr + 1;
  }
};

/// %laneid, then the lane masks in the order of their arguments.
constexpr auto kLaneRows = [] {
  std::array<std::array<uint32_t, kWarpSize>, 6> rows{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const LaneMask own = lane_bit(lane), below = own - 1;
    const std::array<uint32_t, 6> values = {lane, own, below, below | own, ~(below | own), ~below};
    for (size_t i = 0; i < rows.size(); ++i) rows[i][lane] = values[i];
  }
  return rows;
}();

struct ReadLanes {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto& ids = context.worker->grid.thread_ids[context.warp->index];
    const auto& row = instr->imm < ids.size() ? ids[instr->imm] : kLaneRows[instr->imm - ids.size()];
    write_row(context.row<uint32_t>(instr->op[0]), row.data(), context.active);
    return instr + 1;
  }
};

}  // namespace

std::optional<Width> special_register_width(std::string_view name) {
  const auto special = find_special(name);
  return special ? std::optional(special->first->width) : std::nullopt;
}

void emit_special_register(FunctionBuilder& builder, Reg to, std::string_view name) {
  const auto found = find_special(name);
  if (!found) throw Unsupported("an unknown special register");
  const auto [special, argument] = *found;
  if (special->read == nullptr) {
    builder.emit(simd_handler<ReadLanes>(), argument < 3 ? Opcode::kThreadIndex : Opcode::kThreadValue, {to}, {},
                 argument);
    return;
  }
  const Handler handler = special->width == Width::k32   ? simd_handler<ReadUniform<Width::k32>>()
                          : special->width == Width::k64 ? simd_handler<ReadUniform<Width::k64>>()
                                                         : &ReadUniform<Width::kPred>::run<Simd::kSse2>;
  builder.emit(handler, {special->opcode, special->effects}, {to}, {},
               uint64_t{argument} << 56 | std::bit_cast<uint64_t>(special->read));
}

}  // namespace wg::engine
