#include "debugger/live/memory.h"

#include <fmt/core.h>

#include "engine/simt/addresses.h"
#include "engine/simt/worker.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::debugger {

using engine::first_lane;
using engine::in_window;
using engine::lanes_of;

namespace {

bool fits(uint64_t offset, uint64_t size, uint64_t whole) { return offset <= whole && size <= whole - offset; }

[[noreturn]] void outside(int64_t offset, const std::string& name, uint64_t size) {
  throw InputError(fmt::format("byte {} is outside {}, which has {}", offset, name, counted(size, "byte")));
}

}  // namespace

Touch::Touch(const engine::Access& access)
    : shared_(access.op.space == ptx::Space::kShared),
      bytes_(access.bytes),
      lanes_(access.lanes),
      issuers_(access.issuers),
      object_(shared_ ? access.owner->index : access.allocation->id),
      first_(shared_ ? 0 : access.origin) {
  const unsigned first = first_lane(lanes_);
  bool follow = true;
  for (const unsigned lane : lanes_of(access.contiguous ? 0 : lanes_))
    follow = follow && access.offsets[lane] == access.offsets[first] + (lane - first) * bytes_;
  if (follow) {
    first_ += access.offsets[first];
  } else {
    offsets_.assign(access.offsets.begin(), access.offsets.end());
  }
}

uint64_t Touch::offset_of(unsigned lane) const {
  return first_ + (offsets_.empty() ? uint64_t{lane - first_lane(lanes_)} * bytes_ : offsets_[lane]);
}

LaneMask Touch::lanes_at(const Extent& extent) const {
  if (extent.shared != shared_ || extent.object != object_) return 0;
  LaneMask found = 0;
  for (const unsigned lane : lanes_of(lanes_)) {
    if (offset_of(lane) < extent.offset + extent.size && extent.offset < offset_of(lane) + bytes_)
      found |= engine::lane_bit(lane);
  }
  return found != 0 && issuers_ != 0 ? issuers_ : found;
}

Extent Touch::extent_of(unsigned lane) const {
  return {shared_, object_, offset_of(engine::has_lane(lanes_, lane) ? lane : first_lane(lanes_)), bytes_};
}

check::ShadowedByte Region::byte(uint64_t index) const {
  check::ShadowedByte at = first;
  at.offset = first.warp != nullptr ? engine::interleaved(first.offset + index, lane) : first.offset + index;
  return at;
}

Bytes Region::read() const {
  constexpr uint64_t kMostBytes = 1 << 20;
  if (size > kMostBytes) throw InputError("the value is too large to take whole");
  const bool shadowed = first.allocation != nullptr || first.block != nullptr || first.warp != nullptr;
  Bytes bytes = Bytes::of(0, size);
  for (uint64_t index = 0; index < size; ++index) {
    bytes.data[index] = storage[byte(index).offset];
    if (shadowed) bytes.undefined[index] = check::undefined_bits(byte(index));
  }
  return bytes;
}

void Region::write(const Bytes& bytes) const {
  if (first.allocation == nullptr && first.block == nullptr && first.warp == nullptr)
    throw InputError("a kernel's parameter cannot be changed, since the threads have copied it already");
  for (uint64_t index = 0; index < size; ++index) {
    storage[byte(index).offset] = bytes.data[index];
    check::define(byte(index));
  }
}

std::optional<Extent> Region::extent() const {
  if (first.block != nullptr) return Extent{true, first.block->index, first.offset, size};
  if (first.allocation != nullptr) return Extent{false, first.allocation->id, first.offset, size};
  return std::nullopt;
}

Region Memory::locate(uint64_t address, uint64_t size) const {
  const bool shared = in_window(address, engine::kSharedWindow), local = engine::local_address::is(address);
  if (!shared && !local && !in_window(address, engine::kParameterWindow)) return locate_global(address, size);
  if (thread_ == nullptr) throw InputError("that memory belongs to a thread, and none is selected");
  if (shared) return locate_shared(static_cast<uint32_t>(address), size);
  if (local) return locate_local(address, size);
  const std::vector<uint8_t>& parameters = grid_->spec.parameters;
  const uint64_t offset = address - engine::kParameterWindow;
  if (!fits(offset, size, parameters.size())) outside(offset, "the kernel's parameters", parameters.size());
  return {{.offset = offset}, const_cast<uint8_t*>(parameters.data()), 0, size};
}

Region Memory::locate_shared(uint32_t address, uint64_t size) const {
  using namespace engine::shared_address;
  engine::Block* block = thread_->warp->block;
  if (rank(address) >= block->cluster->blocks.size()) throw InputError("that is outside shared memory");
  if (rank(address) != block->address_rank) block = &block->cluster->blocks[rank(address)];
  const engine::SharedVariable* variable =
      tag(address) == 0 ? variable_at(grid_->shared, offset(address))
                        : grid_->workers.front()->shared_variable(tag(address));  // the debugger has one worker
  if (variable == nullptr) throw InputError("that is outside shared memory");
  const int64_t within = int64_t{offset(address)} - variable->offset;
  if (!fits(within, size, variable->size)) outside(within, '`' + variable->name + '`', variable->size);
  return {{.block = block, .offset = offset(address)}, block->shared_base(), 0, size};
}

Region Memory::locate_local(uint64_t address, uint64_t size) const {
  namespace local = engine::local_address;
  const int64_t within = int64_t{local::offset(address)} - local::start(address);
  if (!fits(within, size, local::size(address))) outside(within, "a local variable", local::size(address));
  if (!fits(local::offset(address), size, thread_->frame->local_top))
    throw InputError("that is on the stack of a function that has returned");
  return {{.warp = thread_->warp, .offset = local::offset(address)}, thread_->warp->stack_base(), thread_->lane, size};
}

Region Memory::locate_global(uint64_t address, uint64_t size) const {
  memory::Allocation* allocation = space_.find(address);
  if (allocation == nullptr) throw InputError(fmt::format("there is no device memory at {:#x}", address));
  if (!allocation->contains(address, size)) {
    outside(address - allocation->base, allocation->name.empty() ? "the allocation" : '`' + allocation->name + '`',
            allocation->size);
  }
  if (!allocation->live) throw InputError(fmt::format("the memory at {:#x} has been freed", address));
  return {{.allocation = allocation, .offset = address - allocation->base}, allocation->storage, 0, size};
}

std::string Memory::describe(uint64_t address) const {
  const auto named = [](const std::string& name, uint64_t offset) {
    return name.empty() || offset == 0 ? name : fmt::format("{}+{}", name, offset);
  };
  if (grid_ != nullptr && in_window(address, engine::kSharedWindow)) {
    const uint32_t offset = engine::shared_address::offset(address);
    const engine::SharedVariable* variable = variable_at(grid_->shared, offset);
    return variable != nullptr ? named(variable->name, offset - variable->offset) : "";
  }
  const memory::Allocation* allocation = space_.find(address);
  if (allocation == nullptr || !allocation->contains(address, 1)) return "";
  return allocation->live ? named(allocation->name, address - allocation->base) : "freed";
}

}  // namespace wg::debugger
