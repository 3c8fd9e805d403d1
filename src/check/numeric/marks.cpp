#include "check/numeric/marks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "check/init/escapes.h"
#include "check/numeric/floats.h"

namespace wg::check {
namespace {

constexpr size_t kMostOriginsOfARange = 4;

/// The first offset at which each origin stands.
using FirstMarks = std::map<Origin, uint64_t>;

/// Calls `visit(offset, origin)` for the marked elements, which are at most a word each.
template <class Visit>
void for_each_mark(Range range, uint32_t step, Visit visit) {
  const Definedness* marks = find_marks(*range.allocation);
  if (marks == nullptr) return;
  for (uint64_t at = range.offset, end = at + range.bytes; at < end;) {
    const uint64_t stop = std::min(end, (at / Definedness::kPageBytes + 1) * Definedness::kPageBytes);
    if (marks->is_defined(at, stop - at)) at = stop;
    for (; at < stop; at += step) {
      if (const Undefined mark = marks->read(at, step); mark.bits != 0) visit(at, mark.origin);
    }
  }
}

void collect_marks(Range range, FirstMarks& found) {
  const uint32_t step = (range.offset | range.bytes) % 4 == 0 ? 4 : 1;
  Origin latest = 0;
  for_each_mark(range, step, [&](uint64_t at, Origin origin) {
    if (std::exchange(latest, origin) != origin && found.size() < kMostOriginsOfARange) found.try_emplace(origin, at);
  });
}

bool has_infinities(const Argument& argument) {
  return argument.format != nullptr && argument.format->is_floating() && argument.format->bits >= 16;
}

FloatClass class_in(const Argument& argument, uint64_t offset) {
  uint64_t bits = 0;
  std::memcpy(&bits, argument.allocation.storage + offset, argument.format->bytes());
  return class_of(*argument.format, bits);
}

bool is_nan_at(const Argument& argument, uint64_t offset) {
  return has_infinities(argument) && class_in(argument, offset - offset % argument.format->bytes()) == FloatClass::kNan;
}

/// Marks the result's NaNs, and its infinities if `infinities`. Returns whether it has any.
bool mark_non_finite(const Argument& result, Origin origin, bool infinities) {
  const uint32_t size = result.format->bytes();
  bool any = false;
  result.for_each_row([&](Range row) {
    for (uint64_t at = row.offset; at < row.offset + row.bytes; at += size) {
      const FloatClass found = class_in(result, at);
      if (found == FloatClass::kFinite || (found != FloatClass::kNan && !infinities)) continue;
      make_marks(result.allocation).write(at + size - 2, 2, {0xffff, origin});
      any = true;
    }
  });
  return any;
}

/// For an elementwise routine whose result is no float, such as a comparison: the marked elements, by rising index.
using MarkedElements = std::vector<std::pair<uint64_t, Origin>>;

MarkedElements marked_elements(const Argument& argument) {
  MarkedElements elements;
  uint64_t before = 0;
  argument.for_each_row([&](Range row) {
    for_each_mark(row, 1, [&](uint64_t at, Origin origin) {
      const uint64_t index = (before + at - row.offset) / argument.element_bytes;
      if (elements.empty() || elements.back().first != index) elements.emplace_back(index, origin);
    });
    before += row.bytes;
  });
  return elements;
}

void mark_elements(const Argument& result, const MarkedElements& elements) {
  uint64_t before = 0;
  auto next = elements.begin();
  result.for_each_row([&](Range row) {
    for (; next != elements.end() && next->first * result.element_bytes < before + row.bytes; ++next)
      make_marks(result.allocation)
          .write(row.offset + next->first * result.element_bytes - before, 1, {0xff, next->second});
    before += row.bytes;
  });
}

uint64_t elements_of(const Argument& argument) {
  uint64_t bytes = 0;
  argument.for_each_row([&](Range row) { bytes += row.bytes; });
  return bytes / argument.element_bytes;
}

struct MarkedInput {
  const Argument* argument;
  Origin origin;
  uint64_t offset;
  bool is_nan;
};

void report_use(const CheckedProcess& process, const MarkedInput& input, const HostCall& call) {
  const Argument& argument = *input.argument;
  // A tensor of signed integers takes a wrapped one at face value.
  const bool spoils = (input.origin & kWrapped) != 0 && argument.format == &formats::kS32;
  std::optional<report::Finding> finding =
      births_of(process).claim(input.origin | (spoils ? kSpoiled : 0), fmt::format("reaches `{}`", call.name));
  if (!finding) return;
  finding->sites.push_back(
      {"read", fmt::format("`{}` reads it as `{}`", call.name, argument.name), call.stack.frames()});
  finding->notes.push_back(fmt::format("the first such value is element {} of {}",
                                       input.offset / argument.element_bytes, describe(argument.allocation)));
  process.sink.finding(std::move(*finding));
}

/// Marks the floats that the routine has made of the input. Returns whether the input has had an effect on some result.
bool carry_mark(const MarkedInput& input, std::span<const Argument> arguments) {
  bool has_floats = false, survives = false;
  for (const Argument& result : arguments) {
    if (!result.writes || !has_infinities(result)) continue;
    has_floats = true;
    // A NaN does not become an infinity, so the infinities of a mask stay unmarked beside it.
    if (has_infinities(*input.argument)) survives |= mark_non_finite(result, input.origin, !input.is_nan);
  }
  return survives || !has_floats;
}

}  // namespace

Definedness& make_marks(memory::Allocation& allocation) {
  static auto* const mutex = new std::mutex;
  if (Definedness* marks = find_marks(allocation)) return *marks;
  const std::lock_guard lock(*mutex);
  if (!allocation.numbers) allocation.numbers = std::make_unique<Definedness>(allocation, true);
  allocation.has_numbers = true;
  return *find_marks(allocation);
}

void clear_marks(Range bytes) {
  if (Definedness* marks = find_marks(*bytes.allocation)) marks->define(bytes.offset, bytes.bytes);
}

void copy_marks(Range to, Range from) {
  const Definedness* source = find_marks(*from.allocation);
  source != nullptr ? copy_shadow(make_marks(*to.allocation), to, *source, from) : clear_marks(to);
}

namespace {

void report_marks(const CheckedProcess& process, Range bytes, std::string_view fate, const HostCall* call) {
  FirstMarks found;
  collect_marks(bytes, found);
  for (const auto& [origin, offset] : found) {
    std::optional<report::Finding> finding = births_of(process).claim(origin, fate);
    if (!finding) continue;
    if (call != nullptr) finding->sites.push_back({"copy", "copied to the host here", call->stack.frames()});
    finding->notes.push_back(
        fmt::format("the first such value is at byte {} of {}", offset, describe(*bytes.allocation)));
    process.sink.finding(std::move(*finding));
  }
}

}  // namespace

void check_marks_leaving(const CheckedProcess& process, Range bytes, const HostCall* call) {
  report_marks(process, bytes, "reaches the host", call);
}

void check_marks_left(const CheckedProcess& process, Range bytes) {
  report_marks(process, bytes, "is left in global memory", nullptr);
}

void follow_marks(const CheckedProcess& process, std::span<const Argument> arguments, const HostCall& call) {
  std::vector<MarkedInput> inputs;
  std::vector<std::pair<const Argument*, MarkedElements>> tested;  // by the result
  for (const Argument& argument : arguments) {
    if (argument.reading == Argument::Reading::kNone || find_marks(argument.allocation) == nullptr) continue;
    FirstMarks found;
    argument.for_each_row([&](Range row) { collect_marks(row, found); });
    for (const auto& [origin, offset] : found)
      inputs.push_back({&argument, origin, offset, is_nan_at(argument, offset)});
    for (const Argument& result : arguments) {
      if (!found.empty() && argument.reading == Argument::Reading::kCarries && result.writes &&
          !has_infinities(result) && elements_of(result) == elements_of(argument))
        tested.emplace_back(&result, marked_elements(argument));
    }
  }
  for (const Argument& argument : arguments) {
    if (argument.writes && find_marks(argument.allocation) != nullptr)
      argument.for_each_row([](Range row) { clear_marks(row); });
  }
  for (const auto& [result, elements] : tested) mark_elements(*result, elements);
  std::ranges::stable_sort(inputs, {}, &MarkedInput::is_nan);  // so that a NaN is put down to a NaN, if there is one
  for (const MarkedInput& input : inputs) {
    const bool computes = input.argument->reading == Argument::Reading::kComputes;
    if ((input.origin & kWrapped) != 0 || (carry_mark(input, arguments) && computes)) report_use(process, input, call);
  }
}

}  // namespace wg::check
