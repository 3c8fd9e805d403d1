// Bounds a kernel by the views that it was given, where the allocation behind them is larger.
//
// An access may touch the views that its own pointer points at. Where the code does not show which pointer that is, it
// may touch any view. A pointer that points at no view says that the caller knows more than the views do, and lifts the
// bounds. The access is carried out all the same, and the finding is a warning, since a kernel may mean to reach the
// rest of the storage. Neither allowance holds for whole arrays that a framework has packed into one allocation.
#include "check/memory/views.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "check/common/checked_launch.h"
#include "check/common/spans.h"
#include "check/memory/own_pointers.h"

namespace wg::check {
namespace {

bool is_whole_array_in(const View& view, const memory::Allocation& allocation) {
  return view.is_whole_array && view.pointer - allocation.base < allocation.size;
}

/// For a byte outside the view. The message lacks its start, which says what the access is.
report::Finding describe_escape(const View& view, const memory::Allocation& allocation, memory::Address at) {
  const std::string_view place = at < view.layout.first                      ? "before the start of"
                                 : at - view.layout.first < view.layout.span ? "in a gap between the elements of"
                                                                             : "past the end of";
  report::Finding finding{
      .kind = report::Kind::kOutOfBounds,
      .severity = report::Severity::kWarning,
      .message = fmt::format("{} {}", place, view.description),
      .why = "that is a view, and these bytes belong to the rest of its storage.",
      .notes = {fmt::format("the access is {} bytes from its first element", static_cast<int64_t>(at - view.pointer))},
      .help = "index it by its own strides and sizes, or pass a contiguous copy"};
  if (view.is_whole_array) {
    finding.severity = report::Severity::kError;
    finding.why = "the framework packs arrays into one allocation, and these bytes are not this array's.";
    finding.help.clear();
  }
  add_life_story(finding.sites, allocation);
  return finding;
}

class ViewObserver final : public engine::Observer {
 public:
  explicit ViewObserver(CheckedLaunch& launch) : Observer({engine::access_to(ptx::Space::kGlobal)}), launch_(launch) {}

 private:
  /// Empty: the access may touch all of the allocation.
  using Views = std::vector<const View*>;

  bool on_block_start(engine::Block& block) override { return launch_.samples(block); }

  Views find_views(const memory::Allocation& allocation, uint64_t parameters) const {
    std::vector<memory::Address> pointers = pointers_into(allocation, launch_.spec(), parameters);
    if (pointers.empty()) pointers = pointers_into(allocation, launch_.spec(), UINT64_MAX);
    Views views;
    for (const memory::Address pointer : pointers) {
      const std::vector<View>& all = launch_.intent().views;
      const bool starts_one = std::ranges::count(all, pointer, &View::pointer) != 0;
      const size_t before = views.size();
      for (const View& view : all) {
        if (starts_one ? view.pointer == pointer : view.layout.end_of_row(pointer).has_value()) views.push_back(&view);
      }
      if (views.size() != before) continue;
      for (const View& view : all) {
        if (is_whole_array_in(view, allocation)) views.push_back(&view);
      }
      if (views.size() == before) return {};
    }
    const auto is_whole = [&](const View* view) { return view->layout.width == allocation.size; };
    return std::ranges::any_of(views, is_whole) ? Views() : views;
  }

  void on_access(engine::Context& context, const engine::Access& access) override {
    const engine::Detail& detail = context.frame->function->detail(access.instr);
    if (access.issuers != 0 && detail.provenance.parameters == 0) return;  // a tensor map has bounds of its own
    const auto [entry, added] = views_.try_emplace({access.allocation->id, detail.provenance.parameters});
    if (added) entry->second = find_views(*access.allocation, detail.provenance.parameters);
    if (entry->second.empty()) return;
    const memory::Address origin = access.allocation->base + access.origin;
    for (const Span& span : Spans(access.offsets, access.lanes, access.bytes, access.contiguous, access.used)) {
      for (memory::Address at = origin + span.offset, end = at + span.bytes; at < end;) {
        memory::Address reached = at;
        for (const View* view : entry->second) reached = std::max(reached, view->layout.end_of_row(at).value_or(at));
        if (reached == at) return report(context, access, span, at, *entry->second.front());
        at = reached;
      }
    }
  }

  void report(const engine::Context& context, const engine::Access& access, const Span& span, memory::Address at,
              const View& view) {
    const uint64_t within = at - access.allocation->base - access.origin - span.offset;
    const unsigned lane =
        engine::first_lane(span.lanes) + (span.linear ? static_cast<unsigned>(within / access.bytes) : 0);
    engine::Where where =
        engine::where(context, access.instr, access.issuers != 0 ? access.issuers : engine::lane_bit(lane));
    where.site = context.frame->line_site(access.instr);
    LaunchFindings& findings = launch_.findings;
    findings.add({report::Kind::kOutOfBounds, view.pointer, where.site}, where, 1, [&] {
      const std::string what = fmt::format("{}-byte {}", access.bytes, name_of(access.op.use));
      report::Finding finding = describe_escape(view, *access.allocation, at);
      finding.message = fmt::format("{} {}", what, finding.message);
      finding.sites.insert(finding.sites.begin(), findings.site(name_of(access.op.use), where, what));
      return finding;
    });
  }

  CheckedLaunch& launch_;
  std::map<std::pair<uint64_t, uint64_t>, Views> views_;  // by the allocation, and the parameters
};

}  // namespace

std::optional<report::Finding> leaves_its_array(std::span<const View> views, const memory::Allocation& allocation,
                                                const MemorySpan& span) {
  const memory::Address end = span.first + (span.rows - 1) * span.pitch + span.width;
  const View* nearest = nullptr;
  for (const View& view : views) {
    if (!is_whole_array_in(view, allocation)) continue;
    if (view.layout.end_of_row(span.first) >= end) return std::nullopt;
    // The difference wraps for an array that starts later, so one that starts earlier is preferred.
    if (nearest == nullptr || span.first - view.pointer < span.first - nearest->pointer) nearest = &view;
  }
  if (nearest == nullptr) return std::nullopt;
  return describe_escape(*nearest, allocation, nearest->layout.end_of_row(span.first).value_or(span.first));
}

LaunchCheck observe_views(CheckedLaunch& launch) {
  const bool wanted = launch.checks.memory && !launch.intent().views.empty();
  return wanted ? std::make_unique<WorkerObservers<ViewObserver>>(launch) : nullptr;
}

}  // namespace wg::check
