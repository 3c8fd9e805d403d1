// Which bits of memory are undefined, and why.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "check/common/host_use.h"
#include "check/init/origins.h"
#include "memory/allocation.h"

namespace wg::check {

/// The shadow of up to four bytes of one word.
struct Undefined {
  uint32_t bits = 0;
  Origin origin = 0;
};

inline bool all_zero(const uint8_t* bytes, size_t count) {
  uint64_t any = 0;
  size_t i = 0;
  for (; i + sizeof any <= count; i += sizeof any) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + i, sizeof word);
    any |= word;
  }
  for (; i < count; ++i) any |= bytes[i];
  return any == 0;
}

/// A shadow bit for each bit and an origin for each word: for shared memory, stacks, the staging buffer, and pages of
/// global memory.
class FlatShadow {
 public:
  /// Every byte becomes `fill`, with no origin.
  void reset(size_t bytes, uint8_t fill);
  void grow(size_t bytes, uint8_t fill = 0xff);
  size_t size() const { return bits_.size(); }
  const uint8_t* bits() const { return bits_.data(); }

  bool is_defined(size_t offset, size_t bytes) const { return all_zero(&bits_[offset], bytes); }
  void define(size_t offset, size_t bytes) { std::memset(&bits_[offset], 0, bytes); }
  /// Whole words become never-written.
  void undefine(size_t offset, size_t bytes);
  Undefined read(size_t offset, size_t bytes) const;
  void write(size_t offset, size_t bytes, Undefined value);

 private:
  std::vector<uint8_t> bits_;
  std::vector<Origin> origins_;  // empty until something has one
};

/// The shadow of an allocation. A page costs nothing while it is wholly defined or wholly unwritten. Workers may use it
/// at the same time; where they write the same word, the program has a race.
///
/// Nothing becomes undefined in memory that is shared with other processes, since their writes cannot be seen.
class Definedness final : public memory::Attachment {
 public:
  static constexpr uint64_t kPageBytes = 4096;

  /// The allocation's shadow, made at the first call. Thread-safe.
  static Definedness& of(memory::Allocation& allocation);

  Definedness(memory::Allocation& allocation, bool defined);
  ~Definedness() override;

  /// It may be false while a page that a running launch has filled is not settled yet.
  bool is_all_defined() const { return doubtful_pages_.load(std::memory_order_relaxed) == 0; }
  bool is_defined(uint64_t offset, uint64_t bytes) const;
  /// Adds the pages that it has to split to `split`, if there is one.
  void define(uint64_t offset, uint64_t bytes, std::vector<std::pair<Definedness*, uint64_t>>* split = nullptr);
  Undefined read(uint64_t offset, uint32_t bytes) const;
  void write(uint64_t offset, uint32_t bytes, Undefined value);
  /// Makes any number of bytes wholly undefined.
  void fill(uint64_t offset, uint64_t bytes, Origin origin);
  /// Whether a whole page is as it was allocated, and undefined.
  bool is_unwritten(uint64_t page) const {
    return !starts_defined_ && pages_[page].load(std::memory_order_acquire) == nullptr;
  }
  /// Makes a page that lies wholly in the allocation unwritten again, if that is cheap. Returns whether it did.
  bool try_unwrite(uint64_t page);
  /// Makes the bytes undefined, with no origin.
  void unwrite(uint64_t offset, uint64_t bytes);
  /// Frees the page's shadow if all of it is defined. Nobody else may be using this object.
  void settle(uint64_t page);

  std::atomic<bool> given_to_kernel = false;      // a launch's parameters have pointed into the allocation
  std::atomic<std::shared_ptr<const Loss>> loss;  // the latest

 private:
  struct Page {
    std::vector<uint8_t> bits;
    std::atomic<Origin*> origins = nullptr;

    /// Null if it has none, and needs none to hold `origin`.
    Origin* origins_for(Origin origin);
    ~Page() { delete[] origins.load(); }
  };

  static Page* defined_page();
  bool is_defined(const Page* page) const { return page == defined_page() || (page == nullptr && starts_defined_); }
  uint64_t bytes_in(uint64_t page) const { return std::min(kPageBytes, size_ - page * kPageBytes); }
  Page& split_page(uint64_t index);
  void count_doubtful(int64_t pages);

  uint64_t size_;
  bool starts_defined_;
  std::atomic<Page*>* pages_;  // null entries are as allocated
  std::atomic<uint64_t> split_pages_ = 0;
  std::atomic<uint64_t> doubtful_pages_ = 0;  // those that are split or unwritten
  std::atomic<uint64_t>& shadowed_;           // the allocation's, in which they count too
  const std::atomic<bool>& shared_;           // the allocation's
};

}  // namespace wg::check
