#include "check/init/element_states.h"

#include <fmt/core.h>

#include "check/common/launch_findings.h"
#include "check/init/definedness.h"
#include "check/init/unwritten.h"

namespace wg::check {
namespace {

constexpr uint64_t kUndefined = uint64_t{1} << 32;  // the origin is below it

uint64_t state_of(const Definedness& shadow, uint64_t offset, uint64_t bytes) {
  if (shadow.is_defined(offset, bytes)) return 0;
  Origin origin = 0;
  bool unwritten = true;
  for (uint64_t at = offset; at < offset + bytes; ++at) {
    const Undefined byte = shadow.read(at, 1);
    unwritten = unwritten && byte.bits == 0xff;
    if (byte.bits != 0) origin = dominant(origin, byte.origin);
  }
  return unwritten || (origin & (kComputed | kConflicting)) != 0 ? kUndefined | origin : 0;
}

/// Calls `visit(first, end, state)` for runs of elements that have one state.
template <class Visit>
void for_each_run(Range elements, uint64_t count, Visit visit) {
  constexpr uint64_t kPage = Definedness::kPageBytes;
  const Definedness& shadow = Definedness::of(*elements.allocation);
  const uint64_t size = count != 0 ? elements.bytes / count : 0;
  for (uint64_t index = 0; index < count;) {
    const uint64_t at = elements.offset + index * size;
    const uint64_t in_page = std::min((kPage - at % kPage) / size, count - index);
    const bool unwritten = shadow.is_unwritten(at / kPage);
    if (in_page != 0 && (unwritten || shadow.is_defined(at, in_page * size))) {
      visit(index, index + in_page, unwritten ? kUndefined : 0);
      index += in_page;
      continue;
    }
    for (const uint64_t end = index + std::max<uint64_t>(in_page, 1); index < end; ++index)
      visit(index, index + 1, state_of(shadow, elements.offset + index * size, size));
  }
}

}  // namespace

void read_element_states(Range elements, std::span<uint64_t> states) {
  for_each_run(elements, states.size(), [&](uint64_t first, uint64_t end, uint64_t state) {
    std::fill(&states[first], states.data() + end, state);
  });
}

void for_each_undefined(Range elements, uint32_t element_bytes, FunctionRef<void(uint64_t, uint64_t, Origin)> visit) {
  for_each_run(elements, elements.bytes / element_bytes, [&](uint64_t first, uint64_t end, uint64_t state) {
    if (state != 0) visit(first * element_bytes, end * element_bytes, static_cast<Origin>(state));
  });
}

void mark_computed(std::span<uint64_t> states, Range elements, const HostCall& call, Origins& origins) {
  memory::Allocation& allocation = *elements.allocation;
  bool lost = false;
  const auto describe_use = [&] {
    report::Finding finding = describe_unwritten(allocation, lost);
    finding.sites.insert(finding.sites.begin(),
                         {"use", fmt::format("`{}` computes with them", call.name), call.stack.frames()});
    return finding;
  };
  Origin unwritten = 0;
  for (uint64_t& state : states) {
    if (state == kUndefined) {
      if (unwritten == 0) {
        lost = is_lost(allocation, elements.offset + (&state - states.data()) * (elements.bytes / states.size()));
        const uint64_t key = object_key(allocation) ^ uint64_t { call.stack.id() } << 20 ^ (lost ? kLostKey : 0);
        unwritten = origins.begin(0, key, describe_use);
      }
      state |= unwritten;
    }
    if (state != 0 && (state & kConflicting) == 0) state |= kComputed;
  }
}

void write_element_states(Range elements, std::span<const uint64_t> states) {
  Definedness& shadow = Definedness::of(*elements.allocation);
  for_each_run(elements, states.size(), [&](uint64_t first, uint64_t end, uint64_t old) {
    const uint64_t size = elements.bytes / states.size();
    for (uint64_t index = first, next = first; index < end; index = next) {
      const uint64_t state = states[index];
      while (next < end && states[next] == state) ++next;
      const uint64_t offset = elements.offset + index * size, bytes = (next - index) * size;
      if (state != old)
        state != 0 ? shadow.fill(offset, bytes, static_cast<Origin>(state)) : shadow.define(offset, bytes);
    }
  });
}

}  // namespace wg::check
