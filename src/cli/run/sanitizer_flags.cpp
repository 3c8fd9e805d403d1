#include "cli/run/sanitizer_flags.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstdlib>

#include "report/render/text.h"
#include "support/printable.h"

namespace wg::cli {
namespace {

// These tune how compute-sanitizer attaches, prints or trades checks for speed. Without them warpgrind checks no less.
constexpr std::array kIdleOptions{"--backtrace-short",
                                  "--check-api-memory-access",
                                  "--check-bulk-copy",
                                  "--check-deprecated-instr",
                                  "--check-device-heap",
                                  "--check-exit-code",
                                  "--check-tensor-ops",
                                  "--check-warpgroup-mma",
                                  "--coredump-behavior",
                                  "--coredump-name",
                                  "--demangle",
                                  "--destroy-on-device-error",
                                  "--force-synchronization-limit",
                                  "--initcheck-address-space",
                                  "--injection-path",
                                  "--injection-path32",
                                  "--language",
                                  "--launch-timeout",
                                  "--max-connections",
                                  "--missing-barrier-init-is-fatal",
                                  "--num-callers-device",
                                  "--num-callers-host",
                                  "--num-cuda-barriers",
                                  "--nvtx",
                                  "--padding",
                                  "--port",
                                  "--print-level",
                                  "--racecheck-continue-on-deadlock",
                                  "--racecheck-deadlock-timeout",
                                  "--racecheck-detect-level",
                                  "--racecheck-fence-proxy-async",
                                  "--racecheck-indirect-barrier-dependency",
                                  "--racecheck-memcpy-async",
                                  "--racecheck-num-workers",
                                  "--racecheck-report",
                                  "--racecheck-trace-sync",
                                  "--report-device-side-allocation-failure",
                                  "--show-backtrace",
                                  "--strip-paths",
                                  "--target-processes",
                                  "--target-processes-filter",
                                  "--unused-memory-threshold",
                                  "--unused-shared-memory-report-limit"};

constexpr std::array kIdleFlags{"--check-cache-control",
                                "--check-optix",
                                "--check-optix-leaks",
                                "--detect-missing-module-unload",
                                "--force-blocking-launches",
                                "--generate-coredump",
                                "--ignore-getprocaddress-notfound",
                                "--kill",
                                "--print-session-details",
                                "--save-session-details",
                                "--support-32bit",
                                "--track-unused-memory"};

[[noreturn]] void refuse(const char* name, const char* instead) {
  throw Unsupported(fmt::format("compute-sanitizer's `{}` is not available; {}", name, instead));
}

std::string literal_regex(std::string_view text) {
  std::string regex;
  for (const char letter : text) {
    if (std::string_view("\\.[(){}*+?|^$").find(letter) != std::string_view::npos) regex += '\\';
    regex += letter;
  }
  return regex;
}

/// "kne=NAME,kns=PART" or "regex=PATTERN", where the pattern takes all that is left.
void add_kernel_filter(std::string& regex, const std::string& filter) {
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    const size_t equals = filter.find('=', start);
    if (equals == std::string::npos)
      throw UsageError("`" + filter + "` is not of the form kne=NAME, kns=PART or regex=PATTERN");
    const std::string key = filter.substr(start, equals - start);
    choose(key, {"kernel_name", "kne", "kernel_substring", "kns", "regex"});
    end = key == "regex" ? std::string::npos : filter.find(',', equals);
    const std::string value = filter.substr(equals + 1, end - equals - 1);
    const std::string pattern = checked_regex(key == "regex" ? value : literal_regex(value));
    add_alternative(regex, key == "kne" || key == "kernel_name" ? '^' + pattern + '$' : pattern);
  }
}

CheckSet checks_of_tool(const std::string& tool) {
  CheckSet checks = CheckSet::none();
  checks.memory = checks.api = tool == "memcheck";
  checks.race = tool == "racecheck";
  checks.init = tool == "initcheck";
  checks.sync = tool == "synccheck";
  return checks;
}

/// CTest takes each such line for a defect, and its words for the defect's category, so they name no place. It passes
/// over a line that does not start with a capital and a small letter.
std::string headline_of(const report::Finding& finding) {
  using enum report::Kind;
  if (finding.kind == kDataRace) return "Race reported";
  if (finding.kind == kLeak) return "Memory leak";
  if (finding.kind == kBarrierError) return "Barrier error";
  if (finding.kind == kUninitializedRead) return "Uninitialized memory read";
  const bool is_bad_access =
      finding.kind == kOutOfBounds || finding.kind == kUseAfterFree || finding.kind == kMisaligned;
  return fmt::format("{}: {}", is_bad_access ? "Invalid access" : "Error", name_of(finding.kind));
}

std::string defect_lines(const RunSettings& settings, const report::RunReport& report, report::Sources& sources) {
  const std::string prefix = printable(settings.summary_prefix);
  std::string text;
  for (const report::Reported& entry : report.findings) {
    const report::Finding& finding = entry.finding;
    if (finding.severity != report::Severity::kError && !settings.fail_on_warning) continue;
    text += fmt::format("{} {}\n", prefix, headline_of(finding));
    if (const report::Frame* frame = finding.sites.empty() ? nullptr : sources.lead(finding.sites[0].stack))
      text += fmt::format("{}     at {}\n", prefix, printable(report::short_place(*frame, sources)));
  }
  for (uint64_t left = report.shortfalls(); left != 0; --left) text += prefix + " Incomplete run\n";
  return text;
}

}  // namespace

