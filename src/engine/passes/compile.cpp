#include "engine/passes/compile.h"

#include <algorithm>

#include "engine/passes/assemble.h"
#include "engine/passes/block_order.h"
#include "engine/passes/decode.h"
#include "engine/passes/first_guesses.h"
#include "engine/passes/float_pairs.h"
#include "engine/passes/for_debugger.h"
#include "engine/passes/instrumentation.h"
#include "engine/passes/invariants.h"
#include "engine/passes/kernel_layout.h"
#include "engine/passes/loads_in_step.h"
#include "engine/passes/private_stores.h"
#include "engine/passes/provenance.h"
#include "engine/passes/reduced_stores.h"
#include "engine/passes/settled_loads.h"
#include "engine/passes/shared_phases.h"
#include "engine/passes/source_map.h"
#include "engine/passes/spare_loads.h"
#include "engine/passes/uniformity.h"
#include "engine/passes/volatile_loads.h"

namespace wg::engine {
namespace {

void find_line_leaders(Function& function) {
  // The race check knows an earlier load only by its leader, so those that are in step have their own.
  std::vector<uint32_t> leaders(2 * function.source->places.size(), UINT32_MAX);
  for (uint32_t at = function.invariants; at < function.details.size(); ++at) {
    uint32_t& leader = leaders[2 * size_t{function.source->place_of[at]} + (function.details[at].in_step ? 1 : 0)];
    function.details[at].line_leader = leader = std::min(leader, at);
    // It also asks whether a collective has come since that load. With no lines, one leader would stand for them all.
    if (function.details[at].collective()) leaders[leaders.size() - 2] = leaders.back() = UINT32_MAX;
  }
}

/// Under -G every atomic is a call, and must be seen as one from outside.
void mark_atomic_calls(Listing& listing, std::span<const Effects> functions) {
  for (Operation& op : listing.operations) {
    if (op.is(Opcode::kCall) && op.source_count == 0 &&
        functions[std::bit_cast<CallOp>(op.imm).callee].has(effect::kAtomic))
      op.detail.effects |= effect::kAtomic;
  }
}

}  // namespace

std::unique_ptr<Kernel> compile(Symbols& symbols, const ptx::Definition& kernel) {
  KernelLayout layout(symbols.linker(), kernel, &symbols);
  auto program = std::make_unique<Program>();
  program->functions.resize(layout.functions().size());
  program->shared = layout.shared();
  program->names_blocks = layout.names_blocks();
  std::vector<ComparedArguments> compared(layout.functions().size());
  std::vector<Effects> effects(layout.functions().size());

  for (const uint32_t index : layout.callees_first()) {
    const ptx::Definition& definition = *layout.functions()[index].definition;
    const ptx::Body& body = layout.functions()[index].body;
    Function& function = program->functions[index];
    function.index = index;
    function.name = definition.function->name;
    if (!definition.function->kernel) program->by_address[address_of(*definition.function)] = &function;

    FunctionBuilder builder(layout, definition, body);
    Listing& listing = builder.listing();
    decode(builder, function.refusals);
    if (!DebugMap::wanted) bypass_float_pairs(listing);
    instrument({definition, body, function, listing});
    order_blocks(listing);
    settle_tensor_loads(listing);
    const bool debug = definition.unit->debug();
    compared[index] = relax_first_guesses(listing, compared, debug);
    find_private_stores(listing);
    find_unpolled_loads(listing);
    find_reduced_stores(listing);
    if (!debug) {  // -G keeps too much in memory for these to find anything
      find_spare_loads(listing);
      find_uniform(listing);
    }
    find_provenance(listing, *program);
    mark_atomic_calls(listing, effects);
    program->effects |= effects[index] = listing.effects();
    if (DebugMap::wanted) {
      listing.kept = registers_to_keep(*definition.unit, body);
    } else if (index == 0) {
      function.invariants = hoist_invariants(listing);
    }
    const RegisterRows rows = assign_rows(listing);
    assemble(listing, rows, function);

    if (DebugMap::wanted) function.debug_map = map_for_debugger(symbols, layout, index, listing, rows);
    function.local_bytes = builder.frame().bytes();
    function.least_stack_bytes = builder.frame().depot().size;
    function.local_alignment = builder.frame().alignment();
    function.source = map_sources(definition, body, listing);
    find_loads_in_step(function);
    find_shared_phases(function);
    find_line_leaders(function);
  }
  program->debug = kernel.unit->debug();
  KernelInfo info = layout.kernel();
  info.local_bytes = program->functions.front().local_bytes;
  return std::make_unique<Kernel>(std::move(info), std::move(program));
}

}  // namespace wg::engine
