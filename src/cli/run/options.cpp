#include "cli/run/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "cli/answer.h"
#include "cli/run/captures.h"
#include "cli/run/outputs.h"
#include "cli/run/sanitizer_flags.h"
#include "cli/run/settings_file.h"
#include "report/render/run_report.h"
#include "snapshot/file.h"
#include "support/arch.h"
#include "support/printable.h"
#include "support/spelling.h"
#include "support/text_file.h"

namespace wg::cli {
namespace {

constexpr int kMostDevices = 16;
constexpr int kMostSms = 1024;
constexpr int kMostJobs = 1024;
constexpr uint64_t kMostSchedules = 1'000'000;
constexpr double kMostSeconds = 1e9;

CheckSet parse_checks(const std::string& list) {
  CheckSet checks = CheckSet::none();
  std::vector<std::string> names = report::check_names({});
  names.insert(names.begin(), {"all", "none"});
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
    end = list.find(',', start);
    const std::string& name = names[choose(list.substr(start, end - start), names)];
    if (name == "all") checks = {};
    if (bool* check = report::find_check(checks, name)) *check = true;
  }
  return checks;
}

double parse_seconds(const std::string& text) {
  char* end = nullptr;
  const double seconds = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !(seconds >= 0 && seconds <= kMostSeconds)) {
    throw UsageError("`" + text + "` is not a number of seconds");
  }
  return seconds;
}

Arch parse_posed_gpu(const std::string& value) {
  const std::optional<Arch> arch = Arch::parse(value);
  if (arch && is_posable(*arch)) return *arch;
  throw UsageError(fmt::format("`{}` is not one of sm_{}; from sm_90 on `a` may follow, and from sm_100 on `f`", value,
                               fmt::join(posable_gpus(), ", sm_")));
}

void declare_device(CommandLine& line, RunSettings& settings) {
  RunOptions& options = settings.options;
  line.heading("Where kernels run");
  line.option("--on", "cpu|gpu", "The engine, which has every check (default), or a real GPU",
              [&](const std::string& value) { options.on_gpu = choose(value, {"cpu", "gpu"}) == 1; });
  line.option("--arch", "ARCH", "The GPU to pose as, from sm_70 to sm_121a (default: sm_90a, or the program's own)",
              [&](const std::string& value) {
                options.arch = "sm_" + parse_posed_gpu(value).text();
                options.arch_is_given = true;
              });
  line.number("--devices", "How many (default: 1)", options.devices, 1, kMostDevices);
  line.number("--sms", "How many SMs each has (default: as the usual GPU of --arch)", options.sms, 1, kMostSms);
  line.number("-j,--jobs", "Threads that run blocks (default: one for each core)", options.jobs, 1, kMostJobs);
}

constexpr uint64_t kMostTestBudget = 1'000'000'000;

void declare_checks(CommandLine& line, RunSettings& settings, Choices& chosen) {
  RunOptions& options = settings.options;
  line.heading("What to check");
  line.option("--check", "LIST", "all (default), none, or any of memory,init,race,sync,stream,leak,api,numeric",
              [&](const std::string& value) { chosen.checks = parse_checks(value); });
  line.flag("--strict", "Make warnings errors; report same-value races and any stored garbage", options.strict);
  line.flag("--deterministic", "Also report floating-point atomic additions that nothing orders",
            options.deterministic);
  line.flag("--predict-overflow", "List each address that is computed in 32 bits, with the size at which it wraps",
            options.predicts_overflow);
  line.option("--kernel", "REGEX", "Check only the kernels whose name has a match; the others just run",
              [&](const std::string& value) { add_alternative(options.kernel, checked_regex(value)); });
  line.number("-s,--launch-skip", "Leave the first N matching launches unchecked", options.launch_skip);
  line.number("-c,--launch-count", "Check only N matching launches", options.launch_count);
  line.number("--sample-blocks", "Check only N blocks of each launch", options.sample_blocks, 1);
  line.number("--seed", "The order of warps and blocks (default: 1, the natural order)", options.seed, 0,
              std::numeric_limits<int64_t>::max());
  line.number("--schedules", "Run the program N times, with seeds from --seed up", settings.schedules, 1,
              kMostSchedules);
  line.option("--other-orders", "yes|no", "Whether kernels that pass flags also run in other orders (default: yes)",
              [&](const std::string& value) { options.tries_other_orders = parse_switch(value); });
  line.option("--timeout", "SECONDS", "Stop the program after this long",
              [&](const std::string& value) { settings.timeout = parse_seconds(value); });
  line.number("--test-budget", "Under pytest, stop a test after N billion instructions (default: 100; 0: never)",
              options.test_budget, 0, kMostTestBudget);
}

