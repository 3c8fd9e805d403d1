#include "cli/run/activity_reports.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/arch.h"
#include "support/printable.h"
#include "support/text_file.h"
#include "timeline/render/documents.h"

namespace wg::cli {
namespace {

namespace activity = report::activity;

constexpr size_t kMostOperations = 1'000'000;

std::vector<std::string> write_all_files(const RunSettings& settings, const timeline::Timeline& timeline,
                                         const timeline::Coverage& coverage, report::Sources& sources) {
  std::vector<std::string> failures;
  const auto write = [&](const std::string& path, const auto& render) {
    const auto text = [&](std::string_view earlier) {
      try {
        return render(earlier);
      } catch (const InputError& error) {
        throw InputError("cannot add to " + path + ": " + error.what());
      }
    };
    try {
      if (!path.empty()) settings.merge ? update_text_file(path, text) : write_text_file(path, text(""));
    } catch (const InputError& error) {
      failures.emplace_back(error.what());
    }
  };
  for (const std::string& path : settings.timelines) {
    const auto render = path.ends_with(".json") ? timeline::trace_events : timeline::page;
    write(path, [&](std::string_view earlier) { return render(timeline, sources, earlier); });
  }
  write(settings.coverage, [&](std::string_view earlier) { return coverage.lcov(sources, earlier); });
  return failures;
}

}  // namespace

void ActivityReports::take(activity::Batch batch) {
  Trace none;  // for a process that was asked for nothing
  for (activity::Item& item : batch.items) {
    if (std::holds_alternative<activity::Process>(item)) {
      trace_of_[batch.pid] = timeline_.traces.size();
      timeline_.traces.push_back({.pid = batch.pid});
    }
    const auto known = trace_of_.find(batch.pid);
    if (known == trace_of_.end() && !std::holds_alternative<activity::KernelSources>(item)) continue;
    Trace& trace = known != trace_of_.end() ? timeline_.traces[known->second] : none;
    std::visit([&](auto& each) { take(trace, std::move(each)); }, item);
  }
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they are one set of overloads

void ActivityReports::take(Trace& trace, activity::Process process) { trace.process = std::move(process); }

void ActivityReports::take(Trace& trace, const activity::Lane& lane) { trace.lanes[lane.id] = lane; }

void ActivityReports::take(Trace& trace, activity::LaneName named) {
  trace.lane_names[named.lane] = std::move(named.name);
}

void ActivityReports::take(Trace& trace, activity::HostStack stack) {
  resolve_(stack.frames);
  trace.stacks[stack.id] = std::move(stack.frames);
}

void ActivityReports::take(Trace& trace, activity::Kernel kernel) {
  kernel.source.file = report::normal_path(kernel.source.file);
  const activity::Id id = kernel.id;
  trace.kernels[id] = std::move(kernel);
}

void ActivityReports::take(Trace& trace, activity::Operation operation) {
  if (settings_.launches && operation.kernel != 0) unlisted_[{number_of(trace), operation.id}] = operation;
  if (settings_.timelines.empty()) return;
  timeline_.cut_short = ++operations_ > kMostOperations;
  if (!timeline_.cut_short) trace.add(std::move(operation));
}

void ActivityReports::take(Trace& trace, const activity::Started& started) {
  if (const auto launch = unlisted_.extract({number_of(trace), started.operation}))
    log_.write(timeline::launch_entry(trace, launch.mapped(), sources_));
  if (activity::Operation* operation = trace.find(started.operation))
    trace.last = std::max(trace.last, operation->start = started.at);
}

void ActivityReports::take(Trace& trace, const activity::Ended& ended) {
  unlisted_.erase({number_of(trace), ended.operation});
  if (activity::Operation* operation = trace.find(ended.operation))
    trace.last = std::max(trace.last, operation->end = ended.at);
}

void ActivityReports::take(Trace& trace, const activity::Order& order) {
  if (!timeline_.cut_short) trace.orders.push_back(order);
}

void ActivityReports::take(Trace& trace, const activity::Race& race) {
  if (trace.races.size() < kMostOperations) trace.races.push_back(race);
}

// NOLINTEND(readability-convert-member-functions-to-static)

void ActivityReports::take(Trace& trace, activity::Code code) { coverage_.add(number_of(trace), std::move(code)); }

void ActivityReports::take(Trace& trace, const activity::Counts& counts) { coverage_.add(number_of(trace), counts); }

void ActivityReports::take(Trace& /*trace*/, const activity::KernelSources& kernel) {
  lacks_lines_ = lacks_lines_ || kernel.files.empty();
  if (kernel.binary.empty()) return;
  std::set<std::string>& files = kernel_sources_[kernel.binary];
  for (const std::string& file : kernel.files) files.insert(report::normal_path(file));
}

std::vector<std::string> ActivityReports::notes() const {
  std::vector<std::string> notes;
  if (timeline_.cut_short) notes.push_back("the timeline has only the first " + counted(kMostOperations, "operation"));
  if (lacks_lines_ && !settings_.coverage.empty())
    notes.emplace_back("the coverage leaves out kernels that have no line information; compile with -lineinfo or -G");
  return notes;
}

std::vector<std::string> ActivityReports::write_files(std::string_view arch, const RaceFinder& find_race) {
  std::set<uint64_t> findings;
  for (const Trace& trace : timeline_.traces) {
    for (const activity::Race& race : trace.races) findings.insert(race.finding);
  }
  for (const uint64_t finding : findings) {
    if (std::optional<timeline::RaceText> text = find_race(finding)) timeline_.races[finding] = std::move(*text);
  }
  if (!settings_.coverage.empty()) {
    const int architecture = Arch::parse(arch).value_or(Arch{}).number;
    for (const Trace& trace : timeline_.traces) coverage_.add_binary(trace.process.program, architecture);
    for (const auto& [binary, files] : kernel_sources_) coverage_.add_binary(binary, architecture);
  }
  std::erase_if(timeline_.traces, [](const Trace& trace) { return trace.operations.empty(); });
  return write_all_files(settings_, timeline_, coverage_, sources_);
}

void reset_activity_files(const RunSettings& settings) {
  RunSettings files = settings;
  std::erase_if(files.timelines, is_stream);
  if (is_stream(files.coverage)) files.coverage.clear();
  report::Sources sources(current_folder());
  const std::vector<std::string> failures = write_all_files(files, {}, {}, sources);
  if (!failures.empty()) throw InputError(failures.front());
}

}  // namespace wg::cli
