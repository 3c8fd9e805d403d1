#include "check/stream/fresh_managed.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>

#include "memory/storage.h"

namespace wg::check {
namespace {

constexpr uint64_t kChunkPages = 64, kChunkBytes = kChunkPages * memory::kPageBytes;
constexpr size_t kMostFollowedChunks = 1024;  // their bits take 32 MiB

}  // namespace

FreshManaged::Chunk& FreshManaged::chunk_of(const memory::Allocation& allocation, uint64_t index, Cache& cache) {
  const Key key{allocation.id, index};
  auto& [cached_key, cached] = cache[(allocation.id * 5 + index) % cache.size()];
  if (cached_key == key) return *cached;
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = chunks_.try_emplace(key);
  Chunk& chunk = entry->second;
  const uint64_t bytes = std::min(kChunkBytes, allocation.size - index * kChunkBytes);
  std::array<unsigned char, kChunkPages> resident{};
  if (is_new && followed_ < kMostFollowedChunks &&
      mincore(allocation.storage + index * kChunkBytes, bytes, resident.data()) == 0) {
    for (uint64_t page = 0; page * memory::kPageBytes < bytes; ++page)
      chunk.untouched |= static_cast<uint64_t>((resident[page] & 1) == 0) << page;
    if (chunk.untouched != 0) {
      chunk.written = std::vector<std::atomic<uint64_t>>((bytes + 63) / 64);
      ++followed_;
    }
  }
  cached_key = key;
  return *(cached = &chunk);
}

void FreshManaged::access(const engine::Context& context, const engine::Access& access, const Spans& spans, bool heard,
                          Cache& cache) {
  const memory::Allocation& allocation = *access.allocation;
  const bool writes = access.op.use != engine::Use::kRead;
  bool reads = !heard && access.op.use != engine::Use::kWrite && !access.op.exchanges;
  for (const Span& span : spans) {
    const uint64_t end = std::min(access.origin + span.offset + span.bytes, allocation.size);
    for (uint64_t at = access.origin + span.offset, stop = 0; at < end; at = stop) {
      Chunk& chunk = chunk_of(allocation, at / kChunkBytes, cache);
      stop = std::min(end, memory::round_up(at + 1, memory::kPageBytes));
      if ((chunk.untouched >> (at % kChunkBytes / memory::kPageBytes) & 1) == 0) continue;
      // A read is judged a lane at a time. One that finds some written byte is a struct with its padding.
      stop = std::min({stop, memory::round_up(at + 1, 64), reads ? at + access.bytes : stop});
      const uint64_t bits = ~uint64_t{0} >> (64 - (stop - at)) << (at % 64);
      std::atomic<uint64_t>& written = chunk.written[at % kChunkBytes / 64];
      if (((writes ? written.fetch_or(bits) : written.load()) & bits) != 0 || !reads) continue;
      if (std::any_of(allocation.storage + at, allocation.storage + stop, [](uint8_t byte) { return byte != 0; }))
        continue;
      report(context, access, access.issuers != 0 ? access.issuers : span.lanes, at);
      reads = false;
    }
  }
}

void FreshManaged::report(const engine::Context& context, const engine::Access& access, engine::LaneMask lanes,
                          uint64_t offset) {
  const memory::Allocation& allocation = *access.allocation;
  const engine::Where where = engine::where(context, access.instr, lanes);
  findings_.add({report::Kind::kUninitializedRead, object_key(allocation)}, where, 1, [&] {
    report::Finding finding{
        .kind = report::Kind::kUninitializedRead,
        .message = fmt::format("a kernel reads never-written bytes of {}", memory::describe(allocation)),
        .sites = {findings_.site(name_of(access.op.use), where, fmt::format("byte {} is read", offset))},
        .why = "CUDA does not clear managed memory. It is often zero at first, but not once it is used again.",
        .help = "set it first, on the host or with `cudaMemset`"};
    finding.severity = report::Severity::kWarning;
    memory::add_life_story(finding.sites, allocation);
    return finding;
  });
}

}  // namespace wg::check
