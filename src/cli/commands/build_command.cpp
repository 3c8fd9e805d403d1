#include "builds/build/build.h"
#include "builds/machine/files.h"
#include "builds/machine/subprocess.h"
#include "cli/answer.h"
#include "cli/command.h"
#include "support/process_table.h"

namespace wg::cli {
namespace {

/// This command, with the folder and the variables that decide what it builds.
std::string repeatable_build(const CommandLine& line) {
  std::string text = "cd " + shell_word(builds::working_folder()) + " && ";
  for (const char* name : {"CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CUDAARCHS", "TORCH_CUDA_ARCH_LIST",
                           "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CMAKE_ARGS", "MAX_JOBS"}) {
    if (!builds::variable(name).empty())
      text.append(name).append("=").append(shell_word(builds::variable(name))) += ' ';
  }
  const builds::Words on_path = builds::find_programs("warpgrind");
  const bool is_on_path = !on_path.empty() && builds::full_path(on_path.front()) == own_executable();
  return text + shell_word(is_on_path ? "warpgrind" : own_executable()) + " build " + shell_command(line.arguments());
}

int parse_gpu(const std::string& value) {
  const std::optional<Arch> arch = Arch::parse(value);
  if (!arch || !builds::find_arch(*arch) || (arch->number > builds::default_gpu() && !is_posable(*arch))) {
    throw UsageError("`" + printable(value) +
                     "` is not a GPU that warpgrind can pose as, such as sm_80, sm_90 or sm_100");
  }
  return arch->number;
}

}  // namespace

int build_command(CommandLine& line) {
  builds::BuildOptions options;
  bool ptx = false, ptx_only = false, debug = false, no_record = false, has_arch = false;
  std::string json;
  line.flag("--ptx", "Add PTX and line info, so that the result also runs under warpgrind", ptx);
  line.flag("--ptx-only", "Build for warpgrind alone, and leave device code until a run needs it: the quickest",
            ptx_only);
  line.flag("--debug", "Build -G PTX and no machine code, for `warpgrind debug`", debug);
  line.flag("--eager", "With --ptx-only, compile everything now", options.eager);
  line.option("--arch", "ARCH", "The GPU that the run will pose as (default: sm_90)", [&](const std::string& value) {
    options.gpu = parse_gpu(value);
    has_arch = true;
  });
  line.list("--only", "GLOB", "Apply --ptx, --ptx-only or --debug to these sources only; may be repeated",
            options.only);
  line.option("--memory", "SIZE", "Memory for all compiles together, such as 24G (default: what is available)",
              [&](const std::string& value) { options.memory = parse_size_option(value); });
  line.number("-j,--jobs", "Compiles at a time, at most (default: one for each core)", options.jobs, 1, 65536);
  line.number("--stall", "Warn of a compile that uses no CPU time for N seconds (default: 30)", options.stall_seconds,
              1);
  line.flag("--no-record", "Leave the paths and checksums of the sources out of the objects", no_record);
  line.text("--json", "FILE", "Write the report as JSON; - is standard output", json);
  line.command("COMMAND", options.command);
  line.parse();
  if (int{ptx} + int{ptx_only} + int{debug} > 1)
    throw UsageError("--ptx, --ptx-only and --debug exclude each other; each gives PTX and line info");
  if (ptx) options.flavor = builds::Flavor::kPtx;
  if (ptx_only) options.flavor = builds::Flavor::kPtxOnly;
  if (debug) options.flavor = builds::Flavor::kDebug;
  const bool plain = options.flavor == builds::Flavor::kPlain;
  if (!options.only.empty() && plain) throw UsageError("--only needs --ptx, --ptx-only or --debug");
  if (has_arch && plain) throw UsageError("--arch needs --ptx, --ptx-only or --debug");
  if (options.eager && !ptx_only) throw UsageError("--eager needs --ptx-only");
  if (no_record && !plain)
    throw UsageError("--ptx, --ptx-only and --debug need the record, to tell their objects from others");
  options.command_line = repeatable_build(line);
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
