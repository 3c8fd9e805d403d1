#include "builds/build/build.h"
#include "builds/machine/files.h"
#include "builds/machine/subprocess.h"
#include "cli/answer.h"
#include "cli/command.h"
#include "support/process_table.h"

namespace wg::cli {

int build_command(CommandLine& line) {
  builds::BuildOptions options;
  bool ptx = false, debug = false, no_record = false;
  std::string json;
  line.flag("--ptx", "Add PTX and line info for the architectures being built", ptx);
  line.flag("--debug", "Build -G PTX and no machine code, for `warpgrind debug`", debug);
  line.list("--only", "GLOB", "Apply --ptx or --debug to these sources only; may be repeated", options.only);
  line.option("--memory", "SIZE", "Memory for all compiles together, such as 24G (default: what is available)",
              [&](const std::string& value) { options.memory = parse_size_option(value); });
  line.number("-j,--jobs", "Compiles at a time, at most (default: one for each core)", options.jobs, 1, 65536);
  line.number("--stall", "Warn of a compile that uses no CPU time for N seconds (default: 30)", options.stall_seconds,
              1);
  line.flag("--no-record", "Leave the paths and checksums of the sources out of the objects", no_record);
  line.text("--json", "FILE", "Write the report as JSON; - is standard output", json);
  line.command("COMMAND", options.command);
  line.parse();
  if (ptx && debug) throw UsageError("--ptx and --debug exclude each other; --debug includes PTX and line info");
  if (!options.only.empty() && !ptx && !debug) throw UsageError("--only needs --ptx or --debug");
  if (no_record && (ptx || debug))
    throw UsageError("--ptx and --debug need the record, to tell their objects from others");
  if (ptx) options.flavor = builds::Flavor::kPtx;
  if (debug) options.flavor = builds::Flavor::kDebug;
  options.record = !no_record;
  options.keep_stdout_clear = json == "-";

  // A path that cannot be written should be known before an hour's build, and an old report should not outlive it.
  if (!json.empty() && json != "-" && !is_stream(json)) write_text_file(json, "");
  const builds::BuildResult result =
      builds::run_build(options, builds::full_path(builds::folder_of(own_executable()) + "/../lib/warpgrind"));
  write_all(STDERR_FILENO, builds::render_text(result, wants_color(STDERR_FILENO)));
  if (!json.empty()) write_json(json, builds::render_json(result, options));
  builds::end_like(result.wait_status);
}

}  // namespace wg::cli
