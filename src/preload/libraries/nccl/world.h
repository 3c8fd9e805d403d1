// The memory that the ranks of one unique id share, with all the communicators that are split from theirs.
//
// It is a file with no name, which the id's maker holds open and the others open through /proc. So nothing is left
// behind, whoever is killed, and no other user can read it. The file only grows: each part is reserved at its end.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "device/memory/memory_file.h"

namespace wg::preload::libraries::nccl {

/// ncclUniqueId
using UniqueId = std::array<uint64_t, 16>;

/// Some bytes of the file.
struct Extent {
  uint64_t offset = 0, bytes = 0;

  bool operator==(const Extent&) const = default;
};

class Mapping {
 public:
  Mapping() = default;
  Mapping(int file, Extent extent);

  uint8_t* bytes() const { return bytes_.get(); }
  Extent extent() const { return extent_; }

 private:
  std::shared_ptr<uint8_t> bytes_;
  Extent extent_;
};

/// An open file of another process of this user, or of this one.
struct RemoteFile {
  int32_t process = 0, number = 0;

  FileDescriptor open(std::string_view name) const { return device::open_memory_file(process, number, name); }
  auto operator<=>(const RemoteFile&) const = default;
};

/// A process has one for each file, since closing any descriptor of a file gives up its claims there. Thread-safe.
class World {
 public:
  /// The maker keeps the world until `open` has been called for it.
  static UniqueId make();
  /// Throws device::Error if the id is none of ours, or its maker has gone. It needs the device lock.
  static std::shared_ptr<World> open(const UniqueId& id);

  explicit World(FileDescriptor file);

  /// Its bytes are zero.
  Extent reserve(uint64_t bytes);
  void discard(Extent extent) const { device::discard_pages(file_.get(), extent.offset, extent.bytes); }
  Mapping map(Extent extent) const { return {file_.get(), extent}; }
  Extent store(std::string_view text);
  std::string load(Extent extent) const;

  /// The first to ask for a key reserves the extent, and the others get the same until one of them forgets the key.
  Extent meet_at(uint64_t key, uint64_t bytes);
  void forget(uint64_t key);

  /// A claim lasts for as long as its process.
  void claim(uint64_t offset) const;
  bool is_claimed_by_another(uint64_t offset) const;

 private:
  struct Head;

  Head& head() const { return *reinterpret_cast<Head*>(head_.bytes()); }

  FileDescriptor file_;
  Mapping head_;
};

}  // namespace wg::preload::libraries::nccl
