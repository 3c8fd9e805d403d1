#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "builds/explain/explain.h"
#include "cli/answer.h"
#include "cli/command.h"
#include "support/error.h"
#include "support/file_descriptor.h"
#include "support/printable.h"
#include "support/text_file.h"

namespace wg::cli {
namespace {

[[noreturn]] void fail(std::string_view action, const std::string& path) {
  throw InputError(fmt::format("cannot {} {}: {}", action, printable(path), std::strerror(errno)));
}

bool is_same_file(int fd, const std::string& path) {
  struct stat open_file{}, named{};
  return fstat(fd, &open_file) == 0 && stat(path.c_str(), &named) == 0 && S_ISREG(named.st_mode) &&
         open_file.st_dev == named.st_dev && open_file.st_ino == named.st_ino;
}

/// Whether the file holds something that no earlier answer can have left there.
bool holds_other_text(const std::string& path) {
  if (is_stream(path)) return false;
  char first = 0;
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && read(file.get(), &first, 1) == 1 && first != '{';
}

}  // namespace

int explain_command(CommandLine& line) {
  std::string json, path;
  line.text("--json", "FILE", "Write the answer as JSON; with -, to standard output in place of the text", json);
  line.operand("LOG", "The output of a build, an import or a run (default: standard input)", path,
               CommandLine::kOptional);
  line.footer("The exit status is 0 with a cause and 1 with none.");
  line.parse();

  if (path.empty() && json != "-" && holds_other_text(json)) {
    throw UsageError(
        fmt::format("--json would overwrite {0}. To explain that log, write `--json - {0}`", printable(json)));
  }
  FileDescriptor file;
  if (!path.empty() && path != "-") {
    file = FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) fail("read", path);
  } else if (isatty(STDIN_FILENO) != 0) {
    write_all(STDERR_FILENO, "Paste the log, then press Ctrl-D.\n");
  }
  const int input = file ? file.get() : STDIN_FILENO;
  if (json != "-" && is_same_file(input, json)) throw UsageError("--json names the log itself, which would be lost");
  const builds::Explanation explanation = builds::explain_stream(input);

  const bool color = wants_color(STDOUT_FILENO);
  const std::string answer = json == "-" ? render_json(explanation) : render_text(explanation, color);
  if (!write_all(STDOUT_FILENO, answer)) fail("write", "standard output");
  if (!json.empty() && json != "-") write_text_file(json, render_json(explanation));
  return explanation.causes.empty() ? 1 : 0;
}

}  // namespace wg::cli
