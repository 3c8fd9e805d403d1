#include "check/common/write_log.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <ranges>

namespace wg::check {
namespace {

/// A log that outgrows this, and two entries for each page, loses its older half.
constexpr size_t kLeastEntriesKept = 1024;
/// A loop writes the same bytes again and again, so this many of the latest entries are searched for one to replace.
constexpr size_t kEntriesCompared = 8;

struct LoggedWrite {
  bool holds(uint64_t offset) const {
    const uint64_t within = offset - first;
    if (within >= static_cast<uint64_t>(end - first)) return false;
    if (bits) return ((*bits)[within / 64] >> (within % 64) & 1) != 0;
    return pitch == 0 || within % pitch < width;
  }
  bool is_solid() const { return !bits && pitch == 0; }

  Writer writer;
  int64_t first = 0, end = 0;     // the first page of an allocation may start before it
  uint64_t width = 0, pitch = 0;  // 0 unless it has gaps between rows
  std::unique_ptr<Footprint::PageBits> bits;
};

struct WriteLog final : memory::Attachment {
  std::vector<LoggedWrite> writes;
  std::vector<SkippedStore> skipped;
};

std::mutex& write_log_mutex() {
  static auto* const mutex = new std::mutex;
  return *mutex;
}

WriteLog* find_log(const memory::Allocation& allocation) {
  return static_cast<WriteLog*>(allocation.writes.get());  // NOLINT(*-static-cast-downcast): nothing else is put there
}

WriteLog& make_log(memory::Allocation& allocation) {
  if (!allocation.writes) allocation.writes = std::make_unique<WriteLog>();
  return *find_log(allocation);
}

void append_write(memory::Allocation& allocation, LoggedWrite write) {
  if (allocation.host_visible() || !allocation.live) return;
  std::vector<LoggedWrite>& writes = make_log(allocation).writes;
  if (!writes.empty() && write.is_solid()) {
    const LoggedWrite& last = writes.back();
    const bool continues = write.writer.launch != 0 && last.writer.launch == write.writer.launch &&
                           last.writer.site == write.writer.site && last.is_solid() && last.end == write.first;
    if (continues) write.first = last.first;
    const auto is_covered = [&](const LoggedWrite& old) { return write.first <= old.first && old.end <= write.end; };
    const bool whole = write.first <= 0 && static_cast<uint64_t>(write.end) >= allocation.size;
    const auto compared = static_cast<ptrdiff_t>(std::min(writes.size(), kEntriesCompared));
    writes.erase(whole ? writes.begin() : std::remove_if(writes.end() - compared, writes.end(), is_covered),
                 writes.end());
  }
  if (writes.size() >= 2 * (kLeastEntriesKept + allocation.size / Footprint::kPageBytes))
    writes.erase(writes.begin(), writes.begin() + std::ssize(writes) / 2);
  writes.push_back(std::move(write));
}

}  // namespace

void Writer::add_sites(std::vector<report::Site>& sites, std::string_view what) const {
  if (launch == 0) return sites.push_back({"writer", fmt::format("`{}` last wrote {}", call, what), stack.frames()});
  sites.push_back({"writer", fmt::format("launch {} last wrote {}", launch, what), engine::stack_of(site)});
  if (stack) sites.push_back({"call", fmt::format("launch {} is made here", launch), stack.frames()});
}

void log_write(memory::Allocation& allocation, const Writer& writer, uint64_t offset, uint64_t width, uint64_t rows,
               uint64_t pitch) {
  const std::lock_guard lock(write_log_mutex());
  append_write(allocation,
               {writer, static_cast<int64_t>(offset), static_cast<int64_t>(offset + (rows - 1) * pitch + width), width,
                rows > 1 && pitch > width ? pitch : 0});
}

void log_writes(const memory::AddressSpace& memory, const Footprint& footprint, Writer launch) {
  const std::lock_guard lock(write_log_mutex());
  memory::Allocation* allocation = nullptr;
  for (const Footprint::Touch& touch : footprint.touches) {
    if (touch.use == Footprint::Use::kRead || touch.freed) continue;
    if (allocation == nullptr || allocation->id != touch.allocation_id)
      allocation = memory.find(touch.page + touch.begin);
    if (allocation == nullptr || allocation->id != touch.allocation_id) continue;
    launch.site = touch.site;
    const auto page = static_cast<int64_t>(touch.page - allocation->base);
    if (touch.bits == nullptr) {
      append_write(*allocation, {launch, page + touch.begin, page + touch.end});
    } else {
      append_write(*allocation, {launch, page, page + static_cast<int64_t>(Footprint::kPageBytes), 0, 0,
                                 std::make_unique<Footprint::PageBits>(*touch.bits)});
    }
  }
}

std::optional<Writer> last_writer(const memory::Allocation& allocation, uint64_t offset) {
  const std::lock_guard lock(write_log_mutex());
  const WriteLog* log = find_log(allocation);
  if (log == nullptr) return std::nullopt;
  const auto found = std::find_if(log->writes.rbegin(), log->writes.rend(),
                                  [&](const LoggedWrite& write) { return write.holds(offset); });
  return found != log->writes.rend() ? std::optional(found->writer) : std::nullopt;
}

std::optional<Writer> kernel_since(const memory::Allocation& allocation, const memory::Layout& array, uint64_t launch) {
  const std::lock_guard lock(write_log_mutex());
  const WriteLog* log = find_log(allocation);
  if (log == nullptr) return std::nullopt;
  const auto low = static_cast<int64_t>(array.first - allocation.base), high = low + static_cast<int64_t>(array.span);
  for (const LoggedWrite& write : log->writes) {
    if (write.writer.launch <= launch) continue;
    for (int64_t at = std::max(low, write.first); at < std::min(high, write.end); ++at) {
      if (write.holds(at) && array.end_of_row(allocation.base + at)) return write.writer;
    }
  }
  return std::nullopt;
}

void log_skipped_stores(memory::Allocation& allocation, std::vector<SkippedStore> stores) {
  const std::lock_guard lock(write_log_mutex());
  make_log(allocation).skipped = std::move(stores);
}

void add_skipped_stores(std::vector<report::Site>& sites, const memory::Allocation& allocation) {
  const std::lock_guard lock(write_log_mutex());
  const WriteLog* log = find_log(allocation);
  if (log == nullptr || log->skipped.empty()) return;
  sites.push_back({"skipped", "this store could have written them, but depends on a condition",
                   engine::stack_of(log->skipped.front().store)});
  for (const SkippedStore& each : log->skipped) {
    sites.push_back({"load", "that condition comes from this load", engine::stack_of(each.load)});
    each.writer.add_sites(sites, "the bytes that it loads");
  }
}

}  // namespace wg::check
