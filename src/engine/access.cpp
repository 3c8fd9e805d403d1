#include "engine/access.h"

#include <algorithm>
#include <cstring>

#include "engine/run/stall_probe.h"

namespace wg::engine {
namespace {

using ptx::Space;

/// A GPU maps memory in pages of this size, so it does not notice an access that strays less far.
constexpr uint64_t kGpuPageBytes = 2 << 20;

Space space_of(uint64_t address) {
  if (local_address::is(address)) return Space::kLocal;
  if (in_window(address, kSharedWindow)) return Space::kShared;
  return in_window(address, kParameterWindow) ? Space::kParam : Space::kGlobal;
}

bool allows(Space declared, Space actual) {
  if (declared == Space::kGeneric || declared == actual) return true;
  // A function's parameters are on the stack, and a kernel's lie inside the global window.
  if (declared == Space::kParam) return actual == Space::kLocal;
  return (declared == Space::kConst && actual == Space::kGlobal) ||
         (declared == Space::kGlobal && actual == Space::kParam);
}

bool is_read_only(const Context& context, const memory::Allocation& allocation) {
  return allocation.kind == memory::Kind::kConstant ||
         ((allocation.writers >> context.worker->grid.spec.gpu->ordinal) & 1) == 0;
}

bool is_readable(const Context& context, const memory::Allocation& allocation) {
  return ((allocation.readers >> context.worker->grid.spec.gpu->ordinal) & 1) != 0;
}

void explain_shared(const Context& context, Fault& fault) {
  const auto address = static_cast<uint32_t>(fault.address);
  const std::vector<Block>& blocks = context.block->cluster->blocks;
  if (const uint32_t rank = shared_address::rank_field(address); rank != 0 && blocks.size() > 1) {
    if (rank > blocks.size()) fault.kind = Fault::Kind::kNoSuchBlock;
    if (rank <= blocks.size() && blocks[rank - 1].live_warps == 0) fault.kind = Fault::Kind::kExitedBlock;
    if (fault.kind == Fault::Kind::kNoSuchBlock) return;
    fault.exit = blocks[rank - 1].exit;
  }
  // A negative offset has borrowed from the tag.
  const std::vector<SharedVariable>& variables = context.worker->grid.shared;
  constexpr uint32_t kHalf = 1U << (shared_address::kTagShift - 1);
  const uint32_t own = blocks.size() > 1 ? shared_address::in_own_block(address) : address;
  const uint32_t tag = (own + kHalf) >> shared_address::kTagShift;
  if (tag > variables.size()) return;
  const auto offset = static_cast<int32_t>(own - (tag << shared_address::kTagShift));
  const auto distance = [&](const SharedVariable& v) {
    return v.name.empty() ? INT64_MAX : std::max(int64_t{v.offset} - offset, offset - int64_t{v.offset + v.size});
  };
  const SharedVariable& variable = tag != 0 ? variables[tag - 1] : *std::ranges::min_element(variables, {}, distance);
  fault.object = {variable.name, variable.size, int64_t{offset} - variable.offset, variable.dynamic};
}

void explain_local(const Context& context, Fault& fault) {
  constexpr uint32_t kHalf = local_address::kStackBytes / 2;
  const uint32_t start = local_address::start(fault.address);
  const bool borrowed = local_address::offset(fault.address) >= start + kHalf;
  const uint32_t size = local_address::size(fault.address + (borrowed ? local_address::kStackBytes : 0));
  const int64_t offset =
      int64_t{local_address::offset(fault.address)} - start - (borrowed ? local_address::kStackBytes : 0);
  const bool inside = offset >= 0 && static_cast<uint64_t>(offset) + fault.bytes <= size;
  if (inside && start + size > context.frame->local_top) fault.kind = Fault::Kind::kDeadFrame;
  fault.object = {"", size, offset};
}

void explain_global(const Context& context, Fault& fault) {
  const memory::Allocation* allocation = context.worker->grid.engine.memory.find(fault.address);
  if (allocation == nullptr) return;
  fault.allocation = allocation;
  fault.object = {allocation->name, allocation->size, static_cast<int64_t>(fault.address - allocation->base)};
  if (allocation->kind == memory::Kind::kConstant) fault.space = Space::kConst;
  if (!allocation->contains(fault.address, 1)) return;
  if (!allocation->live) {
    fault.kind = Fault::Kind::kFreed;
  } else if (!is_readable(context, *allocation)) {
    fault.kind = Fault::Kind::kForbidden;
  } else if (fault.use != Use::kRead && is_read_only(context, *allocation)) {
    fault.kind = Fault::Kind::kReadOnly;
  }
}

Fault explain(const Context& context, const Access& access, uint64_t address, unsigned lane, uint32_t alignment) {
  Where here = where(context, access.instr, access.issuers != 0 ? access.issuers : lane_bit(lane));
  here.site = context.frame->line_site(access.instr);
  Fault fault{.where = here,
              .use = access.op.use,
              .space = space_of(address),
              .address = address,
              .bytes = access.bytes,
              .alignment = alignment};
  if (fault.space == Space::kShared) explain_shared(context, fault);
  if (fault.space == Space::kLocal) explain_local(context, fault);
  if (fault.space == Space::kGlobal) explain_global(context, fault);
  if (fault.space == Space::kParam) {
    fault.object = {"", context.worker->grid.spec.parameters.size(), static_cast<int64_t>(address - kParameterWindow)};
    if (fault.use != Use::kRead) fault.kind = Fault::Kind::kReadOnly;
  }
  const bool near = fault.object && static_cast<uint64_t>(fault.object->offset) < fault.object->size;
  const bool inside = near && fault.object->offset + fault.bytes <= fault.object->size;
  if (near && !allows(access.op.space, space_of(address))) {
    fault.kind = Fault::Kind::kWrongSpace;
  } else if (fault.kind == Fault::Kind::kOutside && inside && address % alignment != 0) {
    fault.kind = Fault::Kind::kMisaligned;
  }
  return fault;
}

/// What a GPU makes of the fault.
Outcome outcome_of(const Fault& fault) {
  if (fault.kind == Fault::Kind::kMisaligned) return Outcome::kMisalignedAddress;
  // An allocation of whole pages, as every mapping is, has no slack, and shares no page that would outlive it.
  if (fault.allocation != nullptr && (fault.allocation->base | fault.allocation->size) % kGpuPageBytes == 0)
    return Outcome::kIllegalAddress;
  if (fault.kind == Fault::Kind::kFreed || fault.kind == Fault::Kind::kDeadFrame) return Outcome::kSuccess;
  if (fault.kind != Fault::Kind::kOutside || !fault.object) return Outcome::kIllegalAddress;
  const int64_t slack = fault.space == Space::kGlobal ? kGpuPageBytes : shared_address::kReservedBytes;
  const bool near =
      fault.object->offset > -slack && fault.object->offset < static_cast<int64_t>(fault.object->size) + slack;
  return near ? Outcome::kSuccess : Outcome::kIllegalAddress;
}

void report_faults(Context& context, const Access& access, const uint64_t* addresses, LaneMask lanes,
                   uint32_t alignment) {
  std::optional<Fault> pending;
  for (const unsigned lane : lanes_of(lanes)) {
    const Fault fault = explain(context, access, addresses[lane], lane, alignment);
    if (pending && pending->kind == fault.kind && pending->allocation == fault.allocation &&
        outcome_of(*pending) == outcome_of(fault)) {
      ++pending->count;
    } else {
      if (pending) context.worker->fault(*pending, outcome_of(*pending));
      pending = fault;
    }
    for (const Row row : access.loaded) context.set_value(row, lane, 0);
  }
  if (pending) context.worker->fault(*pending, outcome_of(*pending));
}

}  // namespace

memory::Allocation* usable_allocation(const Context& context, uint64_t address, Use use) {
  memory::Allocation* allocation = context.worker->grid.engine.memory.find(address);
  const bool usable = allocation != nullptr && allocation->live && allocation->contains(address, 1) &&
                      is_readable(context, *allocation) && (use == Use::kRead || !is_read_only(context, *allocation));
  return usable ? allocation : nullptr;
}

bool locate(const Context& context, uint64_t address, Access& access, Region& region) {
  const Space space = space_of(address);
  if (!allows(access.op.space, space)) return false;
  if (space == Space::kShared) {
    if (!locate_shared(context, static_cast<uint32_t>(address), access, region)) return false;
    region.low += kSharedWindow;
    return true;
  }
  if (space == Space::kGlobal) return locate_global(context, address, access, region);
  access.op.space = space;
  if (space == Space::kParam) {
    const std::vector<uint8_t>& parameters = context.worker->grid.spec.parameters;
    region = {kParameterWindow, static_cast<uint32_t>(parameters.size()), 0};
    access.storage = const_cast<uint8_t*>(parameters.data());
    return access.op.use == Use::kRead;
  }
  const uint32_t start = local_address::start(address);
  region = {address - local_address::offset(address) + start, local_address::size(address), start};
  access.storage = context.warp->stack_base();
  const uint32_t top = context.frame->local_top;
  if (region.size >= local_address::kLargeBytes && start + region.size - top < local_address::kLargeStep)
    region.size = top - start;
  return start + region.size <= top && start <= top;
}

void announce(Context& context, const Access& access) {
  if (context.worker->probe != nullptr) context.worker->probe->before_access(context, access);
  if (context.worker->tracer != nullptr) context.worker->tracer->on_access(context, access);
  context.observer->on_access(context, access);
}

LaneMask access_memory(Context& context, Access& access, const uint64_t* addresses, LaneMask lanes, uint32_t alignment,
                       FunctionRef<void(const Access&)> move) {
  const MemoryOp declared = access.op;
  const uint32_t needed =
      std::min<uint32_t>(access.bytes, access.used == UINT32_MAX ? UINT32_MAX : std::bit_width(access.used));
  LaneMask invalid = 0;
  for (LaneMask left = lanes; left != 0;) {
    Region region;
    LaneMask group = 0;
    access.op = declared;
    if (locate(context, addresses[first_lane(left)], access, region) && region.size >= needed) {
      for (const unsigned lane : lanes_of(left)) {
        const uint64_t offset = addresses[lane] - region.low;
        if (offset <= region.size - needed && (addresses[lane] & (alignment - 1)) == 0) group |= lane_bit(lane);
        access.offsets[lane] = static_cast<uint32_t>(offset) + region.start;
      }
    }
    if (!has_lane(group, first_lane(left))) invalid |= lane_bit(first_lane(left));
    left &= ~group & ~invalid;
    if (group == 0) continue;
    access.lanes = group;
    access.contiguous = lane_count(group) == 1;
    if (context.observer != nullptr) announce(context, access);
    move(access);
  }
  access.op = declared;
  if (invalid != 0) report_faults(context, access, addresses, invalid, alignment);
  return lanes & ~invalid;
}

bool access_memory(Context& context, Access& access, uint64_t address, unsigned lane, uint32_t alignment,
                   FunctionRef<void(const Access&)> move) {
  std::array<uint64_t, kWarpSize> addresses;
  addresses[lane] = address;
  return access_memory(context, access, addresses.data(), lane_bit(lane), alignment, move) != 0;
}

bool read_escaping(Context& context, const Instr* instr, unsigned lane, uint64_t address, std::span<uint8_t> bytes) {
  Access access;
  begin_access(access, instr, MemoryOp(), static_cast<uint32_t>(bytes.size()));
  access.escapes = true;
  std::ranges::fill(bytes, 0);
  return access_memory(context, access, address, lane, 1, [&](const Access& valid) {
    for (uint32_t i = 0; i < bytes.size(); ++i) {
      const uint32_t offset = valid.offsets[lane] + i;
      bytes[i] = valid.storage[valid.op.space == Space::kLocal ? interleaved(offset, lane) : offset];
    }
  });
}

}  // namespace wg::engine
