#include "cli/run/collector.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstring>

#include "cli/run/captures.h"
#include "cli/run/sanitizer_flags.h"
#include "report/render/dialect.h"
#include "report/render/identity.h"
#include "support/arch.h"
#include "support/function_name.h"
#include "support/printable.h"
#include "support/resource_limits.h"
#include "support/text_file.h"

namespace wg::cli {
namespace {

using report::Finding;
using report::Frame;
using report::Severity;

constexpr size_t kMostFindings = 5000;  // of each severity
constexpr size_t kMostRemarks = 200;    // gaps, and notes
constexpr Seconds kBetweenSaves{0.5};
constexpr int kRestAfterSave = 20;  // times as long as it took

std::string repeat_command(const RunSettings& settings, uint64_t seed) {
  if (settings.schedules == 1) return "";
  const RunOptions& options = settings.options;
  std::vector<std::string> words{"warpgrind", "--seed", std::to_string(seed), "--jobs", std::to_string(options.jobs)};
  const auto add = [&](bool given, const char* name, const std::string& value) {
    if (given) words.insert(words.end(), {name, value});
  };
  add(options.arch != RunOptions{}.arch, "--arch", options.arch);
  add(options.devices != 1, "--devices", std::to_string(options.devices));
  add(options.sms != 0, "--sms", std::to_string(options.sms));
  add(!options.kernel.empty(), "--kernel", options.kernel);
  add(options.sample_blocks != 0, "--sample-blocks", std::to_string(options.sample_blocks));
  if (options.strict) words.emplace_back("--strict");
  if (options.deterministic) words.emplace_back("--deterministic");
  words.emplace_back("--");
  words.insert(words.end(), settings.command.begin(), settings.command.end());
  return shell_command(words);
}

/// On a GPU, calls are seen where NVIDIA's runtime passes them to the driver, a few frames below the program's own.
bool is_in_runtime(const Frame& frame) {
  const std::string_view name = frame.function;
  const bool is_api = name.starts_with("cuda") && name.size() > 4 && std::isupper(name[4]) != 0;
  return frame.line == 0 && (is_api || name.starts_with("libcudart_static_") || name.starts_with("__cuda") ||
                             frame.object.find("/libcudart") != std::string::npos);
}

}  // namespace

report::Suppressions load_suppressions(const RunSettings& settings) {
  report::Suppressions suppressions;
  for (const std::string& path : settings.suppressions) suppressions.read(read_text_file(path), path);
  return suppressions;
}

Collector::Collector(const RunSettings& settings, report::Spool& spool, int pid)
    : settings_(settings),
      spool_(spool),
      suppressions_(load_suppressions(settings)),
      log_(settings, pid),
      sources_(current_folder(), settings.recorded_sources),
      text_(sources_, {log_.colour()}),
      report_{.options = settings.options, .command = settings.command, .replayed = settings.replayed},
      scopes_(sources_, settings.fail_on_warning,
              [this](report::Reported entry, bool told) { add(std::move(entry), told); }),
      activity_(settings, log_, sources_, [this](report::Stack& stack) { resolve(stack); }),
      seed_(settings.options.seed),
      next_save_(kBetweenSaves) {
  spool.header().wanted = {!settings.timelines.empty(), settings.launches, !settings.coverage.empty()};
  for (const std::string& text : settings.notes) note(text);
}

void Collector::begin_schedule(uint64_t seed) {
  release_scopes();
  seed_ = seed;
  earlier_processes_ = report_.processes;
  // A later schedule may reach other lines, but would only repeat the rest.
  if (seed != settings_.options.seed) spool_.header().wanted = {.coverage = !settings_.coverage.empty()};
}

bool Collector::repeats_runner() const {
  // The output of later schedules is thrown away.
  return seed_ != settings_.options.seed || (!settings_.log_file.empty() && settings_.log_file != "-");
}

void Collector::release_scopes() {
  const std::string gaps = scopes_.release();
  if (!repeats_runner()) log_.write(gaps);
}

bool Collector::poll() {
  const bool any =
      spool_.read([this](report::Record record) { std::visit([this](auto& item) { take(std::move(item)); }, record); });
  progress_.show(spool_.stats().launches, seed_, has_runner());
  save_findings();
  return any;
}

void Collector::take(const report::Hello& hello) {
  ++report_.processes;
  open_.insert(hello.process.pid);
  hellos_[hello.process.pid] = hello;
  program_ = hello.program;
}

void Collector::take(const report::Goodbye& goodbye) {
  if (const auto found = open_.find(goodbye.pid); found != open_.end()) open_.erase(found);
  // With no command, this collector serves that one process, and is not its parent.
  if (settings_.command.empty()) report_.exit_code = goodbye.exit_code;
}

void Collector::take(const report::RanOnGpu& gpu) {
  if (!report_.gpu.empty()) return;
  report_.gpu = gpu.name;
  report_.options.arch = "sm_" + (gpu.name.empty() ? Arch::fullest(gpu.architecture) : Arch{gpu.architecture}).text();
}

void Collector::take(const report::Captured& captured) try {
  const std::string& path = settings_.options.capture;
  if (!captured.draft.starts_with(path + '.')) return;
  if (std::exchange(captured_, true)) {
    unlink(captured.draft.c_str());
    return note("several processes had a launch to capture, and the first was kept");
  }
  complete_capture(captured.draft, path, [this](report::Stack& stack) { resolve(stack); });
  note(fmt::format("the launch is saved; `warpgrind {0}` checks it, and `warpgrind debug {0}` debugs it",
                   shell_word(sources_.shown_path(path))));
} catch (const InputError& error) {
  gap({.message = error.what()});
}

void Collector::take(const report::Note& taken) {
  if (!reasons_.admit(taken.text)) return;
  if (has_runner() && advice_.size() < kMostRemarks) {
    advice_.insert(taken.text);  // it would break into the runner's line of progress
  } else {
    note(taken.text);
  }
}

void Collector::take(const report::Question& question) {
  if (!scopes_.answer(question)) ++spool_.header().lost_records;
}

void Collector::resolve(report::Stack& stack) {
  if (!settings_.recorded_sources) stack = symbolizer_.resolve(stack);  // a capture's stacks are resolved already
  if (settings_.options.on_gpu)
    stack = binary::without_plumbing({std::ranges::find_if_not(stack, is_in_runtime), stack.end()});
  for (Frame& frame : stack) {
    frame.file = report::normal_path(frame.file);
    frame.function = without_generated_namespaces(frame.function);
  }
}

std::optional<uint64_t> Collector::admit(Finding& finding) {
  for (report::Site& site : finding.sites) resolve(site.stack);
  if (finding.insertion) resolve(finding.insertion->before);
  report::speak_frameworks_language(finding);
  if (settings_.options.strict) finding.severity = Severity::kError;
  const uint64_t id = report::fold_id(finding, sources_);
  if (!suppressions_.cover(finding, sources_)) return id;
  suppressed_.insert(id);
  return std::nullopt;
}

bool Collector::is_news(Finding finding) {
  const std::optional<uint64_t> id = admit(finding);
  return id && !shown_early_.contains(*id);
}

std::string Collector::show_early(Finding& finding) {
  const uint64_t id = admit(finding).value_or(0);
  if (!shown_early_.insert(id).second) {
    return fmt::format("{}[{}], as before: {}\n", name_of(finding.severity), name_of(finding.kind),
                       printable(finding.message));
  }
  return text_.finding({finding, id, seed_, program_});
}

report::Witness Collector::witness_of(int pid) {
  const report::Witness& witness = hellos_[pid].process;
  const bool goes_without_saying = pid == program_pid_ && report_.processes == earlier_processes_ + 1;
  return goes_without_saying ? report::Witness{.rank = witness.rank} : witness;
}

void Collector::take(report::FirstFinding first) {
  const std::optional<uint64_t> id = admit(first.finding);
  if (!id) return;
  fold_ids_[first.id] = *id;
  report::Reported entry{std::move(first.finding), *id, seed_, hellos_[first.pid].program,
                         repeat_command(settings_, seed_)};
  entry.portable_id = report::portable_id(entry.finding, sources_);
  entry.witnesses = {witness_of(first.pid)};
  if (first.scope != 0) return scopes_.hold(first.scope, std::move(entry));
  add(std::move(entry), false);
}

void Collector::take(const report::Repeat& repeat) {
  const auto id = fold_ids_.find(repeat.id);
  if (id != fold_ids_.end() && !scopes_.repeat(repeat.scope, id->second, repeat.count))
    add_count(id->second, repeat.count);
}

/// Returns false if the report has no such finding.
bool Collector::add_count(uint64_t id, uint64_t count) {
  const auto position = positions_.find(id);
  if (position == positions_.end()) return false;
  // A later schedule meets the same occurrences again.
  report::Reported& entry = report_.findings[position->second];
  if (entry.seed == seed_) entry.finding.count += count;
  return true;
}

void Collector::add(report::Reported entry, bool told) {
  const Finding& finding = entry.finding;
  if (add_count(entry.id, finding.count)) {
    report::Reported& known = report_.findings[positions_[entry.id]];
    if (known.seed == seed_) known.add_witnesses(entry.witnesses);
    return;
  }
  if (++kept_[finding.severity == Severity::kError ? 0 : 1] > kMostFindings) {
    return skipped(fmt::format("only the first {} were kept", counted(kMostFindings, name_of(finding.severity))));
  }
  advice_.merge(source_advice_.review(finding, entry.program));
  positions_[entry.id] = report_.findings.size();
  report_.findings.push_back(std::move(entry));
  if ((told && !repeats_runner()) || shown_early_.contains(report_.findings.back().id)) return;
  if (settings_.print_limit == 0 || report_.findings.size() <= settings_.print_limit) {
    log_.write(text_.finding(report_.findings.back()));
  } else {
    advice_.insert(fmt::format("only {} in full; --print-limit 0 shows all",
                               counted(settings_.print_limit, "finding is shown", "findings are shown")));
  }
}

std::optional<timeline::RaceText> Collector::race_text(uint64_t identity) {
  const auto id = fold_ids_.find(identity);
  const auto position = id != fold_ids_.end() ? positions_.find(id->second) : positions_.end();
  if (position == positions_.end()) return std::nullopt;
  const report::Reported& entry = report_.findings[position->second];
  return timeline::RaceText{entry.finding.message, report::TextRenderer(sources_, {}).finding(entry)};
}

void Collector::take(report::ScopedGap taken) {
  report::Gap& gap = taken.gap;
  resolve(gap.stack);
  if (taken.scope != 0) scopes_.hold(taken.scope, gap);
  const auto place = [&](const report::Gap& of) {
    return of.stack.empty() ? "" : short_place(*sources_.lead(of.stack), sources_);
  };
  const auto same = [&](const report::Gap& known) {
    return known.message == gap.message && place(known) == place(gap);
  };
  if (report_.gaps.size() >= kMostRemarks || std::ranges::any_of(report_.gaps, same)) return;
  if (taken.scope == 0 || repeats_runner()) log_.write(text_.gap(gap));
  report_.gaps.push_back(std::move(gap));
}

void Collector::note(const std::string& text) {
  if (report_.notes.size() >= kMostRemarks || std::ranges::count(report_.notes, text) != 0) return;
  report_.notes.push_back(text);
  if (!settings_.quiet) log_.write(text_.note(text));
}

void Collector::skipped(const std::string& what, bool chosen) {
  // What the user did not choose is kept even in a full list, if nothing else would fail the run.
  const bool has_room = report_.skipped.size() < kMostRemarks || (!chosen && report_.shortfalls() == 0);
  if (!has_room || std::ranges::count(report_.skipped, what) != 0) return;
  report_.skipped.push_back(what);
  if (chosen) ++report_.chosen_skips;
}

void Collector::program_exited(int code) {
  if (report_.exit_code.value_or(0) == 0) report_.exit_code = code;
}

void Collector::program_killed(int pid, int signal) {
  program_exited(128 + signal);
  open_.erase(pid);
  if (!settings_.options.capture.empty()) remove_capture_draft(settings_.options.capture, pid);
  if (signal == SIGSEGV || signal == SIGABRT) suspect_memory_limit();
  if (!cut_short_) skipped(fmt::format("the program was ended by signal {} ({})", signal, strsignal(signal)));
  cut_short_ = true;
}

void Collector::timed_out() {
  cut_short_ = true;
  const report::Progress* launch = progress_.launch();
  gap({.message = fmt::format("the program was stopped by --timeout after {} s{}", settings_.timeout,
                              launch != nullptr
                                  ? fmt::format(", in `{}` with {} of {} done", bare_function_name(launch->kernel),
                                                launch->blocks_done, counted(launch->blocks, "block"))
                                  : ""),
       .help = "raise --timeout, use a smaller input, or check less with --kernel or --sample-blocks"});
}

/// Keeps the findings so far in the report files, in case warpgrind itself is killed.
void Collector::save_findings() {
  const Seconds began = Clock::now() - started_;
  if (findings_saved_ == report_.findings.size() || began < next_save_) return;
  findings_saved_ = report_.findings.size();
  report::RunReport so_far = report_;
  so_far.stats = spool_.stats();
  so_far.gaps.push_back({.message = "the run has not finished"});
  so_far.status = kFailureStatus;
  refresh_report_files(settings_, so_far, sources_);
  const Seconds ended = Clock::now() - started_;
  next_save_ = ended + std::max(kBetweenSaves, kRestAfterSave * (ended - began));
}

/// The loader and the program fail in their own ways, and none of those names the limit.
void Collector::suspect_memory_limit() {
  if (memory_limit()) note("the program may have run out of memory" + limits_behind(ENOMEM));
}

void Collector::account_for_losses() {
  const report::SpoolHeader& header = spool_.header();
  if (const uint64_t lost = header.lost_records) {
    gap({.message = counted(lost, "record") + " from the program did not arrive whole" +
                    (header.loss_cause != 0 ? ": " + error_text(header.loss_cause) : "")});
  }
  if (header.abandoned) {
    const std::string words(header.last_words.begin(), std::ranges::find(header.last_words, '\0'));
    gap({.message = "warpgrind had to end a process: " +
                    (words == report::SpoolHeader::kNoMemory ? out_of_memory_text() : words)});
  }
  if (report_.processes == 0 && report_.gaps.empty() && settings_.require_cuda) suspect_memory_limit();
  if (!settings_.options.capture.empty()) {
    for (const int pid : open_) remove_capture_draft(settings_.options.capture, pid);
  }
}

void Collector::account_for_abrupt_ends() {
  if (open_.empty() || cut_short_) return;
  const std::string ended = open_.size() == 1
                                ? fmt::format("`{}`", shell_command(hellos_[*open_.begin()].process.command))
                                : counted(open_.size(), "process", "processes");
  // On a GPU, it is not known what was pending.
  if (spool_.header().pending_work > 0 || settings_.options.on_gpu) {
    gap({.message = ended + " ended without a normal exit, so the work that was pending went unchecked",
         .help = "call cudaDeviceSynchronize before `_exit` or `exec`, or end with `exit`"});
  } else if (report_.exit_code == 0) {
    // The workers of a pool end so, and by design free nothing.
    note(ended + " ended without a normal exit; no work was pending, but leaks were not looked for");
  } else {
    skipped(ended + " ended without a normal exit");
  }
}

void Collector::account_for_filters() {
  const RunOptions& options = settings_.options;
  const report::Stats& stats = report_.stats;
  const bool selects = !options.kernel.empty() || options.launch_skip != 0 || options.chooses_deep_checks();
  const bool none_chosen = options.on_gpu ? stats.deep_launches == 0 : stats.unchecked_launches >= stats.launches;
  // A program that failed before its first launch has its own story to tell.
  const bool had_its_chance = stats.unchecked_launches != 0 || (selects && report_.exit_code == 0);
  if (none_chosen && had_its_chance && has_begun() && !cut_short_ && report_.gaps.empty()) {
    const std::string message = options.on_gpu ? "no launch with PTX was chosen for a deep check"
                                               : "no launch matched --kernel and the launch range, so none was checked";
    if (settings_.require_cuda) {
      gap({.message = message,
           .help = "`--launches` lists the kernels; if the program need not launch a chosen one, pass "
                   "`--require-cuda-init no`"});
    } else {
      skipped(message, true);
    }
  }
  if (stats.unchecked_launches != 0) {
    skipped(fmt::format("{} of {} ran unchecked, as --kernel or the launch range asks", stats.unchecked_launches,
                        counted(stats.launches, "launch", "launches")),
            true);
  }
  if (stats.unchecked_blocks != 0)
    skipped(counted(stats.unchecked_blocks, "block") + " ran unchecked, as --sample-blocks asks", true);
}

void Collector::account_for_omissions() {
  const report::Stats& stats = report_.stats;
  if (report_.processes == 0 && !cut_short_ && report_.gaps.empty()) {
    if (report_.exit_code == 0 && settings_.require_cuda) {
      gap({.message = "the program made no CUDA call that warpgrind could see, so nothing was checked",
           .help = "if it does use CUDA, see that nothing clears LD_PRELOAD on the way to it (sudo, setuid, `env -i`, "
                   "tox, Bazel); if it need not, pass `--require-cuda-init no`"});
    } else {
      skipped("the program made no CUDA call", !settings_.require_cuda);
    }
  }
  if (has_runner() && report_.processes != 0 && stats.launches == 0 && !settings_.merge && !cut_short_)
    note("the tests launched no kernel");
  account_for_abrupt_ends();
  const RunOptions& options = settings_.options;
  if (!options.capture.empty() && !captured_ && report_.gaps.empty()) {
    gap({.message = "no launch was captured",
         .help = "`--launches` lists the kernels; --kernel and --launch-skip choose one, which must have PTX"});
  }
  account_for_filters();
  // One of many runs cannot tell that an entry is stale.
  if (const auto unused = suppressions_.unused(); !unused.empty() && !settings_.merge && report_.complete()) {
    note(fmt::format("these suppressions matched nothing: {}", fmt::join(unused, ", ")));
  }
}

void Collector::account_for_repeats() {
  for (std::string& what : report_.skipped) what = reasons_.in_full(what);
  for (const std::string& text : std::exchange(report_.notes, {})) {
    const std::string full = reasons_.in_full(text);
    full == text ? report_.notes.push_back(text) : note(full);
  }
  for (const std::string& text : advice_) note(reasons_.in_full(text));
}

std::optional<int> Collector::verdict() const {
  const bool failing = settings_.fail_on_warning ? !report_.findings.empty() : report_.count(Severity::kError) != 0;
  if (failing && settings_.error_status) return settings_.error_status;
  const bool would_pass = report_.exit_code.value_or(0) == 0;
  if (!report_.gaps.empty() || (would_pass && report_.shortfalls() != 0)) return kFailureStatus;
  return std::nullopt;
}

std::optional<int> Collector::finish() {
  release_scopes();
  report_.stats = spool_.stats();
  report_.expected = scopes_.expected();
  report_.suppressed = suppressed_.size();
  report_.schedules = seed_ - settings_.options.seed + 1;
  account_for_losses();
  account_for_omissions();
  account_for_repeats();
  for (const std::string& text : source_advice_.changes(activity_.kernel_sources(), program_)) note(text);
  for (const std::string& text : activity_.notes()) note(text);
  for (std::string& failure :
       activity_.write_files(report_.options.arch, [this](uint64_t identity) { return race_text(identity); }))
    gap({.message = std::move(failure)});
  write_files_and_summary();
  return verdict();
}

/// Each output may fail, and the others must then not call the run complete.
void Collector::write_files_and_summary() {
  const auto take_stock = [&] {
    if (!log_.failure().empty()) gap({.message = log_.failure()});
    report_.status = verdict().value_or(report_.exit_code.value_or(0));
  };
  const auto summarise = [&] {
    if (!settings_.quiet || !report_.findings.empty() || !report_.complete())
      log_.write(text_.summary(report_) + sanitizer_summary(settings_, report_, sources_));
  };
  take_stock();
  const size_t gaps_in_files = report_.gaps.size();
  for (std::string& failure : write_report_files(settings_, report_, sources_)) gap({.message = std::move(failure)});
  const size_t gaps_in_summary = report_.gaps.size();
  summarise();
  take_stock();
  if (report_.gaps.size() != gaps_in_summary) summarise();
  if (report_.gaps.size() == gaps_in_files) return;
  refresh_report_files(settings_, report_, sources_);
  revoke_merged_files(settings_);
}

}  // namespace wg::cli
