#include "device/registered_sources.h"

#include <functional>
#include <string_view>

#include "device/executor.h"
#include "device/platform.h"

namespace wg::device {
namespace {

constexpr size_t kMostSources = 64;

uint64_t hash_of(const check::MemorySpan& span) {
  uint64_t hash = 0;
  for (uint64_t row = 0; row < span.rows; ++row) {
    const auto* bytes = reinterpret_cast<const char*>(span.first + row * span.pitch);
    hash = hash * 31 + std::hash<std::string_view>()({bytes, span.width});
  }
  return hash;
}

}  // namespace

void RegisteredSources::add(const check::MemorySpan& span, order::Stamp copy) {
  if (sources_.size() < kMostSources) sources_.push_back({span, copy, hash_of(span)});
}

void RegisteredSources::drop(uint64_t allocation_id) {
  std::erase_if(sources_, [&](const Source& source) { return source.span.allocation_id == allocation_id; });
}

void RegisteredSources::kernel_ran(const check::Footprint* footprint) {
  if (footprint == nullptr) sources_.clear();
  if (sources_.empty()) return;
  for (const check::Footprint::Touch& touch : footprint->touches) {
    if (touch.use != check::Use::kRead && !memory::AddressSpace::is_device_address(touch.page))
      drop(touch.allocation_id);
  }
}

void RegisteredSources::verify(const Source& source) {
  // A launch that is half run has not yet said what it writes.
  if (platform_.executor->is_midway() || hash_of(source.span) == source.hash) return;
  auto operation = std::make_shared<check::Operation>();
  operation->kind = check::Operation::Kind::kHostAccess;
  operation->stack = binary::HostStack::capture();
  operation->noticed_late = true;
  platform_.executor->stamp_host_action(*operation);
  check::MemorySpan written = source.span;
  written.use = check::Use::kWrite;
  platform_.stream_check->ran(operation, {written});
  platform_.executor->review();
}

void RegisteredSources::verify(const order::Clock& clock) {
  std::erase_if(sources_, [&](const Source& source) {
    if (clock.covers(source.copy)) verify(source);
    return clock.covers(source.copy);
  });
}

void RegisteredSources::verify_at(memory::Address at) {
  std::erase_if(sources_, [&](const Source& source) {
    if (source.span.first == at) verify(source);
    return source.span.first == at;
  });
}

}  // namespace wg::device
