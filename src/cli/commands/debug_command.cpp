// `warpgrind debug`: kernels at source level, forwards and backwards.
#include "cli/command.h"
#include "cli/debug/dap.h"
#include "cli/debug/prompt.h"
#include "cli/run/options.h"
#include "cli/run/program.h"

namespace wg::cli {

int debug_command(CommandLine& line) {
  bool batch = false, dap = false;
  std::vector<std::string> commands;
  line.list("--ex", "COMMAND", "Run a command first; also -ex", commands);
  line.option("-x", "FILE", "Run the commands in a file first",
              [&](const std::string& file) { commands.push_back("source " + file); });
  line.flag("--batch", "Leave after those commands", batch);
  line.flag("--dap", "Speak the Debug Adapter Protocol on standard input and output", dap);
  line.footer(
      "`help` at the prompt lists the commands. With --batch, the exit status is 1 if the last command failed.");
  line.respell({{"-ex", "--ex"}, {"-batch", "--batch"}, {"--args", "--"}});  // gdb's
  line.excuse_command_if(dap);                                               // an editor names the program itself
  Session session(parse_run_settings(line, Starter::kDebugger));
  if (session.settings.schedules != 1 || session.settings.timeout != 0)
    throw UsageError("the debugger takes neither --schedules nor --timeout; --seed chooses a schedule");
  if (session.settings.options.on_gpu || !session.settings.options.capture.empty())
    throw UsageError(
        "the debugger runs kernels on the CPU; save a launch with `warpgrind run --capture FILE`, and debug that file");
  if (dap && (batch || !commands.empty())) throw UsageError("--dap takes no commands");
  if (dap) return serve_dap(session);

  program_for(session.settings);
  Console console(session);
  bool fine = true;
  for (const std::string& command : commands) {
    if (!console.finished()) fine = console.execute(command);
  }
  if (batch && console.is_listing()) throw UsageError("`commands` has no `end`");
  if (!batch) converse(console);
  return batch && !fine ? 1 : 0;
}

}  // namespace wg::cli
