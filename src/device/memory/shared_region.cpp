#include "device/memory/shared_region.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "device/memory/kernel_checks.h"
#include "device/model/devices.h"
#include "device/model/run.h"
#include "memory/storage.h"
#include "report/codec.h"
#include "support/error.h"

namespace wg::device {
namespace {

constexpr uint64_t kRegionMagic = 0x6e6f'6967'6572'6777;  // "wgregion"
constexpr uint64_t kHeaderBytes = 4 * memory::kPageBytes;
constexpr size_t kSeats = 256;

struct Preamble {
  uint64_t magic = kRegionMagic;
  SharedRegion::Label label;
  Piece piece;
};

std::vector<std::weak_ptr<SharedRegion>>& open_regions() {
  static auto* const regions = new std::vector<std::weak_ptr<SharedRegion>>;
  return *regions;
}

bool lies_in(const uint8_t* byte, const uint8_t* start, uint64_t bytes) {
  return start != nullptr && reinterpret_cast<uintptr_t>(byte) - reinterpret_cast<uintptr_t>(start) < bytes;
}

}  // namespace

struct SharedRegion::Header {
  Preamble preamble;
  /// The id of each process that has it open, the negated id of one that has closed it, or 0.
  std::array<std::atomic<int>, kSeats> seats;
  std::atomic<uint64_t> free_bytes;  // of `free`; 0 until the exporter frees it
  std::array<char, kHeaderBytes - 2 * sizeof seats> free;
};

SharedRegion::SharedRegion(int descriptor, uint64_t offset, const Label& label)
    : offset_(offset), mapping_(map_file(descriptor, offset, kHeaderBytes + label.bytes)) {
  static_assert(sizeof(Header) <= kHeaderBytes);
}

SharedRegion::~SharedRegion() {
  if (seat_ == nullptr || *seat_ != getpid()) return;  // a forked child has no seat
  *seat_ = -getpid();
  const bool is_open = std::ranges::any_of(header().seats, [](const std::atomic<int>& seat) { return seat > 0; });
  if (home_ && !is_open) discard_pages(home_->descriptor(), offset_, kHeaderBytes + label().bytes);
}

std::shared_ptr<SharedRegion> SharedRegion::enter(std::shared_ptr<SharedRegion> region) {
  ProcessFile::own();  // where the other users look to see whether this process is waiting
  for (std::atomic<int>& seat : region->header().seats) {
    int last = seat;
    if (last > 0 || !seat.compare_exchange_strong(last, getpid())) continue;
    region->seat_ = &seat;
    std::erase_if(open_regions(), [](const auto& each) { return each.expired(); });
    open_regions().push_back(region);
    return region;
  }
  throw Unsupported(fmt::format("at most {} processes can share one allocation", kSeats));
}

std::shared_ptr<SharedRegion> SharedRegion::create(const Label& label) {
  const bool is_piece = label.kind == Kind::kAllocation;
  // A file takes a piece too, but only for a name.
  const Piece piece = ProcessFile::own().cut(is_piece ? kHeaderBytes + label.bytes : 1);
  FileDescriptor file = is_piece ? FileDescriptor() : new_memory_file("warpgrind-memory");
  if (file) resize_file(file.get(), kHeaderBytes + label.bytes);
  auto region = std::make_shared<SharedRegion>(file ? file.get() : ProcessFile::own().descriptor(),
                                               file ? 0 : piece.offset, label);
  if (is_piece) region->home_ = ProcessFile::holding(piece);
  if (is_piece && !region->home_) throw Unsupported("memory cannot be shared with other processes without /proc");
  region->file_ = std::move(file);
  region->header().preamble = {.label = label, .piece = piece};
  return enter(std::move(region));
}

std::optional<SharedRegion::Label> SharedRegion::label_at(int descriptor, uint64_t offset, Kind kind) {
  Preamble found;
  // Only a file in memory has seals, and any other might not take kindly to a read.
  const bool is_region = fcntl(descriptor, F_GET_SEALS) >= 0 && offset % memory::kPageBytes == 0 &&
                         pread(descriptor, &found, sizeof found, static_cast<off_t>(offset)) == sizeof found &&
                         found.magic == kRegionMagic && found.label.kind == kind;
  return is_region ? std::optional(found.label) : std::nullopt;
}

std::shared_ptr<SharedRegion> SharedRegion::open(const Piece& piece) {
  std::shared_ptr<ProcessFile> home = ProcessFile::holding(piece);
  const auto label = home ? label_at(home->descriptor(), piece.offset, Kind::kAllocation) : std::nullopt;
  if (!label) return nullptr;
  const auto region = enter(std::make_shared<SharedRegion>(home->descriptor(), piece.offset, *label));
  region->home_ = std::move(home);
  // The exporter may have freed it, and discarded the header, before this process took its seat.
  return region->header().preamble.magic == kRegionMagic && !region->freed() ? region : nullptr;
}

std::shared_ptr<SharedRegion> SharedRegion::open(int descriptor, Kind kind) {
  const std::optional<Label> label = label_at(descriptor, 0, kind);
  return label ? enter(std::make_shared<SharedRegion>(descriptor, 0, *label)) : nullptr;
}

std::shared_ptr<SharedRegion> SharedRegion::behind(const memory::Allocation& allocation) {
  for (const auto& each : open_regions()) {
    if (auto region = each.lock(); region && region->holds(allocation.storage)) return region;
  }
  return nullptr;
}

void SharedRegion::leave_all() {
  for (const auto& each : open_regions()) {
    if (const auto region = each.lock(); region && region->seat_ != nullptr)
      *std::exchange(region->seat_, nullptr) = -getpid();
  }
}

SharedRegion::Header& SharedRegion::header() const { return *reinterpret_cast<Header*>(mapping_.get()); }

const SharedRegion::Label& SharedRegion::label() const { return header().preamble.label; }

Piece SharedRegion::piece() const { return header().preamble.piece; }

int SharedRegion::device() const { return std::cmp_less(label().device, all_devices().size()) ? label().device : 0; }

bool SharedRegion::holds(const uint8_t* byte) const {
  return lies_in(byte, storage().get(), label().bytes) || lies_in(byte, replaced_, label().bytes);
}

std::shared_ptr<uint8_t> SharedRegion::storage(uint64_t offset) const {
  return {mapping_, mapping_.get() + kHeaderBytes + offset};
}

int SharedRegion::new_descriptor() const {
  const int copy = fcntl(file_.get(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw Unsupported("the process has too many open files");
  return copy;
}

void SharedRegion::fill_from(const uint8_t* bytes) const {
  static constexpr std::array<uint8_t, memory::kPageBytes> kZeros{};
  uint8_t* const to = storage().get();
  // Programs reserve far more than they touch, and a page of zeros costs nothing if it is left alone.
  for (uint64_t at = 0; at < label().bytes; at += kZeros.size()) {
    const uint64_t count = std::min(label().bytes - at, kZeros.size());
    if (std::memcmp(bytes + at, kZeros.data(), count) != 0) std::memcpy(to + at, bytes + at, count);
  }
}

void SharedRegion::replace_pages(uint8_t* start) {
  map_file_over(start, descriptor(), offset_ + kHeaderBytes, label().bytes);
  replaced_ = start;
  address_space().for_each_live([&](memory::Allocation& each) {
    if (holds(each.storage)) mark_shared(each);
  });
}

std::vector<SharedRegion::User> SharedRegion::other_users() const {
  std::vector<User> users;
  for (const int seat : header().seats) {
    if (seat != 0 && std::abs(seat) != getpid()) users.push_back({std::abs(seat), seat < 0});
  }
  return users;
}

void SharedRegion::mark_freed(const memory::Origin& origin) {
  report::FieldWriter writer;
  for (report::Stack stack = origin.stack();; stack.pop_back()) {
    writer = {};
    writer.put(origin.call);
    writer.put(stack);
    if (writer.text.size() <= header().free.size()) break;
  }
  std::ranges::copy(writer.text, header().free.begin());
  header().free_bytes = writer.text.size();
  ++home_->board().frees;
}

std::optional<memory::Origin> SharedRegion::freed() const {
  const uint64_t bytes = header().free_bytes;
  if (bytes == 0) return std::nullopt;
  memory::Origin origin{.process = home_->process()};
  report::Stack stack;
  report::FieldReader reader({header().free.data(), bytes});
  reader.get(origin.call);
  reader.get(stack);
  origin.host = binary::HostStack::recorded(stack);
  return origin;
}

void mark_shared(memory::Allocation& allocation) {
  allocation.shared = true;
  kernel_checks().defined({&allocation, 0, allocation.size});
  run_sink().skipped(
      "memory was shared between processes, and neither their races with each other nor reads of its unwritten bytes "
      "were looked for");
}

}  // namespace wg::device
