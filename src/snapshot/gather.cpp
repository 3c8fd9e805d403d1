// Nothing says which words are pointers, so any aligned word that points into an allocation is taken for one.
#include "snapshot/gather.h"

#include <algorithm>
#include <set>
#include <span>

#include "support/unaligned.h"

namespace wg::snapshot {
namespace {

using memory::Address;
using memory::Allocation;

constexpr Address kLowestPointer = Address{1} << 20, kPointerLimit = Address{1} << 47;

Buffer buffer_for(const Allocation& allocation) {
  return {.kind = allocation.kind,
          .base = allocation.base,
          .size = allocation.size,
          .live = allocation.live,
          .made = {allocation.made.call, allocation.made.stack()},
          .freed = {allocation.freed.call, allocation.freed.stack()}};
}

class Gatherer {
 public:
  Gatherer(Snapshot& snapshot, const memory::AddressSpace& memory) : buffers_(snapshot.buffers), memory_(memory) {
    for (const Buffer& variable : buffers_) seen_.insert(variable.base);
    allocations_.resize(buffers_.size());
  }

  /// An argument may point before or past its buffer, and be brought back by an index.
  void scan(std::span<const uint8_t> bytes, bool strays) {
    for (size_t at = 0; at + sizeof(Address) <= bytes.size(); at += sizeof(Address)) {
      const auto word = read_unaligned<Address>(&bytes[at]);
      if (word - kLowestPointer >= kPointerLimit || (latest_ != nullptr && latest_->contains(word, 1))) continue;
      Allocation* allocation = memory_.find(word);
      if (allocation != nullptr && (strays || allocation->contains(word, 0))) add(*allocation);
    }
  }

  void read_all(ReadBuffer read) {
    for (size_t index = 0; index < buffers_.size(); ++index) {
      Buffer& buffer = buffers_[index];
      if (!buffer.live) continue;
      buffer.bytes = buffer.new_bytes();
      read(buffer, allocations_[index]);
      const Address base = buffer.base, end = base + buffer.size;
      const uint64_t skipped = std::min(-base % sizeof(Address), buffer.size);
      scan({buffer.bytes.get() + skipped, buffer.size - skipped}, false);
      // One tensor may run over several mappings.
      for (const Address beside : {base - 1, end}) {
        Allocation* next = memory_.find(beside);
        if (next != nullptr && next->live && next->kind == memory::Kind::kDevice && next->contains(beside, 1))
          add(*next);
      }
    }
  }

 private:
  void add(Allocation& allocation) {
    latest_ = &allocation;
    if (!seen_.insert(allocation.base).second) return;
    buffers_.push_back(buffer_for(allocation));
    allocations_.push_back(&allocation);
  }

  std::vector<Buffer>& buffers_;
  const memory::AddressSpace& memory_;
  std::vector<Allocation*> allocations_;  // for each buffer
  std::set<Address> seen_;
  const Allocation* latest_ = nullptr;
};

}  // namespace

void gather(Snapshot& snapshot, const memory::AddressSpace& memory, ReadBuffer read) {
  Gatherer gatherer(snapshot, memory);
  gatherer.scan(snapshot.parameters, true);
  gatherer.read_all(read);
  std::ranges::sort(snapshot.buffers, {}, &Buffer::base);
}

}  // namespace wg::snapshot
