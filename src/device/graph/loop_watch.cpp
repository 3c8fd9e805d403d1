#include "device/graph/loop_watch.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <string_view>

#include "device/code/library.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "engine/ir/program.h"
#include "memory/storage.h"

namespace wg::device {
namespace {

constexpr uint64_t kWatchedPage = check::Footprint::kPageBytes;
/// A look reads all the loop's memory twice, so short loops are spared it. Later looks come at each power of two.
constexpr uint64_t kFirstLook = 64;
/// Some seconds of the smallest body. It is noted again at each doubling.
constexpr uint64_t kFirstNote = 1 << 16;

/// Those that gather pages now.
std::vector<LoopWatch*>& gathering_watches() {
  static auto* const watches = new std::vector<LoopWatch*>;
  return *watches;
}

/// Null if it has been freed.
const memory::Allocation* owner_of_page(uint64_t id, Address page) {
  for (const Address at : {page, page + kWatchedPage - 1}) {
    const memory::Allocation* allocation = address_space().find(at);
    if (allocation != nullptr && allocation->id == id && allocation->live) return allocation;
  }
  return nullptr;
}

}  // namespace

class LoopListener final : public Listener {
  void kernel_ran(const check::CommandPtr& command, check::Footprint* footprint, bool /*stalled*/) override {
    for (LoopWatch* watch : gathering_watches()) {
      if (watch->graph_launch_ != command->graph_launch) continue;
      watch->repeats_ &= footprint != nullptr;
      if (footprint == nullptr) continue;
      for (const check::Footprint::Touch& touch : footprint->touches) add(*watch, touch.allocation_id, touch.page);
    }
  }

  void touched(const check::CommandPtr& command, const Touched& what) override {
    for (LoopWatch* watch : gathering_watches()) {
      if (watch->graph_launch_ != command->graph_launch) continue;
      for (const check::MemorySpan& span : what.spans) {
        const Address end = span.first + (span.rows - 1) * span.pitch + span.width;
        for (Address page = memory::round_down(span.first, kWatchedPage); page < end; page += kWatchedPage)
          add(*watch, span.allocation_id, page);
      }
    }
  }

  static void add(LoopWatch& watch, uint64_t id, Address page) {
    const memory::AddressSpace::Hold hold(address_space());
    if (watch.pages_.emplace(id, page).second && owner_of_page(id, page) == nullptr) watch.repeats_ = false;
  }
};

void watch_loops() { subscribe(*new LoopListener); }

LoopWatch::LoopWatch(const Step& loop, uint64_t graph_launch)
    : graph_launch_(graph_launch), repeats_(run_options().checks.stream) {
  loop.for_each([&](const Step& step) {
    const auto* kernel = std::get_if<KernelWork>(&step.work);
    if (kernel != nullptr &&
        kernel->kernel->kernel->program().effects.has(engine::effect::kReadsClock | engine::effect::kUnrepeatable))
      repeats_ = false;
  });
}

LoopWatch::~LoopWatch() { std::erase(gathering_watches(), this); }

bool LoopWatch::is_stuck() {
  const uint64_t ended = iterations_++, since_look = ended - std::bit_floor(ended);
  if (ended >= kFirstNote && since_look == 0) {
    run_sink().note(fmt::format("a WHILE node of graph launch {} has run its body {} times, and has not ended",
                                graph_launch_, ended));
  }
  if (ended < kFirstLook || since_look > 2) return false;
  if (since_look == 0) {
    pages_.clear();
    if (repeats_) gathering_watches().push_back(this);
    return false;
  }
  const size_t pages_before = std::exchange(known_pages_, pages_.size());
  const uint64_t digest_before = std::exchange(digest_, digest());
  if (since_look == 1) return false;
  std::erase(gathering_watches(), this);
  return repeats_ && known_pages_ == pages_before && digest_ == digest_before;
}

bool LoopWatch::reads_host_memory() const {
  const memory::AddressSpace::Hold hold(address_space());
  return std::ranges::any_of(pages_, [](const auto& page) {
    const memory::Allocation* allocation = owner_of_page(page.first, page.second);
    return allocation != nullptr && allocation->host_visible();
  });
}

uint64_t LoopWatch::digest() const {
  const memory::AddressSpace::Hold hold(address_space());
  uint64_t digest = 0;
  for (const auto& [id, page] : pages_) {
    const memory::Allocation* allocation = owner_of_page(id, page);
    if (allocation == nullptr) continue;
    const Address first = std::max(page, allocation->base),
                  end = std::min(page + kWatchedPage, allocation->base + allocation->size);
    const auto* bytes = reinterpret_cast<const char*>(allocation->storage + (first - allocation->base));
    digest = digest * 31 + std::hash<std::string_view>()({bytes, end - first});
  }
  return digest;
}

}  // namespace wg::device
