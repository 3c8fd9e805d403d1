#include "check/init/escapes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "check/common/launch_findings.h"
#include "check/init/padding.h"
#include "check/init/unwritten.h"
#include "support/printable.h"

namespace wg::check {
namespace {

constexpr uint64_t kPage = Definedness::kPageBytes;
constexpr uint64_t kLongestPadding = 15;
constexpr size_t kMostOrigins = 4, kMostShortGaps = 4096;

struct Tally {
  uint64_t bytes = 0, first = 0;
  Origin origin = 0;
};

/// What a range holds that is not defined.
class Survey {
 public:
  explicit Survey(uint64_t longest_padding) : longest_padding_(longest_padding) {}
  void scan(const Definedness& shadow, uint64_t offset, uint64_t bytes) {
    shift_ = total - offset;
    total += bytes;
    for (const uint64_t end = offset + bytes; offset < end;) {
      const uint64_t stop = std::min(end, (offset / kPage + 1) * kPage);
      if (shadow.is_defined(offset, stop - offset)) {
        end_gap();
      } else if (shadow.is_unwritten(offset / kPage)) {
        extend_gap(offset, stop - offset, 0);
      } else {
        for (uint64_t at = offset; at < stop; ++at) add(at, shadow.read(at, 1));
      }
      offset = stop;
    }
    end_gap();
  }

  std::map<Origin, Tally> by_origin;  // computed or conflicting
  Tally long_gaps, all_gaps;
  uint64_t total = 0;

  bool has_only_padding() const {
    const bool is_cut = short_gaps_.size() == kMostShortGaps;
    return looks_like_padding(short_gaps_, is_cut ? short_gaps_.back().start + short_gaps_.back().bytes : total);
  }

 private:
  void add(uint64_t offset, Undefined byte) {
    if (byte.bits != 0 && (byte.origin & (kComputed | kConflicting)) != 0) {
      ++by_origin.try_emplace(byte.origin, Tally{0, offset, byte.origin}).first->second.bytes;
      end_gap();
    } else if (byte.bits == 0xff) {
      extend_gap(offset, 1, byte.origin);
    } else {
      end_gap();
    }
  }

  void extend_gap(uint64_t offset, uint64_t bytes, Origin origin) {
    if (gap_.bytes == 0) gap_.first = offset;
    gap_.bytes += bytes;
    gap_.origin = dominant(gap_.origin, origin);
  }

  void end_gap() {
    if (gap_.bytes == 0) return;
    for (Tally* tally : {&all_gaps, gap_.bytes > longest_padding_ ? &long_gaps : nullptr}) {
      if (tally != nullptr)
        *tally = {tally->bytes + gap_.bytes, tally->bytes == 0 ? gap_.first : tally->first,
                  dominant(tally->origin, gap_.origin)};
    }
    if (gap_.bytes <= longest_padding_ && short_gaps_.size() < kMostShortGaps)
      short_gaps_.push_back({gap_.first + shift_, gap_.bytes});
    gap_ = {};
  }

