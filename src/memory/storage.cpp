#include "memory/storage.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>

#include "support/zero_pages.h"

namespace wg::memory {
namespace {

constexpr uint64_t kCacheLine = 64;
constexpr uint64_t kMostFromHeap = 64 << 10;
constexpr uint64_t kHugePage = 2 << 20;
constexpr uint64_t kMostFilled = 16 << 20;

}  // namespace

bool has_own_pages(uint64_t size) { return size > kMostFromHeap; }

std::shared_ptr<uint8_t> zeroed_storage(uint64_t size) {
  if (!has_own_pages(size)) {
    const uint64_t padded = round_up(size + 1, kCacheLine);
    void* bytes = std::aligned_alloc(kCacheLine, padded);
    if (bytes == nullptr) throw std::bad_alloc();
    std::memset(bytes, 0, padded);
    return {static_cast<uint8_t*>(bytes), std::free};
  }
  const uint64_t alignment = size >= kHugePage ? kHugePage : kPageBytes;
  const auto pages = std::make_shared<ZeroPages>(size + alignment - kPageBytes);
  return {pages, reinterpret_cast<uint8_t*>(round_up(reinterpret_cast<Address>(pages->data()), alignment))};
}

std::shared_ptr<uint8_t> unwritten_storage(uint64_t size) {
  std::shared_ptr<uint8_t> bytes = zeroed_storage(size);
  const auto fill = [&](uint64_t first, uint64_t count) {
    expect_full_write(bytes.get() + first, count);
    std::memset(bytes.get() + first, kUnwrittenByte, count);
  };
  if (size <= kMostFilled) {
    fill(0, size);
  } else {
    fill(0, kHugePage);
    fill(size - kHugePage, kHugePage);
  }
  return bytes;
}

std::shared_ptr<uint8_t> shared_storage(Address view, uint64_t size) {
  void* const wanted = reinterpret_cast<void*>(view);
  void* const first = mmap(wanted, size, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
  if (first == MAP_FAILED) return nullptr;
  // With an old size of zero, mremap maps the same pages a second time.
  void* const second = first == wanted ? mremap(first, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
  if (second == MAP_FAILED) {
    munmap(first, size);
    return nullptr;
  }
  return {static_cast<uint8_t*>(second), [size](uint8_t* start) { munmap(start, size); }};
}

void close_view(Address view, uint64_t size) { munmap(reinterpret_cast<void*>(view), size); }

void expect_full_write(uint8_t* start, uint64_t size) {
  const Address first = round_up(reinterpret_cast<Address>(start), kHugePage);
  const Address last = round_down(reinterpret_cast<Address>(start) + size, kHugePage);
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

void zero_lazily(uint8_t* start, uint64_t size) {
  const auto begin = reinterpret_cast<Address>(start);
  const uint64_t head = round_up(begin, kPageBytes) - begin, tail = (begin + size) % kPageBytes;
  const auto drop = [&](int advice) { return madvise(start + head, size - head - tail, advice) == 0; };
  // Pages that other processes share keep their bytes after MADV_DONTNEED, and private ones refuse MADV_REMOVE.
  if (size < head + tail + kPageBytes || !(drop(MADV_REMOVE) || (errno == EINVAL && drop(MADV_DONTNEED)))) {
    std::memset(start, 0, size);
    return;
  }
  std::memset(start, 0, head);
  std::memset(start + size - tail, 0, tail);
}

}  // namespace wg::memory
