#include "snapshot/snapshot.h"

#include <cstring>

#include "memory/storage.h"

namespace wg::snapshot {

std::shared_ptr<uint8_t> Buffer::new_bytes() const {
  const uint64_t skew = base % 16;
  std::shared_ptr<uint8_t> room = memory::zeroed_storage(size + skew);
  return {room, room.get() + skew};
}

Snapshot copy_of(const Snapshot& snapshot) {
  Snapshot copy = snapshot;
  for (Buffer& buffer : copy.buffers) {
    if (!buffer.bytes) continue;
    std::shared_ptr<uint8_t> own = buffer.new_bytes();
    std::memcpy(own.get(), buffer.bytes.get(), buffer.size);
    buffer.bytes = std::move(own);
  }
  return copy;
}

}  // namespace wg::snapshot
