// `warpgrind run`: checks a program and its child processes.
#include <fmt/core.h>

#include <system_error>

#include "cli/command.h"
#include "cli/run/captures.h"
#include "cli/run/options.h"
#include "cli/run/supervisor.h"

namespace wg::cli {
namespace {

/// Runs the program once for each seed. Only the first run's output is shown: the others would repeat it.
void run_schedules(const RunSettings& settings, const ProgramStart& program, const std::string& libraries,
                   const report::Spool& spool, Collector& collector, Supervisor& supervisor) {
  const report::Destination destination{report::shared_path(spool.fd()), spool.header().token};
  RunOptions options = settings.options;
  int first_status = 0;
  for (uint64_t run = 0; run < settings.schedules && !supervisor.stopped() && !collector.has_gaps();
       ++run, ++options.seed) {
    collector.begin_schedule(options.seed);
    Variables variables = preload_variables(libraries, options, destination);
    if (spool.header().wanted.timeline) add_nvtx_variable(variables, libraries, options);
    const int status = supervisor.run({.path = program.path,
                                       .arguments = program.arguments,
                                       .variables = std::move(variables),
                                       .silenced = run != 0});
    if (run == 0) first_status = status;
    if (!collector.has_begun()) return;
    if (status == first_status || supervisor.stopped()) continue;
    collector.note(fmt::format("with --seed {} the program's exit status is {}, and with --seed {} it is {}",
                               options.seed, status, settings.options.seed, first_status));
  }
}

}  // namespace

int run_command(CommandLine& line) {
  line.footer(
      "Exit status: --error-exitcode if there is an error; else 125 if warpgrind could not do the job;\n"
      "else the program's own. Wrong usage is 2.");
  const RunSettings settings = parse_run_settings(line, Starter::kRun);
  const ProgramStart program = program_for(settings);
  check_capture_path(settings);

  const LibraryFolder libraries;
  report::Spool spool = report::Spool::create();
  const report::Lifeline lifeline(spool);
  spool.header().collector = getpid();
  Collector collector(settings, spool, getpid());
  reset_report_files(settings);
  reset_activity_files(settings);
  Supervisor supervisor(settings, collector);
  try {
    if (const auto obstacle = obstacle_in(program.path)) collector.gap(*obstacle);
    if (const auto missing = settings.options.on_gpu ? missing_driver() : std::nullopt) collector.gap(*missing);
    run_schedules(settings, program, libraries.path, spool, collector, supervisor);
  } catch (const std::system_error& error) {
    collector.gap({.message = error.what()});
  }
  const std::optional<int> verdict = collector.finish();
  const int own_status = collector.program_status().value_or(kFailureStatus);
  supervisor.pass_on_interrupt(own_status);
  return verdict.value_or(own_status);
}

}  // namespace wg::cli
