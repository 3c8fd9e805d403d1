// Does a compile that `warpgrind build --ptx-only` put off. A run's library starts it, and reads the answer from its
// standard output, as fields that each end in a NUL:
//
//   warpgrind-deferred BINARY ID kernel NAME     kernel PTX, if it can be had alone, or else as for `file`
//   warpgrind-deferred BINARY ID file            file PTX
//   warpgrind-deferred BINARY ID library HOST    library PATH SOURCE
//   and for any of them                          error MESSAGE HELP SOURCE LINE
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <exception>

#include "builds/defer/completion.h"
#include "builds/explain/explain.h"
#include "builds/machine/files.h"
#include "builds/machine/subprocess.h"
#include "support/printable.h"
#include "support/process_table.h"
#include "support/trimmed.h"

namespace wg::builds {
namespace {

constexpr const char* kBuildAgain =
    "build again; with `warpgrind build --ptx-only --eager`, nothing is left for the run";

Words explained(const Recipe& recipe, const CompileError& error) {
  const Words lines = split_any(error.what(), "\n");
  const auto first = std::ranges::find_if(lines, [](const std::string& line) { return has_text(line, "error"); });
  const std::string said(trimmed(first != lines.end() ? *first : lines.back()));
  const std::string source = full_path(recipe.source, recipe.folder);
  const Explanation explanation =
      explain(shell_command(Words{"nvcc", "-arch=sm_" + recipe.arch, "-c", source}) + "\n" + error.what());
  const bool is_known =
      !explanation.causes.empty() && !is_one_of(explanation.causes[0].id, {"no-failure", "error-not-in-log"});
  const Cause cause =
      is_known ? explanation.causes[0] : Cause{.file = explanation.arose_at.file, .line = explanation.arose_at.line};
  Words help;
  if (is_known)
    help.push_back((cause.certain ? "" : "possibly: ") + cause.summary + (cause.summary.ends_with('.') ? "" : "."));
  for (const std::string& step : split_any(cause.fix, "\n"))
    help.push_back(step.starts_with("$ ") ? "`" + step.substr(2) + "`" : step);
  help.push_back("The compiler's whole output is in " + error.log);
  return {"error",
          fmt::format("{} does not compile, which the build had put off finding out: {}", short_path(source), said),
          joined(help, " "), cause.file, std::to_string(cause.line)};
}

Words answer(const std::string& binary, const std::string& id, const std::string& what, const std::string& detail) try {
  const std::optional<Recipe> recipe = find_recipe(binary::Elf::open(binary), id);
  if (!recipe) {
    return {"error", binary + " no longer says how to compile the code that its build put off",
            "if it was rebuilt during the run, run again; otherwise its section .warpgrind.deferred has been removed",
            "", ""};
  }
  try {
    Completion completion(*recipe);
    if (what == "library")
      return {"library", completion.library(detail, folder_of(own_executable())),
              full_path(recipe->source, recipe->folder)};
    if (std::optional<std::string> ptx = what == "kernel" ? completion.kernel_ptx(detail) : std::nullopt)
      return {"kernel", *ptx};
    return {"file", completion.file_ptx()};
  } catch (const CompileError& error) {
    return explained(*recipe, error);
  }
} catch (const std::exception& error) {
  return {"error", fmt::format("the code that the build of {} put off cannot be compiled: {}", binary, error.what()),
          kBuildAgain, "", ""};
}

}  // namespace
}  // namespace wg::builds

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fputs("warpgrind-deferred is started by a run, and is of no use by itself.\n", stderr);
    return 2;
  }
  std::string text;
  {
    // So that an interrupted compile leaves no temporary files.
    const wg::builds::DeferredEnd clean_up_first;
    for (const std::string& field : wg::builds::answer(argv[1], argv[2], argv[3], argc > 4 ? argv[4] : ""))
      text.append(field) += '\0';
  }
  return wg::write_all(STDOUT_FILENO, text) ? 0 : 1;
}
