// InitChecker: loads, stores and copies.
#include <fmt/core.h>

#include <algorithm>

#include "check/init/init_checker.h"
#include "check/init/unwritten.h"
#include "engine/simt/addresses.h"
#include "engine/simt/worker.h"

namespace wg::check {
namespace {

using engine::Access;
using engine::kWarpSize;
using engine::LaneMask;
using engine::lanes_of;
using engine::Use;
using ptx::Space;

constexpr uint32_t kStackRowBytes = 4 * kWarpSize;

report::Finding describe_source(const engine::Context& context, const Access& access,
                                const engine::SharedVariable* variable, bool lost) {
  if (access.op.space == Space::kGlobal) return describe_unwritten(*access.allocation, lost);
  report::Finding finding;
  if (access.op.space == Space::kShared) {
    finding.message = fmt::format("never-written shared memory{}",
                                  variable != nullptr ? fmt::format(" in `{}`", variable->name) : "");
  } else {
    finding.message = context.frame->caller != nullptr ? "a local variable or argument that was never set"
                                                       : "a local variable that was never set";
  }
  return finding;
}

}  // namespace

bool InitChecker::on_block_start(engine::Block& block) {
  auto& state = block.attached.get<InitBlock>();
  state.checker = this;
  state.followed = (launch_.checks.init || launch_.checks.race) && launch_.samples(block);
  if (!state.followed) return true;
  const engine::LaunchSpec& spec = findings_.spec();
  const std::vector<engine::SharedVariable>& variables = spec.kernel->program().shared;
  const uint32_t end = variables.back().offset + variables.back().size + spec.dynamic_shared;
  const bool has_shared = end != variables.front().offset;
  if (has_shared) state.shared.reset(end, 0);
  for (const engine::SharedVariable& variable : variables) {
    const uint32_t size = variable.size + (variable.dynamic ? spec.dynamic_shared : 0);
    if (follows_ && size != 0 && variable.offset >= engine::shared_address::kReservedBytes)
      state.shared.undefine(variable.offset, size);
  }
  state.defined_until = follows_ && has_shared ? engine::shared_address::kReservedBytes : UINT32_MAX;
  if (state.is_all_defined()) block.heedless |= self();
  state.tensor_memory.reset();
  state.warps.resize(block.warps.size());
  for (InitBlock::Warp& warp : state.warps) warp.tainted_branches.clear();
  return true;
}

void InitChecker::on_barrier_complete(engine::Block& block, uint32_t barrier) {
  InitBlock& state = state_of(block);
  if (!state.followed) return;
  if (block.barriers[barrier].voters != 0) follow_block_vote(block, barrier);
  constexpr uint32_t kStep = 256;
  const auto size = static_cast<uint32_t>(state.shared.size());
  while (state.defined_until < size &&
         state.shared.is_defined(state.defined_until, std::min(kStep, size - state.defined_until))) {
    state.defined_until += kStep;
  }
  if (state.is_all_defined()) block.heedless |= self();
}

void InitChecker::undefine_stack(FlatShadow& stacks, uint32_t from, uint32_t to, LaneMask lanes) {
  if (from >= to) return;
  const uint32_t first = from / 4 * kStackRowBytes, end = (to + 3) / 4 * kStackRowBytes;
  stacks.grow(end);
  if (lanes == engine::kAllLanes) return stacks.undefine(first, end - first);
  for (uint32_t row = first; row < end; row += kStackRowBytes) {
    for (const unsigned lane : lanes_of(lanes)) stacks.undefine(row + 4 * lane, 4);
  }
}

[[gnu::always_inline]] inline Definedness& InitChecker::definedness_of(memory::Allocation& allocation) {
  auto& [id, shadow] = recent_[allocation.id % recent_.size()];
  if (id != allocation.id) [[unlikely]] {
    shadow = &Definedness::of(allocation);
    id = allocation.id;
  }
  return *shadow;
}

void InitChecker::pause() {
  for (const auto& [shadow, page] : split_pages_) shadow->settle(page);
  split_pages_.clear();
  recent_ = {};
}

void InitChecker::write(const Target& target, unsigned lane, uint32_t offset, uint32_t bytes, Undefined value) {
  target.write(lane, offset, bytes, value);
  if (target.global == nullptr) {
    if (target.owner != nullptr && value.bits != 0) {
      target.owner->defined_until = std::min(target.owner->defined_until, offset);
      target.access.owner->heedless &= ~self();
    }
    return;
  }
  const uint64_t at = target.access.origin + offset;
  if (value.bits == 0 || !target.access.allocation->host_visible()) return;
  auto& [first, end] = exposed_.try_emplace(target.access.allocation->base, at, at).first->second;
  first = std::min(first, at);
  end = std::max(end, at + bytes);
}

void InitChecker::mark_conflict(const Access& access, uint32_t offset, uint32_t bytes, engine::Site earlier,
                                engine::Site later, FunctionRef<report::Finding()> describe) {
  const Origin origin = origins_.conflict(earlier, later, describe);
  InitBlock* owner = access.op.space == Space::kShared ? &state_of(*access.owner) : nullptr;
  const Target target{{access, owner == nullptr ? &definedness_of(*access.allocation) : nullptr,
                       owner != nullptr ? &owner->shared : nullptr},
                      owner};
  for_each_word(offset, bytes, [&](uint32_t at, uint32_t count) { write(target, 0, at, count, {UINT32_MAX, origin}); });
}

Undefined InitChecker::take(const engine::Context& context, const Target& target, unsigned lane, uint32_t offset,
                            uint32_t bytes) {
  const Access& access = target.access;
  const Undefined value = target.read(lane, offset, bytes);
  if (value.bits == 0) return {};
  if ((value.origin & kConflicting) != 0) {
    const engine::Where where =
        engine::where(context, access.instr, access.issuers != 0 ? access.issuers : engine::lane_bit(lane));
    findings_.add({report::Kind::kDataRace, 0, value.origin}, where, 1, [&] {
      report::Finding finding = origins_.origins.describe(value.origin);
      finding.sites.insert(finding.sites.begin() + 2, findings_.site("use", where, "the result is read"));
      return finding;
    });
    return {};
  }
  if (!follows_) return {};
  if (value.origin != 0) return value;
  const engine::SharedVariable* variable =
      target.owner != nullptr ? engine::variable_at(context.worker->grid.shared, offset) : nullptr;
  const uint64_t source = target.global != nullptr ? object_key(*access.allocation)
                          : variable != nullptr    ? variable->offset
                                                   : 0;
  const binary::HostStack launch = findings_.spec().stack;
  const bool lost = target.global != nullptr && is_lost(*access.allocation, offset);
  const auto describe = [&] {
    report::Finding finding = describe_source(context, access, variable, lost);
    if (launch) finding.sites.push_back({"launch", "launched here", launch.frames()});
    return finding;
  };
  const uint64_t key = source ^ uint64_t{launch.id()} << 40 ^ (lost ? kLostKey : 0);
  const Origin origin = origins_.begin(context.frame->line_site(access.instr), key, describe);
  if (!reports_reads_ || target.global == nullptr) return {value.bits, origin};
  report_use(engine::where(context, access.instr, access.issuers != 0 ? access.issuers : engine::lane_bit(lane)),
             origin, "read", "is read", 1);
  return {};
}

void InitChecker::on_access(engine::Context& context, const Access& access) {
  InitBlock* owner = access.op.space == Space::kShared ? &state_of(*access.owner) : nullptr;
  // In a traced warp an undefined guard or operand may be on its way in.
  const bool is_all_defined =
      owner != nullptr ? owner->is_all_defined()
                       : access.op.space == Space::kGlobal && definedness_of(*access.allocation).is_all_defined();
  if (is_all_defined && !traces(*context.warp) && staged_origin_ == 0) return;
  follow_access(context, access, owner);
}

[[gnu::noinline]] void InitChecker::follow_access(engine::Context& context, const Access& access, InitBlock* owner) {
  InitBlock& state = state_of(*context.block);
  if (!state.followed) {
    if (access.op.space == Space::kGlobal && access.op.use != Use::kRead)
      ShadowedAccess{access, &definedness_of(*access.allocation), nullptr}.define(&split_pages_);
    return;
  }
  if (access.op.space == Space::kParam || (access.op.space == Space::kLocal && !follows_)) return;
  InitBlock::Warp& warp = state.warps[context.warp->index];
  Target target{{access, nullptr, owner != nullptr ? &owner->shared : &warp.stacks}, owner};
  if (access.op.space == Space::kGlobal) target.global = &definedness_of(*access.allocation);
  if (access.op.space == Space::kLocal) warp.stacks.grow(context.warp->stacks.size() * sizeof(engine::CacheLine));
  if (access.issuers != 0) return move_staged(context, target);

  LaneMask tainted = 0;
  if (traces(*context.warp) && access.op.use != Use::kRead) {
    tainted = controlled_lanes(context, warp, access.instr);
    for (const engine::Row row : access.stored) tainted |= RegisterShadow::of(*context.frame).tainted(row);
  }
  if ((tainted & access.lanes) != 0) return store(context, target, warp);
  if (access.op.use == Use::kWrite) return target.define(&split_pages_);
  if ((owner == nullptr || !owner->is_all_defined()) && !target.is_defined())
    access.op.use == Use::kRead ? load(context, target) : store(context, target, warp);
}

void InitChecker::load(engine::Context& context, const Target& target) {
  const Access& access = target.access;
  RegisterShadow& shadow = RegisterShadow::of(*context.frame);
  const uint32_t element = access.loaded.empty() ? access.bytes : access.op.element_bytes;
  const uint32_t reach = reach_of(access);
  for (const unsigned lane : lanes_of(access.lanes)) {
    for (uint32_t i = 0; i * element < access.bytes; ++i) {
      const uint32_t start = access.offsets[lane] + i * element;
      RegisterShadow::Value value;
      for_each_word(start, element, [&](uint32_t offset, uint32_t bytes) {
        if (offset - access.offsets[lane] >= reach) return;
        Undefined part = take(context, target, lane, offset, bytes);
        for (uint32_t byte = 0; byte < bytes && access.used != UINT32_MAX; ++byte) {
          if (((access.used >> (offset + byte - access.offsets[lane])) & 1) == 0) part.bits &= ~(0xffU << (8 * byte));
        }
        if (part.bits == 0) return;
        value = {value.bits | uint64_t{part.bits} << (8 * (offset - start) % 64), dominant(value.origin, part.origin)};
      });
      if (value.bits == 0) continue;
      if (access.escapes) {
        const bool prints = !context.frame->function->detail(access.instr).effects.has(engine::effect::kDeviceRuntime);
        report_use(engine::where(context, access.instr, engine::lane_bit(lane)), value.origin, "call",
                   prints ? "is printed" : kPassedToRuntime, 1);
      }
      if (access.loaded.empty()) continue;
      if (access.op.sign_extends && (value.bits >> (8 * element - 1)) != 0) value.bits |= UINT64_MAX << (8 * element);
      shadow.set(access.loaded[i], lane, value);
      trace(context);
    }
  }
}

void InitChecker::store(engine::Context& context, const Target& target, InitBlock::Warp& warp) {
  const Access& access = target.access;
  RegisterShadow& shadow = RegisterShadow::of(*context.frame);
  const engine::Site site = context.frame->line_site(access.instr);
  const uint32_t element = access.op.element_bytes;
  const bool atomic = access.op.use == Use::kAtomic;
  for (const unsigned lane : lanes_of(access.lanes)) {
    const Origin control = control_of(context, warp, access.instr, lane);
    for (uint32_t i = 0; i < access.op.elements && i < access.stored.size(); ++i) {
      if ((access.used >> i * element % 32 & 1) == 0) continue;
      const uint32_t start = access.offsets[lane] + i * element;
      RegisterShadow::Value value =
          control != 0 ? RegisterShadow::Value{UINT64_MAX, control} : shadow.get(access.stored[i], lane);
      if (atomic) {
        RegisterShadow::Value old;
        for_each_word(start, element, [&](uint32_t offset, uint32_t bytes) {
          const bool ignored = access.op.exchanges && access.loaded.empty();
          const Undefined part = ignored ? Undefined() : take(context, target, lane, offset, bytes);
          if (part.bits != 0)
            old = {old.bits | uint64_t{part.bits} << (8 * (offset - start)), dominant(old.origin, part.origin)};
        });
        const RegisterShadow::Value desired =
            shadow.get(access.stored[access.stored.size() - access.op.elements + i], lane);
        const Origin mixed = dominant(dominant(value.bits != 0 ? value.origin : 0, desired.origin), old.origin);
        // Atomics on bytes and halves are a compare-and-swap of the word, which hands the neighbours back as they were.
        const bool swaps = access.stored.size() > access.op.elements && (value.bits & ~old.bits) == 0 &&
                           old.bits != RegisterShadow::all_bits(access.stored[i].width());
        if (swaps) {
          value = {old.bits | desired.bits, mixed};
        } else if (!access.op.exchanges && mixed != 0) {
          value = {UINT64_MAX, origins_.computed(mixed, site)};
        }
        if (!access.loaded.empty()) shadow.set(access.loaded[i], lane, old);
        if (!access.loaded.empty() && old.bits != 0) trace(context);
      }
      if (element < 8) value.bits &= (uint64_t{1} << (8 * element)) - 1;
      if (value.bits != 0 && target.global != nullptr) {
        if (strict_ && (value.origin & kComputed) != 0)
          report_use(engine::where(context, access.instr, engine::lane_bit(lane)), value.origin, "write",
                     "is stored to global memory", 1);
        value.origin = origins_.stored(value.origin, site);
      }
      for_each_word(start, element, [&](uint32_t offset, uint32_t bytes) {
        write(target, lane, offset, bytes, {static_cast<uint32_t>(value.bits >> (8 * (offset - start))), value.origin});
      });
    }
  }
}

void InitChecker::on_staging(uint32_t bytes) {
  staged_bytes_ = bytes;
  staged_origin_ = 0;
}

void InitChecker::on_staged_excess(engine::Context& context, const engine::Instr* instr, uint32_t at, uint32_t bytes) {
  if (!state_of(*context.block).followed) return;
  const Origin origin = origins_.begin(context.frame->line_site(instr), 2, [] {
    return report::Finding{.message = "the bytes past the end of an allocation"};
  });
  if (staged_origin_ == 0) staged_.reset(staged_bytes_, 0);
  staged_origin_ = dominant(staged_origin_, origin);
  for (const uint32_t end = at + bytes; at < end; ++at) staged_.write(at, 1, {UINT8_MAX, origin});
}

void InitChecker::on_tensor_access(engine::Context& context, const engine::TensorAccess& access) {
  InitBlock& owner = state_of(*access.owner);
  if (!follows_ || !owner.followed || access.action == engine::TensorAction::kFree) return;
  if (access.action == engine::TensorAction::kAllocate) {
    for (const engine::TensorArea& area : access.areas) owner.tensor_memory.unwrite(area);
    return;
  }
  const engine::Site site = context.frame->line_site(access.instr);
  const auto unwritten = [&] {
    const binary::HostStack launch = findings_.spec().stack;
    return origins_.begin(site, uint64_t{launch.id()} << 40 | 1, [&] {
      report::Finding finding{.message = "never-written tensor memory"};
      if (launch) finding.sites.push_back({"launch", "launched here", launch.frames()});
      return finding;
    });
  };
  const auto computed = [&](Origin origin) { return origins_.computed(origin, site); };
  if (follow_tensor_access(
          access, owner.tensor_memory,
          {RegisterShadow::of(*context.frame), staged_origin_ != 0 ? &staged_ : nullptr, unwritten, computed}))
    trace(context);
}

void InitChecker::move_staged(const engine::Context& context, const Target& target) {
  const Access& access = target.access;
  const bool reads = access.op.use == Use::kRead, reduces = access.op.use == Use::kAtomic;
  if (access.op.use == Use::kWrite && staged_origin_ == 0) return target.define(&split_pages_);
  if ((reads || (reduces && staged_origin_ == 0)) && target.is_defined()) return;
  const engine::Site site = context.frame->line_site(access.instr);
  for (const unsigned piece : lanes_of(access.lanes)) {
    const uint32_t shift = access.staged_at + piece * access.bytes - access.offsets[piece];
    const uint32_t step = (shift | access.offsets[piece] | access.bytes) % 4 == 0 ? 4 : 1;
    for (uint32_t offset = access.offsets[piece]; offset < access.offsets[piece] + access.bytes; offset += step) {
      const Undefined old = reads || reduces ? take(context, target, piece, offset, step) : Undefined();
      if (reads && old.bits != 0) {
        if (staged_origin_ == 0) staged_.reset(staged_bytes_, 0);
        staged_origin_ = dominant(staged_origin_, old.origin);
        staged_.write(offset + shift, step, old);
      }
      if (reads) continue;
      Undefined value = staged_origin_ != 0 ? staged_.read(offset + shift, step) : Undefined();
      if (reduces && (value.bits | old.bits) != 0)
        value = {UINT32_MAX, origins_.computed(dominant(value.bits != 0 ? value.origin : 0, old.origin), site)};
      if (value.bits != 0 && target.global != nullptr) value.origin = origins_.stored(value.origin, site);
      write(target, piece, offset, step, value);
    }
  }
}

}  // namespace wg::check
