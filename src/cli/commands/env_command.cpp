// `warpgrind env` prints the variables under which each CUDA process checks itself. Such a process has no warpgrind for
// a parent, so at its first CUDA call it starts `warpgrind collect` beside it, with the options that `env` was given.
#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>
#include <filesystem>

#include "cli/answer.h"
#include "cli/command.h"
#include "cli/run/options.h"
#include "cli/run/supervisor.h"
#include "support/printable.h"
#include "support/process_table.h"

namespace wg::cli {
namespace {

/// glibc has closefrom() only from release 2.34.
void close_descriptors_above(int last_kept) {
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : open) {
    if (descriptor > last_kept) close(descriptor);
  }
}

RunSettings parse_env_settings(CommandLine& line, Starter starter, bool& plain) {
  line.flag("--plain", "Print NAME=value, unquoted and without `export`", plain);
  line.footer("Example:\n  (eval \"$(warpgrind env --json report.json)\"; ctest -j 8)");
  RunSettings settings = parse_run_settings(line, starter);
  if (settings.schedules > 1)
    throw UsageError("--schedules starts the program again, which only `warpgrind run` can do");
  if (settings.json == "-" || settings.sarif == "-" || settings.new_suppressions == "-") {
    throw UsageError("the reports of many processes cannot go to standard output; name a file");
  }
  return settings;
}

/// Leaves the process's family and session, so that its wait() and its killer's signals do not find the collector.
void detach(report::SpoolHeader& header, bool keep_output) {
  const pid_t collector = fork();
  if (collector != 0) {
    header.collector = collector;
    _exit(collector > 0 ? 0 : kFailureStatus);
  }
  setsid();
  // Whoever reads the program's pipes waits for every writer to close them.
  const FileDescriptor nowhere(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(nowhere.get(), STDIN_FILENO);
  if (!keep_output) dup2(nowhere.get(), STDOUT_FILENO);
}

void watch(pid_t process, const RunSettings& settings, const report::Spool& spool, Collector& collector) {
  const HeldSignals signals;
  const Clock::time_point started = Clock::now();
  bool timed_out = false;
  while (!collector.has_begun() || collector.is_checking(process)) {
    // Its goodbye may have been lost.
    const bool running = !spool.header().awaits_verdict && is_running(process);
    if (running && !timed_out && settings.timeout != 0 && Clock::now() - started >= Seconds(settings.timeout)) {
      timed_out = true;
      collector.timed_out();
      kill(process, SIGKILL);
    }
    if (collector.poll()) continue;
    if (!running) return;
    signals.wait(kPollInterval);
  }
}

}  // namespace

int env_command(CommandLine& line) {
  bool plain = false;
  const RunSettings settings = parse_env_settings(line, Starter::kUser, plain);
  const std::string libraries = library_folder();
  if (confuses_loader(libraries)) {
    throw Unsupported("the dynamic loader cannot take a path with : ; or $ in it; move warpgrind out of " + libraries +
                      ", or use `warpgrind run`");
  }
  if (const auto missing = settings.options.on_gpu ? missing_driver() : std::nullopt)
    throw Unsupported(missing->message);
  if (!settings.options.capture.empty()) throw UsageError("--capture saves one launch of one run; use `warpgrind run`");
  load_suppressions(settings);
  if (settings.log_file.find('%') == std::string::npos) Log(settings, 0).write("");
  reset_report_files(settings);
  reset_activity_files(settings);

  report::Destination destination{.collector = {own_executable(), "collect", "--merge", "--folder", current_folder()}};
  destination.collector.insert(destination.collector.end(), settings.stated.begin(), settings.stated.end());
  destination.collector.insert(destination.collector.end(), line.arguments().begin(), line.arguments().end());
  Variables variables = preload_variables(libraries, settings.options, destination);
  if (!settings.timelines.empty()) add_nvtx_variable(variables, libraries, settings.options);
  std::string text;
  for (const auto& [name, value] : variables) {
    if (plain && value.find('\n') != std::string::npos)
      throw Unsupported(fmt::format("{} has a line break in it, which --plain cannot print", name));
    text += fmt::format("{}{}={}\n", plain ? "" : "export ", name, plain ? value : script_word(value));
  }
  write_text("", text);
  return 0;
}

int collect_command(CommandLine& line) {
  std::string folder;
  bool plain = false;
  line.text("--folder", "FOLDER", "", folder);
  const RunSettings settings = parse_env_settings(line, Starter::kProgram, plain);
  if (folder.empty()) throw UsageError("`collect` is started by programs that run under `warpgrind env`");
  if (chdir(folder.c_str()) != 0) throw InputError("cannot enter " + folder + ": " + std::strerror(errno));
  close_descriptors_above(report::kCollectorSpoolFd);

  const pid_t process = getppid();
  report::Spool spool{FileDescriptor(report::kCollectorSpoolFd)};
  Collector collector(settings, spool, process);
  detach(spool.header(), settings.log_file == "-");
  watch(process, settings, spool, collector);
  if (const int status = spool.header().abrupt_status; status != report::SpoolHeader::kPending)
    collector.program_exited(status);
  spool.header().verdict = collector.finish().value_or(report::SpoolHeader::kProgramsOwn);
  return 0;
}

}  // namespace wg::cli