void declare_verdict(CommandLine& line, RunSettings& settings, Choices& chosen) {
  line.heading("What fails the run");
  line.option("--error-exitcode", "N", "The exit status if there is an error (default: 1)",
              [&](const std::string& value) {
                chosen.error_status = static_cast<int>(CommandLine::parse_number(value, 0, 255));
              });
  line.option("--fail-on", "LEVEL", "error (default) or warning",
              [&](const std::string& value) { settings.fail_on_warning = choose(value, {"error", "warning"}) == 1; });
  line.option("--require-cuda-init", "yes|no", "Whether a program that makes no CUDA call fails (default: yes)",
              [&](const std::string& value) { settings.require_cuda = parse_switch(value); });
  line.list("--suppressions", "FILE", "Leave out the findings that this file lists", settings.suppressions);
  line.text("--gen-suppressions", "FILE", "Add an entry for each finding to this file", settings.new_suppressions);
}

void declare_output(CommandLine& line, RunSettings& settings) {
  line.heading("Reports");
  line.text("--json", "FILE", "Write the report as JSON too; - is standard output", settings.json);
  line.text("--sarif", "FILE", "Write the report as SARIF 2.1.0 too", settings.sarif);
  line.flag("--merge", "Add to the report files instead of replacing them", settings.merge);
  line.text("--log-file", "FILE", "Write the text here instead of to standard error", settings.log_file);
  line.number("--print-limit", "Show only N findings in full (default: 100; 0: all)", settings.print_limit);
  line.flag("-q,--quiet", "Print nothing for a complete run with no findings", settings.quiet);
  line.option("--color,--colour", "WHEN", "auto (default), always or never", [&](const std::string& value) {
    settings.colour = static_cast<RunSettings::Colour>(choose(value, {"auto", "always", "never"}));
  });
  line.option("--progress", "SECONDS", "How often a long run says where it is; 0: never",
              [&](const std::string& value) { settings.progress = parse_seconds(value); });
}

void declare_activity(CommandLine& line, RunSettings& settings) {
  line.heading("What ran");
  line.flag("--launches", "List each kernel as it starts, with its arguments, binary and source", settings.launches);
  line.option("--timeline", "FILE", "Draw the streams: FILE.html is a page, and FILE.json is for Perfetto",
              [&](const std::string& value) {
                if (!value.ends_with(".html") && !value.ends_with(".json"))
                  throw UsageError("`" + value + "` ends in neither .html, for a page, nor .json, for Perfetto");
                settings.timelines.push_back(value);
              });
  line.option("--coverage", "FILE", "Write the line coverage of device code, in lcov's format",
              [&](const std::string& value) {
                if (value.empty() || value == "-") throw UsageError("name a file");
                settings.coverage = value;
              });
}

void declare_gpu(CommandLine& line, RunOptions& options) {
  line.heading("Captures, and a real GPU");
  line.option("--capture", "FILE", "Save the first launch that --kernel and --launch-skip choose",
              [&](const std::string& value) {
                if (value.empty() || value == "-" || is_stream(value)) throw UsageError("name a file");
                options.capture = report::normal_path(value.starts_with('/') ? value : current_folder() + '/' + value);
              });
  line.option("--deep-checks", "yes|no", "With --on gpu: run the first launches on the engine too (default: yes)",
              [&](const std::string& value) { options.deep_checks = parse_switch(value); });
  line.flag("--compare", "With --on gpu: run launches on the engine too, and compare the results", options.compare);
  line.option("--guard-budget", "SIZE",
              "With --on gpu: what small allocations may waste on guards (default: 64M and a share)",
              [&](const std::string& value) { options.guard_budget = value == "0" ? 0 : parse_size_option(value); });
}

/// An option that has a meaning only on the engine, or only on a GPU.
struct ModeOption {
  std::string_view name;
  bool is_for_gpu;
  bool is_set;
};

auto mode_options(const RunSettings& settings) {
  const RunOptions& options = settings.options;
  return std::to_array<ModeOption>({{"--deep-checks", true, !options.deep_checks},
                                    {"--compare", true, options.compare},
                                    {"--guard-budget", true, options.guard_budget.has_value()},
                                    {"--arch", false, options.arch != RunOptions{}.arch},
                                    {"--devices", false, options.devices != 1},
                                    {"--sms", false, options.sms != 0},
                                    {"--schedules", false, settings.schedules > 1},
                                    {"--coverage", false, !settings.coverage.empty()}});
}