  uint64_t longest_padding_;
  Tally gap_;
  std::vector<ShortGap> short_gaps_;
  uint64_t shift_ = 0;  // from an offset in the allocation to one in the copy
};

/// Of computed garbage and conflicting bytes.
void report_origins(const Survey& survey, const Origins& origins, CheckSet checks, std::string_view destination,
                    FunctionRef<void(report::Finding, Tally)> tell) {
  size_t reported = 0;
  for (const auto& [origin, tally] : survey.by_origin) {
    const bool conflicting = (origin & kConflicting) != 0;
    if (!(conflicting ? checks.race : checks.init) || origins.is_excused(origin)) continue;
    report::Finding finding = origins.describe(origin);
    if (!conflicting)
      finding.message = fmt::format("a value computed from {} reaches {}", finding.message, destination);
    tell(std::move(finding), tally);
    if (++reported == kMostOrigins) break;
  }
}

/// The message is a clause, to follow "bytes that".
report::Finding describe_gaps(memory::Allocation& allocation, const Origins& origins, Tally gaps) {
  const bool lost = gaps.origin == 0 && is_lost(allocation, gaps.first);
  report::Finding finding = gaps.origin != 0 ? origins.describe(gaps.origin) : describe_unwritten(allocation, lost);
  finding.message = gaps.origin != 0 ? "were copied from " + finding.message
                    : lost           ? "another tensor of a graph's pool has overwritten"
                                     : "nothing has written";
  return finding;
}

/// The use leads, unless the bytes have a story of their own that ends with it.
void add_use_site(report::Finding& finding, Tally tally, report::Site site) {
  finding.sites.insert(tally.origin != 0 ? finding.sites.end() : finding.sites.begin(), std::move(site));
}

void add_destination(const Escape& escape, Tally tally, report::Finding& finding) {
  if (escape.call != nullptr) {
    add_use_site(finding, tally,
                 {"copy", escape.to_host ? "copied to the host here" : "copied here", escape.call->stack.frames()});
  }
  finding.notes.push_back(fmt::format("{} bytes are affected, the first at byte {} of {}", tally.bytes, tally.first,
                                      describe(*escape.first.allocation)));
}

report::Finding describe_copy(const Escape& escape, const Origins& origins, Tally tally, bool whole) {
  report::Finding finding = describe_gaps(*escape.first.allocation, origins, tally);
  const std::string source = finding.message;
  finding.message = escape.call != nullptr
                        ? fmt::format("{} copies {}bytes {}that {}", escape.call->name, whole ? "only " : "",
                                      escape.to_host ? "to the host " : "", source)
                        : fmt::format("a kernel leaves bytes in the host's sight that {}", source);
  add_destination(escape, tally, finding);
  return finding;
}

}  // namespace

void copy_definedness(Range to, Range from) {
  copy_shadow(Definedness::of(*to.allocation), to, Definedness::of(*from.allocation), from);
}

void copy_shadow(Definedness& target, Range to, const Definedness& source, Range from) {
  for (uint64_t done = 0; done < to.bytes;) {
    const uint64_t at = to.offset + done, origin = from.offset + done;
    const uint64_t bytes = std::min(to.bytes - done, kPage - at % kPage);
    const bool unwritten =
        bytes == kPage && source.is_unwritten(origin / kPage) && source.is_unwritten((origin + bytes - 1) / kPage);
    if (source.is_defined(origin, bytes)) {
      target.define(at, bytes);
    } else if (!unwritten || !target.try_unwrite(at / kPage)) {
      const uint32_t step = (at | origin | bytes) % 4 == 0 ? 4 : 1;
      for (uint64_t i = 0; i < bytes; i += step) target.write(at + i, step, source.read(origin + i, step));
    }
    done += bytes;
  }
}

void check_escape(const Escape& escape, const Origins& origins, CheckSet checks,
                  const std::function<void(report::Finding)>& report) {
  const Definedness& shadow = Definedness::of(*escape.first.allocation);
  Survey survey(kLongestPadding);
  for (uint64_t row = 0; row < escape.rows; ++row)
    survey.scan(shadow, escape.first.offset + row * escape.pitch, escape.first.bytes);
  report_origins(survey, origins, checks, "the host", [&](report::Finding finding, Tally tally) {
    add_destination(escape, tally, finding);
    report(std::move(finding));
  });
  // The part of a managed array that a kernel wrote is not "a copy", unless it is the whole array.
  const bool whole = survey.all_gaps.bytes == survey.total &&
                     (escape.call != nullptr || survey.total == escape.first.allocation->size);
  // What a kernel leaves is seen from its first undefined byte on, so its shape says nothing.
  const bool only_long = !whole && !escape.every_gap &&
                         (survey.long_gaps.bytes != 0 || escape.call == nullptr || survey.has_only_padding());
  const Tally gaps = only_long ? survey.long_gaps : survey.all_gaps;
  if (!checks.init || gaps.bytes == 0 || origins.is_excused(gaps.origin)) return;
  report::Finding finding = describe_copy(escape, origins, gaps, whole);
  // A kernel that was given the buffer may have had no results to put there.
  const bool is_sure = escape.every_gap || finding.kind == report::Kind::kUseAfterFree ||
                       (whole && (gaps.origin != 0 || !shadow.given_to_kernel));
  finding.severity = is_sure ? report::Severity::kError : report::Severity::kWarning;
  report(std::move(finding));
}

void check_leftovers(Range bytes, const Origins& origins, CheckSet checks,
                     const std::function<void(report::Finding)>& report) {
  Survey survey(kLongestPadding);
  survey.scan(Definedness::of(*bytes.allocation), bytes.offset, bytes.bytes);
  report_origins(survey, origins, checks, "global memory", [&](report::Finding finding, Tally tally) {
    finding.severity = report::Severity::kWarning;
    std::erase(finding.notes, kConflictUsed);
    add_destination({bytes}, tally, finding);
    finding.notes.emplace_back("it is an error if later work uses those bytes, which one launch by itself cannot show");
    report(std::move(finding));
  });
}

void check_argument(const Argument& argument, const HostCall& call, const Origins& origins, CheckSet checks,
                    const std::function<void(report::Finding)>& report) {
  const Definedness& shadow = Definedness::of(argument.allocation);
  const uint64_t size = argument.element_bytes;
  Survey survey(size - 1);
  argument.for_each_row([&](Range row) { survey.scan(shadow, row.offset, row.bytes); });
  const auto add_use = [&](report::Finding& finding, Tally tally) {
    add_use_site(finding, tally,
                 {"read", fmt::format("`{}` reads it as `{}`", call.name, argument.name), call.stack.frames()});
    finding.notes.push_back(fmt::format("this affects {} of the {} that it reads; the first is element {} of {}",
                                        (tally.bytes + size - 1) / size, counted(survey.total / size, "element"),
                                        tally.first / size, describe(argument.allocation)));
  };
  report_origins(survey, origins, checks, fmt::format("`{}`", call.name), [&](report::Finding finding, Tally tally) {
    add_use(finding, tally);
    report(std::move(finding));
  });
  const Tally gaps = survey.long_gaps;
  if (!checks.init || gaps.bytes == 0 || origins.is_excused(gaps.origin)) return;
  report::Finding finding = describe_gaps(argument.allocation, origins, gaps);
  finding.message = fmt::format("`{}` reads elements that {}", call.name, finding.message);
  add_use(finding, gaps);
  report(std::move(finding));
}

}  // namespace wg::check
