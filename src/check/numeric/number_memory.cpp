// NumberChecker: loads, stores and copies.
#include <algorithm>

#include "check/numeric/number_checker.h"
#include "engine/simt/worker.h"
#include "support/function_name.h"
#include "support/unaligned.h"

namespace wg::check {
namespace {

using engine::Access;
using engine::Context;
using engine::LaneMask;
using engine::lanes_of;
using ptx::Space;

/// Narrower integers often stand for 16-bit floats, or for bytes of anything.
constexpr auto kWordPointers = std::to_array<std::string_view>(
    {"int*", "unsigned int*", "long*", "unsigned long*", "long long*", "unsigned long long*"});

bool has_shadow(const ShadowedAccess& target) { return target.global != nullptr || target.flat != nullptr; }

}  // namespace

ShadowedAccess NumberChecker::marks_of(const Context& context, const Access& access, bool make) {
  if (access.op.space == Space::kGlobal)
    return {access, make ? &make_marks(*access.allocation) : find_marks(*access.allocation), nullptr};
  const bool shared = access.op.space == Space::kShared;
  NumberBlock& state = state_of(shared ? *access.owner : *context.block);
  if (!shared && make) state.stacks.resize(context.block->warps.size());
  if (access.op.space == Space::kParam || (!shared && state.stacks.empty())) return {access, nullptr, nullptr};
  FlatShadow& flat = shared ? state.shared : state.stacks[context.warp->index];
  if (flat.size() == 0 && !make) return {access, nullptr, nullptr};
  if (shared) access.owner->heedless &= ~state.checker->self();
  flat.grow((shared ? access.owner->shared.size() : context.warp->stacks.size()) * sizeof(engine::CacheLine), 0);
  return {access, nullptr, &flat};
}

void NumberChecker::on_access(Context& context, const Access& access) {
  const bool has_marks =
      access.op.space == Space::kGlobal ? find_marks(*access.allocation) != nullptr : has_flat_marks_;
  if (has_marks || traces(*context.warp) || has_staged_ || access.op.rounds) [[unlikely]]
    follow_access(context, access);
}

[[gnu::noinline]] void NumberChecker::follow_access(Context& context, const Access& access) {
  const bool followed = state_of(*context.block).followed, traced = traces(*context.warp);
  if (followed && access.issuers != 0) return move_staged(context, access);
  const ShadowedAccess target = marks_of(context, access, false);
  if (access.op.use == engine::Use::kWrite && has_shadow(target)) target.define();
  if (!followed) return;
  if (const LaneMask lanes = address_.lanes & access.lanes; traced && address_.instr == access.instr && lanes != 0)
    report(context, *access.instr, engine::first_lane(lanes), address_.origin, "is used in an address");
  if (access.op.rounds) watch_atomic(context, access, false);

  LaneMask storing = 0;
  for (const engine::Row row : traced ? access.stored : std::span<const engine::Row>())
    storing |= NumberShadow::of(*context.frame).tainted(row) & access.lanes;
  if (storing != 0) store(context, access, storing);
  if (access.op.use == engine::Use::kAtomic && traced) {
    for (const engine::Row row : access.loaded) NumberShadow::of(*context.frame).clear(row, access.lanes);
  }
  if (access.op.use == engine::Use::kRead && has_shadow(target) && !target.is_defined() &&
      may_follow(context, *access.instr))
    load(context, target);
}

void NumberChecker::on_strong_read(Context& context, const Access& access) {
  if (access.op.rounds && state_of(*context.block).followed) watch_atomic(context, access, true);
}

void NumberChecker::load(Context& context, const ShadowedAccess& target) {
  const Access& access = target.access;
  const uint32_t element = access.loaded.empty() ? access.bytes : access.op.element_bytes, reach = reach_of(access);
  for (const unsigned lane : lanes_of(access.lanes)) {
    for (uint32_t i = 0; i * element < reach; ++i) {
      const uint32_t start = access.offsets[lane] + i * element;
      Mark mark{.unknown = 1};  // memory does not keep how far a value has wrapped
      for_each_word(start, std::min(element, reach - i * element), [&](uint32_t offset, uint32_t bytes) {
        const Undefined part = target.read(lane, offset, bytes);
        mark.bits |= uint64_t{part.bits} << (8 * (offset - start) % 64);
        if (part.bits != 0) mark.origin = part.origin;
      });
      if (mark.bits == 0) continue;
      if (access.escapes) report(context, *access.instr, lane, mark.origin, "is printed");
      if (access.loaded.empty()) continue;
      NumberShadow::of(*context.frame).set(access.loaded[i], lane, mark);
      trace(context);
    }
  }
}

void NumberChecker::store(const Context& context, const Access& access, LaneMask lanes) {
  const ShadowedAccess target = marks_of(context, access, true);
  const NumberShadow& shadow = NumberShadow::of(*context.frame);
  const uint32_t element = access.op.element_bytes;
  const std::string_view type = target.global != nullptr ? pointer_type_of(*access.allocation) : "";
  const bool holds_integers = std::ranges::count(kWordPointers, type) != 0;
  // A compare-and-swap stores its last operands. A maximum or a minimum of bits may not take the value at all.
  const size_t count = std::min<size_t>(access.op.elements, access.stored.size());
  const bool is_stored =
      access.op.use == engine::Use::kWrite || access.op.exchanges || access.op.rounds || access.stored.size() > count;
  for (const unsigned lane : lanes_of(lanes)) {
    for (uint32_t i = 0; i < count; ++i) {
      Mark mark = shadow.get(access.stored.last(count)[i], lane);
      const bool is_bare = (mark.origin & (kWrapped | kSpoiled)) == kWrapped;
      if (mark.bits == 0 || (!is_stored && (mark.origin & kSpoiled) == 0) || (is_bare && element != 4)) continue;
      excuse_if_hash(mark.origin);
      if (target.global != nullptr && (mark.origin & kHashLike) != 0) continue;
      // The program may want the bits, and not the number.
      if (holds_integers && ((mark.origin & kWrapped) == 0 || type.starts_with("unsigned "))) continue;
      if (is_bare && type == "int*") mark.origin |= kSpoiled;
      const uint32_t start = access.offsets[lane] + i * element;
      for_each_word(start, element, [&](uint32_t offset, uint32_t bytes) {
        const uint32_t bits =
            static_cast<uint32_t>(mark.bits >> (8 * (offset - start))) & (UINT32_MAX >> (32 - 8 * bytes));
        if (bits != 0) put(context, target, lane, offset, bytes, {bits, mark.origin});
      });
    }
  }
}

void NumberChecker::put(const Context& context, const ShadowedAccess& target, unsigned lane, uint32_t offset,
                        uint32_t bytes, Undefined mark) {
  if (target.global == nullptr) {
    has_flat_marks_ = true;
    return target.write(lane, offset, bytes, mark);
  }
  const engine::Site site = context.frame->line_site(target.access.instr);
  if (latest_store_.origin != mark.origin || latest_store_.site != site)
    latest_store_ = {mark.origin, births_.stored(mark.origin, site), site};
  target.write(lane, offset, bytes, {mark.bits, latest_store_.stored});
  if (!target.access.allocation->host_visible()) return;
  const uint64_t at = target.access.origin + offset;
  auto& [first, end] = exposed_.try_emplace(target.access.allocation->base, at, at).first->second;
  first = std::min(first, at);
  end = std::max(end, at + bytes);
}

std::string_view NumberChecker::pointer_type_of(const memory::Allocation& allocation) {
  if (!pointer_types_) {
    pointer_types_.emplace();
    const engine::LaunchSpec& spec = launch_.spec();
    const engine::KernelInfo& kernel = spec.kernel->info();
    const std::vector<std::string_view> types = parameter_types(kernel.plain_name);
    for (size_t i = 0; i < types.size() && types.size() == kernel.parameters.size(); ++i) {
      if (!types[i].ends_with('*')) continue;
      const auto pointer = read_unaligned<memory::Address>(&spec.parameters[kernel.parameters[i].offset]);
      const auto [entry, added] = pointer_types_->try_emplace(launch_.process.memory.find(pointer), types[i]);
      if (entry->second != types[i]) entry->second = {};
    }
  }
  const auto found = pointer_types_->find(&allocation);
  return found != pointer_types_->end() ? found->second : std::string_view();
}

void NumberChecker::on_staging(uint32_t bytes) {
  staged_bytes_ = bytes;
  has_staged_ = false;
}

void NumberChecker::on_tensor_access(Context& context, const engine::TensorAccess& access) {
  NumberBlock& owner = state_of(*access.owner);
  if (!owner.followed) return;
  const bool loads = access.action == engine::TensorAction::kLoad;
  if (loads && (!owner.tensor_memory.has_marks_for(access) || !may_follow(context, *access.instr))) return;
  const auto same = [](Origin origin) { return origin; };
  const auto none = [] { return Origin{0}; };
  if (follow_tensor_access(access, owner.tensor_memory,
                           {NumberShadow::of(*context.frame), has_staged_ ? &staged_ : nullptr, none, same}))
    trace(context);
}

void NumberChecker::move_staged(const Context& context, const Access& access) {
  const bool reads = access.op.use == engine::Use::kRead;
  const ShadowedAccess target = marks_of(context, access, !reads && has_staged_);
  if (!has_shadow(target)) return;
  if (access.op.use == engine::Use::kWrite) target.define();
  if (reads ? target.is_defined() : !has_staged_) return;
  if (!std::exchange(has_staged_, true)) staged_.reset(staged_bytes_, 0);
  for (const unsigned piece : lanes_of(access.lanes)) {
    const uint32_t shift = access.staged_at + piece * access.bytes - access.offsets[piece];
    const uint32_t step = (shift | access.offsets[piece] | access.bytes) % 4 == 0 ? 4 : 1;
    for (uint32_t offset = access.offsets[piece]; offset < access.offsets[piece] + access.bytes; offset += step) {
      const Undefined mark = reads ? target.read(piece, offset, step) : staged_.read(offset + shift, step);
      if (mark.bits != 0)
        reads ? staged_.write(offset + shift, step, mark) : put(context, target, piece, offset, step, mark);
    }
  }
}

}  // namespace wg::check
