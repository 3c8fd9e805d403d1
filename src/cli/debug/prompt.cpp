#include "cli/debug/prompt.h"

#include <fmt/format.h>
#include <histedit.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstdio>

#include "builds/machine/files.h"
#include "support/user_folders.h"

namespace wg::cli {
namespace {

constexpr int kMostRemembered = 1000;

/// Lets the signals that the session holds back act while a line is read. Ctrl-C then only drops the line.
class OpenSignals {
 public:
  OpenSignals() {
    struct sigaction interrupt{};
    interrupt.sa_handler = [](int) {};
    sigaction(SIGINT, &interrupt, &action_);
    sigset_t opened;
    sigemptyset(&opened);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&opened, signal);
    pthread_sigmask(SIG_UNBLOCK, &opened, &mask_);
  }
  OpenSignals(const OpenSignals&) = delete;
  OpenSignals& operator=(const OpenSignals&) = delete;
  ~OpenSignals() {
    pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
    sigaction(SIGINT, &action_, nullptr);
  }

 private:
  sigset_t mask_{};
  struct sigaction action_{};
};

/// Empty if there is no home.
std::string history_path() {
  std::string path = state_path("history");
  if (!path.empty()) make_folders(builds::folder_of(path));
  return path;
}

const char* prompt(EditLine* editor) {
  Console* console = nullptr;
  el_get(editor, EL_CLIENTDATA, &console);
  return console->is_listing() ? "> " : "(warpgrind) ";
}

unsigned char complete(EditLine* editor, int /*key*/) {
  Console* console = nullptr;
  el_get(editor, EL_CLIENTDATA, &console);
  const LineInfo* info = el_line(editor);
  const std::string line(info->buffer, info->cursor);
  const auto [typed, names] = console->completions(line);
  if (names.empty()) return CC_REFRESH_BEEP;
  const std::string common(names.front().begin(), std::ranges::mismatch(names.front(), names.back()).in1);
  if (common.size() > typed) el_insertstr(editor, common.c_str() + typed);
  if (common.size() > typed || names.size() == 1) return CC_REFRESH;
  write_all(STDOUT_FILENO, fmt::format("\n{}\n", fmt::join(names, "  ")));
  return CC_REDISPLAY;
}

void converse_on_terminal(Console& console) {
  std::setlocale(LC_CTYPE, "");
  const std::unique_ptr<EditLine, decltype(&el_end)> editor(el_init("warpgrind", stdin, stdout, stderr), el_end);
  const std::unique_ptr<History, decltype(&history_end)> past(history_init(), history_end);
  const std::string path = history_path();
  HistEvent event{};
  history(past.get(), &event, H_SETSIZE, kMostRemembered);
  history(past.get(), &event, H_SETUNIQUE, 1);
  history(past.get(), &event, H_LOAD, path.c_str());
  el_set(editor.get(), EL_EDITOR, "emacs");
  el_set(editor.get(), EL_SIGNAL, 1);
  el_set(editor.get(), EL_PROMPT, prompt);
  el_set(editor.get(), EL_HIST, history, past.get());
  el_set(editor.get(), EL_CLIENTDATA, &console);
  el_set(editor.get(), EL_ADDFN, "complete", "Complete a word", complete);
  for (const auto& [key, action] :
       {std::pair("^I", "complete"), {"^R", "em-inc-search-prev"}, {"^W", "ed-delete-prev-word"}})
    el_set(editor.get(), EL_BIND, key, action, nullptr);

  while (!console.finished()) {
    int count = 0;
    const char* typed = [&] {
      const OpenSignals signals;
      return el_gets(editor.get(), &count);
    }();
    const bool interrupted = count < 0 && errno == EINTR;
    if (typed == nullptr) {
      write_all(STDOUT_FILENO, "\n");
      if (interrupted) continue;
      return;
    }
    std::string line(typed);
    line.erase(line.find_last_not_of(" \t\n") + 1);
    if (!line.empty()) {
      history(past.get(), &event, H_ENTER, line.c_str());
      history(past.get(), &event, H_SAVE, path.c_str());
    }
    line.empty() ? console.repeat() : console.execute(line);
  }
}

/// A byte at a time, since the rest may be for the program.
std::optional<std::string> read_line() {
  const OpenSignals signals;
  std::string line;
  for (char letter = 0; letter != '\n'; line += letter) {
    if (read(STDIN_FILENO, &letter, 1) != 1) return line.empty() ? std::nullopt : std::optional(line);
  }
  return line.starts_with("\xef\xbb\xbf") ? line.substr(3) : line;
}

}  // namespace

void converse(Console& console) {
  if (isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1) return converse_on_terminal(console);
  while (!console.finished()) {
    const std::optional<std::string> line = read_line();
    if (!line) return;
    console.execute(*line);
  }
}

}  // namespace wg::cli