/// One file serves every command, on the engine and on a GPU, so what is for another is passed over, and not refused.
bool applies(const std::string& name, const CommandLine& line, Starter starter, const RunSettings& settings) {
  for (const ModeOption& option : mode_options(settings)) {
    if (option.name == name && option.is_for_gpu != settings.options.on_gpu) return false;
  }
  if (starter != Starter::kRun && (name == "--schedules" || name == "--capture")) return false;
  if (starter == Starter::kDebugger && (name == "--on" || name == "--timeout")) return false;
  if (name == "--check" && line.has("--tool")) return false;
  return name == "--suppressions" || !line.has(name);
}

void apply_settings_file(SettingsFile file, const CommandLine& line, Starter starter, RunSettings& settings) {
  std::ranges::stable_partition(file.options, [](const StatedOption& option) { return option.name == "--on"; });
  for (const StatedOption& option : file.options) {
    if (!applies(option.name, line, starter, settings)) continue;
    for (const std::string& value : option.values) {
      try {
        line.add(option.name, value);
      } catch (const UsageError& error) {
        throw InputError(fmt::format("{}: {}: {}", option.place, option.name.substr(2), printable(error.what())));
      }
      settings.stated.push_back(value.empty() ? option.name : option.name + '=' + value);
    }
  }
  if (!settings.stated.empty())
    settings.notes.push_back(printable(fmt::format("{} adds {}", file.path, shell_command(settings.stated))));
}

void check_mode(const RunSettings& settings) {
  if (!settings.options.capture.empty() && settings.schedules > 1)
    throw UsageError("--capture takes one run, and --schedules makes several");
  for (const auto& [name, is_for_gpu, is_set] : mode_options(settings)) {
    if (!is_set || is_for_gpu == settings.options.on_gpu) continue;
    throw UsageError(std::string(name) +
                     (is_for_gpu ? " needs `--on gpu`" : " is for the engine, and does not go with `--on gpu`"));
  }
}

void check_outputs_differ(const RunSettings& settings) {
  std::vector<std::string> files{settings.json, settings.sarif, settings.log_file, settings.coverage,
                                 settings.options.capture};
  files.insert(files.end(), settings.timelines.begin(), settings.timelines.end());
  for (const std::string& file : settings.suppressions) {
    if (std::ranges::count(files, file) != 0)
      throw UsageError("a report would overwrite the suppressions file " + file);
  }
  files.push_back(settings.new_suppressions);
  for (const std::string& file : files) {
    if (file.empty() || file == "/dev/null" || std::ranges::count(files, file) == 1) continue;
    throw UsageError("two reports cannot both go to " + (file == "-" ? "standard output" : file));
  }
}

}  // namespace

RunSettings parse_run_settings(CommandLine& line, Starter starter) {
  RunSettings settings;
  Choices chosen;
  std::string settings_file;
  if (starter == Starter::kRun || starter == Starter::kDebugger) line.command("PROGRAM", settings.command);
  line.text("--settings", "FILE",
            "The project's settings, or none (default: the nearest warpgrind.toml or pyproject.toml)", settings_file);
  declare_device(line, settings);
  declare_checks(line, settings, chosen);
  declare_verdict(line, settings, chosen);
  declare_output(line, settings);
  declare_activity(line, settings);
  declare_gpu(line, settings.options);
  declare_sanitizer_flags(line, settings, chosen);
  line.parse();

  if (starter != Starter::kProgram && settings_file != "none") {
    std::optional<SettingsFile> file =
        settings_file.empty() ? find_settings_file(line, settings.notes) : read_settings_file(settings_file, line);
    if (file) apply_settings_file(std::move(*file), line, starter, settings);
  }
  apply_choices(chosen, settings);
  // Only a serial run is sure to repeat from its seed.
  if (settings.schedules > 1 && settings.options.jobs == 0) settings.options.jobs = 1;
  if (settings.schedules > 1) settings.options.tries_other_orders = false;
  check_mode(settings);
  check_outputs_differ(settings);
  if (settings.options.on_gpu) settings.options.command = shell_command(settings.command);
  if (!settings.command.empty() && snapshot::is_snapshot_file(settings.command[0])) prepare_replay(settings);
  return settings;
}

}  // namespace wg::cli