bool parse_switch(const std::string& value) { return choose(value, {"no", "yes"}) == 1; }

void declare_sanitizer_flags(CommandLine& line, RunSettings& settings, Choices& chosen) {
  line.heading("For scripts written for compute-sanitizer, whose other flags are taken too");
  line.option("--tool", "NAME", "Only the checks of memcheck, racecheck, initcheck or synccheck, and its defaults",
              [&](const std::string& value) {
                choose(value, {"memcheck", "racecheck", "initcheck", "synccheck"});
                chosen.tool = value;
              });
  const auto check_switch = [&](const char* name, const char* check, const std::vector<std::string>& values) {
    line.option(name, "VALUE", "", [&chosen, check, values](const std::string& value) {
      chosen.switched_checks[check] = values[choose(value, values)] != "no";
    });
  };
  check_switch("--leak-check", "leak", {"full", "no"});
  check_switch("--report-api-errors", "api", {"all", "extended", "explicit", "no"});
  check_switch("--track-stream-ordered-races", "stream", {"all", "use-before-alloc", "use-after-free", "no"});
  line.option("--kernel-name,--kernel-regex", "FILTER", "",
              [&](const std::string& value) { add_kernel_filter(settings.options.kernel, value); });
  line.option("--kernel-name-exclude,--kernel-regex-exclude", "FILTER", "",
              [&](const std::string& value) { add_kernel_filter(settings.options.kernel_exclude, value); });
  line.option("--prefix", "TEXT", "", [&](const std::string& value) { settings.summary_prefix = value; });

  for (const char* name : kIdleOptions)
    line.option(name, "VALUE", "", [&, name](auto&) { chosen.without_effect.emplace_back(name); });
  for (const char* name : kIdleFlags)
    line.option(name, "", "", [&, name](auto&) { chosen.without_effect.emplace_back(name); });

  line.option("--xml", "", "", [](auto&) { refuse("--xml", "use --json or --sarif"); });
  for (const char* name : {"--save", "--read"})
    line.option(name, "FILE", "", [name](auto&) { refuse(name, "use --json or --sarif"); });
  line.option("--preload-library", "FILES", "",
              [](auto&) { refuse("--preload-library", "set LD_PRELOAD, which is kept"); });
  line.option("--mode", "MODE", "", [](const std::string& value) {
    if (value != "launch-and-attach") refuse("--mode", "use `warpgrind env` to start the program yourself");
  });
}

void apply_choices(const Choices& chosen, RunSettings& settings) {
  const bool as_tool = !chosen.tool.empty();
  CheckSet& checks = settings.options.checks;
  checks = chosen.checks.value_or(as_tool ? checks_of_tool(chosen.tool) : CheckSet{});
  // The switches are memcheck's, and scripts that loop over the tools pass them to all.
  if (!as_tool || chosen.tool == "memcheck") {
    for (const auto& [name, on] : chosen.switched_checks) *report::find_check(checks, name) = on;
  }

  settings.error_status = chosen.error_status.value_or(as_tool ? 0 : 1);
  if (as_tool && settings.error_status == 0) settings.error_status.reset();
  const bool output_taken = settings.json == "-" || settings.sarif == "-" || settings.new_suppressions == "-";
  if (as_tool && settings.log_file.empty() && !output_taken) settings.log_file = std::string("-");
  expand_log_name(settings.log_file, 0);
  settings.tool = chosen.tool;
  settings.options.reports_unwritten_reads = chosen.tool == "initcheck";
  if (!chosen.without_effect.empty()) {
    settings.notes.push_back(
        fmt::format("these flags of compute-sanitizer have no effect here: {}", fmt::join(chosen.without_effect, " ")));
  }
}

std::string expand_log_name(const std::string& name, int pid) {
  std::string expanded;
  for (size_t at = 0; at < name.size(); ++at) {
    const std::string_view rest = std::string_view(name).substr(at);
    if (rest[0] != '%') {
      expanded += rest[0];
    } else if (rest.starts_with("%%") || rest.starts_with("%p")) {
      expanded += name[++at] == '%' ? "%" : std::to_string(pid);
    } else if (const size_t close = rest.find('}'); rest.starts_with("%q{") && close != std::string_view::npos) {
      const char* value = std::getenv(std::string(rest.substr(3, close - 3)).c_str());
      expanded += value != nullptr ? value : "";
      at += close;
    } else {
      throw UsageError("--log-file: % may start only %p, %q{VARIABLE} or %%");
    }
  }
  return expanded;
}

std::string sanitizer_summary(const RunSettings& settings, const report::RunReport& report, report::Sources& sources) {
  const std::string prefix = printable(settings.summary_prefix);
  const uint64_t warnings = report.count(report::Severity::kWarning);
  const uint64_t errors = report.count(report::Severity::kError) + report.shortfalls();
  const auto plain = [](uint64_t count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  const std::string racecheck =
      fmt::format("{} RACECHECK SUMMARY: {} displayed ({}, {})\n", prefix, plain(errors + warnings, "hazard"),
                  plain(errors, "error"), plain(warnings, "warning"));
  const bool is_read_by_tools = !settings.tool.empty() || !settings.log_file.empty();  // CTest always names a log
  return fmt::format("{}{}{} ERROR SUMMARY: {}\n", is_read_by_tools ? defect_lines(settings, report, sources) : "",
                     settings.tool == "racecheck" ? racecheck : "", prefix,
                     plain(errors + (settings.fail_on_warning ? warnings : 0), "error"));
}

}  // namespace wg::cli
