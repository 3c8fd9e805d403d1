#include "engine/simt/access.h"

#include <algorithm>
#include <cstring>

namespace wg::engine {
namespace {

using ptx::Space;

/// A GPU maps memory in pages of this size, so it does not notice an access that strays less far.
constexpr uint64_t kGpuPageBytes = 2 << 20;

bool is_read_only(const Context& context, const memory::Allocation& allocation) {
  return allocation.kind == memory::Kind::kConstant ||
         ((allocation.writers >> context.worker->grid.spec.gpu->ordinal) & 1) == 0;
}

bool is_readable(const Context& context, const memory::Allocation& allocation) {
  return ((allocation.readers >> context.worker->grid.spec.gpu->ordinal) & 1) != 0;
}

void explain_shared(const Context& context, Fault& fault) {
  // A negative offset has borrowed from the tag and the rank.
  constexpr uint32_t kHalf = 1U << (shared_address::kTagShift - 1);
  const uint32_t address = static_cast<uint32_t>(fault.address) + kHalf;
  const std::vector<Block>& blocks = context.block->cluster->blocks;
  const uint32_t rank = shared_address::rank(address);
  if (rank >= blocks.size()) {
    if (blocks.size() > 1) fault.kind = Fault::Kind::kNoSuchBlock;
    return;
  }
  if (rank != context.block->address_rank && blocks[rank].live_warps == 0) {
    fault.kind = Fault::Kind::kExitedBlock;
    fault.exit = blocks[rank].exit;
  }
  const std::vector<SharedVariable>& variables = context.worker->grid.shared;
  const uint32_t tag = shared_address::tag(address);
  const SharedVariable* tagged = tag != 0 ? context.worker->shared_variable(tag) : nullptr;
  if (tag != 0 && tagged == nullptr) return;
  const auto offset = static_cast<int32_t>(shared_address::offset(address) - kHalf);
  const auto distance = [&](const SharedVariable& v) {
    return v.name.empty() ? INT64_MAX : std::max(int64_t{v.offset} - offset, offset - int64_t{v.offset + v.size});
  };
  const SharedVariable& variable = tagged != nullptr ? *tagged : *std::ranges::min_element(variables, {}, distance);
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
  const memory::Allocation* allocation = context.worker->grid.memory.find(fault.address);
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

void explain_parameter(const Context& context, Fault& fault) {
  const auto offset = static_cast<int64_t>(fault.address - kParameterWindow);
  fault.object = {"", context.worker->grid.spec.parameters.size(), offset};
  if (fault.use != Use::kRead) fault.kind = Fault::Kind::kReadOnly;
}

bool locate_generic_shared(const Context& context, uint64_t address, Access& access, Region& region) {
  if (!locate_shared(context, static_cast<uint32_t>(address), access, region)) return false;
  region.low += kSharedWindow;
  return true;
}

bool locate_parameter(const Context& context, uint64_t /*address*/, Access& access, Region& region) {
  const std::vector<uint8_t>& parameters = context.worker->grid.spec.parameters;
  region = {kParameterWindow, static_cast<uint32_t>(parameters.size()), 0};
  access.op.space = Space::kParam;
  access.storage = const_cast<uint8_t*>(parameters.data());
  return access.op.use == Use::kRead;
}

bool locate_local(const Context& context, uint64_t address, Access& access, Region& region) {
  const uint32_t start = local_address::start(address);
  region = {address - local_address::offset(address) + start, local_address::size(address), start};
  access.op.space = Space::kLocal;
  access.storage = context.warp->stack_base();
  const uint32_t top = context.frame->local_top;
  if (region.size >= local_address::kLargeBytes && start + region.size - top < local_address::kLargeStep)
    region.size = top - start;
  return start + region.size <= top && start <= top;
}

/// The generic addresses of one of ir/spaces.h: those that equal `base` in all but their `low_bits`.
struct AddressWindow {
  Space space;
  uint64_t base;
  unsigned low_bits;
  /// How far an access can stray from its object with a GPU noticing nothing.
  int64_t slack;
  bool (*locate)(const Context&, uint64_t, Access&, Region&);
  /// Says which object an invalid access was meant for, and what is wrong with it.
  void (*explain)(const Context&, Fault&);
};

constexpr auto kWindows = std::to_array<AddressWindow>({
    {Space::kLocal, local_address::make(0, 0), 60, shared_address::kReservedBytes, locate_local, explain_local},
    {Space::kShared, kSharedWindow, 32, shared_address::kReservedBytes, locate_generic_shared, explain_shared},
    {Space::kParam, kParameterWindow, 32, shared_address::kReservedBytes, locate_parameter, explain_parameter},
    {Space::kGlobal, 0, 63, kGpuPageBytes, locate_global, explain_global},  // it takes all the rest
});
static_assert(kWindows.size() == kSpaces.size());

const AddressWindow& address_window_of(uint64_t address) {
#pragma GCC unroll 8
  for (size_t row = 0; row + 1 < kWindows.size(); ++row) {
    if ((address ^ kWindows[row].base) >> kWindows[row].low_bits == 0) return kWindows[row];
  }
  return kWindows.back();
}

bool allows(Space declared, Space actual) {
  return declared == Space::kGeneric || declared == actual || declared == info_of(actual).alias;
}

Fault explain(const Context& context, const Access& access, uint64_t address, unsigned lane, uint32_t alignment) {
  const AddressWindow& window = address_window_of(address);
  Where here = where(context, access.instr, access.issuers != 0 ? access.issuers : lane_bit(lane));
  here.site = context.frame->line_site(access.instr);
  Fault fault{.where = here,
              .use = access.op.use,
              .space = window.space,
              .address = address,
              .bytes = access.bytes,
              .alignment = alignment,
              .frame = context.frame,
              .instr = access.instr};
  window.explain(context, fault);
  const bool near = fault.object && static_cast<uint64_t>(fault.object->offset) < fault.object->size;
  const bool inside = near && fault.object->offset + fault.bytes <= fault.object->size;
  if (near && !allows(access.op.space, window.space)) {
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
  const int64_t slack =
      fault.space == Space::kConst ? shared_address::kReservedBytes : address_window_of(fault.address).slack;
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
  memory::Allocation* allocation = context.worker->grid.memory.find(address);
  const bool usable = allocation != nullptr && allocation->live && allocation->contains(address, 1) &&
                      is_readable(context, *allocation) && (use == Use::kRead || !is_read_only(context, *allocation));
  return usable ? allocation : nullptr;
}

bool locate(const Context& context, uint64_t address, Access& access, Region& region) {
  const AddressWindow& window = address_window_of(address);
  return allows(access.op.space, window.space) && window.locate(context, address, access, region);
}

void announce(Context& context, const Access& access) {
  if (context.watchers == 0) return;
  ObserverSet audience = context.watchers & context.observers->listeners(access_to(access.op.space));
  if (access.issuers == 0 && !access.op.rounds) {
    if (access.op.space == Space::kGlobal) audience = audience_of_global(context, *access.allocation);
    if (access.op.space == Space::kShared && access.owner == context.block) audience = audience_of_shared(context);
  }
  for (Observer& observer : context.observers->among(audience)) observer.on_access(context, access);
  if (access.op.strong() && access.op.use != Use::kRead) [[unlikely]] {
    for (Observer& observer : observers_of(context, Event::kStrongWrite)) observer.on_strong_write(context, access);
  }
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
    announce(context, access);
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

void report_overhang(Context& context, const Access& access, uint64_t address) {
  Fault fault = explain(context, access, address, 0, 1);
  fault.kind = Fault::Kind::kOverhang;
  context.worker->fault(fault, Outcome::kSuccess);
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
