#include "gpu/leaks.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <unordered_set>
#include <vector>

#include <gnu/libc-version.h>
#include "device/model/devices.h"
#include "device/model/run.h"
#include "frameworks/owners.h"
#include "gpu/buffer.h"
#include "support/file_descriptor.h"

namespace wg::gpu {
namespace {

struct Words {
  Address start = 0;
  uint64_t count = 0;
  bool is_block = false;  // from malloc
};

bool holds(const dl_phdr_info& object, const void* code) {
  return std::ranges::any_of(std::span(object.dlpi_phdr, object.dlpi_phnum), [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD &&
           reinterpret_cast<Address>(code) - object.dlpi_addr - segment.p_vaddr < segment.p_memsz;
  });
}

struct Segments {
  std::vector<Words> programs;  // the writable ones
  /// All those of warpgrind and the driver, which know every allocation, and of the C library, which lists free blocks.
  std::vector<Words> others;
  std::vector<Words> own, drivers;
};

/// By their addresses. The static objects of a library that is loaded later are destroyed in time.
std::unordered_set<Address>& early_objects() {
  static auto* const objects = new std::unordered_set<Address>;
  return *objects;
}

Segments loaded_segments() {
  Segments segments;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* data) {
        const bool is_own = holds(*object, reinterpret_cast<void*>(&loaded_segments));
        const bool is_drivers = holds(*object, driver_function("cuInit"));
        const bool is_others = is_own || is_drivers || holds(*object, reinterpret_cast<void*>(&gnu_get_libc_version)) ||
                               holds(*object, &_r_debug) || !early_objects().contains(object->dlpi_addr) ||
                               frameworks::owner_of(object->dlpi_name).pools_memory;
        auto& found = *static_cast<Segments*>(data);
        for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD) continue;
          const Words words{object->dlpi_addr + segment.p_vaddr, segment.p_memsz / 8};
          if (is_own) found.own.push_back(words);
          if (is_drivers) found.drivers.push_back(words);
          if (is_others || (segment.p_flags & PF_W) != 0) (is_others ? found.others : found.programs).push_back(words);
        }
        return 0;
      },
      &segments);
  return segments;
}

/// Takes any word that may be the address of a block from malloc for one. The driver's own blocks hold the arguments of
/// old launches, and are known by their pointers to a context or into its code.
class Search {
 public:
  Search(std::map<Address, memory::Allocation*>& candidates, const Mirror& mirror)
      : candidates_(candidates), mirror_(mirror) {}

  /// Removes the candidates that are found. Returns false if it has had to give up.
  bool run() {
    constexpr size_t kMostBlocks = 2'000'000;
    while (!pending_.empty() && !candidates_.empty() && seen_.size() < kMostBlocks) {
      const Words words = pending_.back();
      pending_.pop_back();
      const std::vector<Address> contents = read(words);
      if (words.is_block && std::ranges::any_of(contents, [&](Address word) { return is_context(word); })) continue;
      const bool leads_on = !words.is_block || std::ranges::none_of(contents, [&](Address word) {
        return is_in(segments_.drivers, word);
      });
      for (const Address word : contents) consider(word, leads_on);
    }
    return memory_ && (pending_.empty() || candidates_.empty());
  }

 private:
  std::vector<Address> read(Words words) const {
    std::vector<Address> found(words.count);
    const ssize_t bytes = pread(memory_.get(), found.data(), 8 * words.count, static_cast<off_t>(words.start));
    found.resize(std::max<ssize_t>(bytes, 0) / 8);
    return found;
  }

  void consider(Address word, bool may_follow) {
    constexpr uint64_t kLargestBlock = 16 << 20, kFlagsOfSize = 7;
    if (word < 1 << 16 || word >> 47 != 0) return;
    if (const auto after = candidates_.upper_bound(word); after != candidates_.begin()) {
      if (const auto near = std::prev(after); near->second->contains(word, 1)) return void(candidates_.erase(near));
    }
    const Address block = word - word % 16;  // an array from `new` may start with its length
    if (!may_follow || word % 8 != 0 || is_context(word) || is_in(segments_.others, block) ||
        device::address_space().find(block) != nullptr || !seen_.insert(block).second)
      return;
    const std::vector<Address> start = read({block - 8, 2});
    const uint64_t size = start.size() == 2 ? start[0] & ~kFlagsOfSize : 0;
    // A stale word may lead to an object of warpgrind's, which its virtual table gives away.
    if (size % 16 == 0 && size >= 32 && size <= kLargestBlock && !is_in(segments_.own, start[1]))
      pending_.push_back({block, size / 8 - 1, true});
  }

  bool is_context(Address word) const { return mirror_.contexts.contains(reinterpret_cast<CUcontext>(word)); }

  static bool is_in(const std::vector<Words>& segments, Address at) {
    return std::ranges::any_of(segments, [&](const Words& each) { return at - each.start < 8 * each.count; });
  }

  std::map<Address, memory::Allocation*>& candidates_;
  const Mirror& mirror_;
  const FileDescriptor memory_{open("/proc/self/mem", O_RDONLY | O_CLOEXEC)};
  const Segments segments_ = loaded_segments();
  std::vector<Words> pending_ = segments_.programs;
  std::unordered_set<Address> seen_;
};

}  // namespace

void note_early_objects() {
  dl_iterate_phdr([](dl_phdr_info* object, size_t /*size*/,
                     void* /*data*/) { return early_objects().insert(object->dlpi_addr), 0; },
                  nullptr);
}

void find_leaks_at_exit(HookedCall& hooked, int exit_status) {
  hooked.call.hold_memory();
  std::map<Address, memory::Allocation*> unfreed;
  device::address_space().for_each_live([&](memory::Allocation& allocation) {
    bool& may_leak = device::details_of(allocation).may_leak;
    if (std::exchange(may_leak, false) && !allocation.made.host.framework().pools_memory)
      unfreed[allocation.base] = &allocation;
  });
  // A program that gives up after an error skips its clean-up, and those leaks would bury the cause.
  if (!device::run_options().checks.leak || hooked.mirror.has_failed ||
      (exit_status != 0 && device::has_reported_trouble()))
    return;
  if (!unfreed.empty() && !Search(unfreed, hooked.mirror).run())
    return device::run_sink().note("leaks were not looked for, since the program's memory could not all be searched");
  for (const auto& [base, allocation] : unfreed) device::details_of(*allocation).may_leak = true;
}

}  // namespace wg::gpu
