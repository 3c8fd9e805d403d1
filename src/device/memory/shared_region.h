// Device memory that several processes have mapped.
//
// A region is a header and then the bytes. It is a piece of its exporter's file (process_file.h), or a file of its own
// if the program passes it on as a file descriptor. The header says who has the region open, and where it was freed.
// No check's records are shared, so each process takes all of the bytes for defined, and sees only its own accesses.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "device/memory/process_file.h"
#include "memory/allocation.h"
#include "support/file_descriptor.h"

namespace wg::device {

/// This process's use of a region. Every method needs the device lock, but the destructor does not.
class SharedRegion {
 public:
  enum class Kind : uint8_t { kAllocation = 1, kPhysical, kPool };

  /// What the exporter says of it.
  struct Label {
    Kind kind = Kind::kAllocation;
    int device = 0;
    uint64_t bytes = 0;
    std::array<uint8_t, 32> properties{};  // of physical memory
  };

  /// Another process that has opened it.
  struct User {
    int process = 0;
    bool has_closed = false;
  };

  /// A zeroed one. An allocation's is a piece, and the others are files.
  static std::shared_ptr<SharedRegion> create(const Label& label);
  /// Null if the piece is no allocation's region, or its exporter has freed it or ended.
  static std::shared_ptr<SharedRegion> open(const Piece& piece);
  /// Null unless the descriptor is that of a region of this kind.
  static std::shared_ptr<SharedRegion> open(int descriptor, Kind kind);
  /// The one that a shared allocation's bytes are in, or null.
  static std::shared_ptr<SharedRegion> behind(const memory::Allocation& allocation);
  /// Tells the other users of every region that this process is exiting in good order.
  static void leave_all();

  SharedRegion(int descriptor, uint64_t offset, const Label& label);
  SharedRegion(const SharedRegion&) = delete;
  SharedRegion& operator=(const SharedRegion&) = delete;
  ~SharedRegion();

  const Label& label() const;
  /// The exporter's device, or the first if this process has fewer.
  int device() const;
  /// Equal in all processes, and for no other region.
  Piece piece() const;
  /// The file that it is a piece of, or null.
  const std::shared_ptr<ProcessFile>& home() const { return home_; }
  /// The bytes from `offset` on. The result keeps them mapped, but does not keep the region open.
  std::shared_ptr<uint8_t> storage(uint64_t offset = 0) const;
  /// A new descriptor of its file, for the program. Only the exporter has one to give.
  int new_descriptor() const;

  /// Copies the exporter's bytes in. Nothing may be writing to them.
  void fill_from(const uint8_t* bytes) const;
  /// Maps the region in place of the pages that it was filled from, and marks every allocation in them as shared.
  void replace_pages(uint8_t* start);

  std::vector<User> other_users() const;
  void mark_freed(const memory::Origin& origin);
  /// Where the exporter has freed it, if it has.
  std::optional<memory::Origin> freed() const;

 private:
  struct Header;

  static std::optional<Label> label_at(int descriptor, uint64_t offset, Kind kind);
  static std::shared_ptr<SharedRegion> enter(std::shared_ptr<SharedRegion> region);
  Header& header() const;
  int descriptor() const { return home_ ? home_->descriptor() : file_.get(); }
  bool holds(const uint8_t* byte) const;

  std::shared_ptr<ProcessFile> home_;
  FileDescriptor file_;
  uint64_t offset_;
  std::shared_ptr<uint8_t> mapping_;
  const uint8_t* replaced_ = nullptr;
  std::atomic<int>* seat_ = nullptr;
};

/// From now on, other processes can change its bytes.
void mark_shared(memory::Allocation& allocation);

}  // namespace wg::device
