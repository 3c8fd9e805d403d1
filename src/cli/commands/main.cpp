#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "cli/command.h"
#include "cli/own_process.h"
#include "support/printable.h"
#include "support/resource_limits.h"

namespace wg::cli {
namespace {

struct Subcommand {
  std::string_view name, summary;
  int (*main)(CommandLine&);
};

// The first is the default. One with no summary is left out of the help.
constexpr std::array kSubcommands{
    Subcommand{"run", "Run a program or a capture, and check its CUDA code (the default)", run_command},
    Subcommand{"env", "Print the same as variables, for a test runner that starts the program", env_command},
    Subcommand{"debug", "Debug its kernels at source level, forwards and backwards", debug_command},
    Subcommand{"explain", "Say why a build, an import or a run failed, from its log", explain_command},
    Subcommand{"doctor", "Check that this machine can build and run CUDA code", doctor_command},
    Subcommand{"build", "Run a build within the memory there is, and add PTX or debug info", build_command},
    Subcommand{"inspect", "Show what a binary holds, and whether an edit is in it", inspect_command},
    Subcommand{"collect", "", collect_command},
};

void print_help(std::FILE* to) {
  fmt::print(to,
             "warpgrind builds, checks and debugs CUDA code, with or without a GPU.\n\n"
             "Usage: warpgrind [run] [options] [--] PROGRAM [ARGS...]\n"
             "       warpgrind COMMAND [options]\n\nCommands:\n");
  for (const Subcommand& command : kSubcommands) {
    if (!command.summary.empty()) fmt::print(to, "  {:<10}{}\n", command.name, command.summary);
  }
  fmt::print(to,
             "\n`warpgrind COMMAND --help` lists a command's options, and `warpgrind --version` gives the version.\n");
}

int fail(std::string_view message, int status) {
  std::string text = "warpgrind: ";
  for (size_t start = 0, end = 0; end != std::string_view::npos; start = end + 1) {
    end = message.find('\n', start);
    text += printable(message.substr(start, end - start)) + '\n';
  }
  std::fputs(text.c_str(), stderr);
  return status;
}

int call(const Subcommand& command, std::span<const std::string> arguments) {
  try {
    CommandLine line(command.name, command.summary, arguments);
    return command.main(line);
  } catch (const CommandLine::HelpShown&) {
    return 0;
  } catch (const UsageError& error) {
    return fail(fmt::format("{}\nTry `warpgrind {} --help`.", error.what(), command.name), kUsageStatus);
  } catch (const InputError& error) {
    return fail(error.what(), kUsageStatus);
  } catch (const std::bad_alloc&) {
    return fail(out_of_memory_text(), kFailureStatus);
  } catch (const std::logic_error& error) {
    return fail(fmt::format("internal error: {}", error.what()), kFailureStatus);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailureStatus);
  }
}

int dispatch(std::span<const std::string> arguments) {
  if (arguments.empty()) {
    print_help(stderr);
    return kUsageStatus;
  }
  const std::string& first = arguments.front();
  if (first == "--help" || first == "-h" || first == "help") {
    print_help(stdout);
    return 0;
  }
  if (first == "--version") {
    fmt::print("warpgrind {}\n", WG_VERSION);
    return 0;
  }
  const auto* named = std::ranges::find(kSubcommands, first, &Subcommand::name);
  return named == kSubcommands.end() ? call(kSubcommands.front(), arguments) : call(*named, arguments.subspan(1));
}

int dispatch_and_flush(std::span<const std::string> arguments) {
  const int status = dispatch(arguments);
  if (std::fflush(stdout) == 0) return status;
  return fail("cannot write to standard output: " + error_text(errno), kUsageStatus);
}

}  // namespace
}  // namespace wg::cli

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  return wg::cli::run_guarded([&] { return wg::cli::dispatch_and_flush(arguments); });
}
