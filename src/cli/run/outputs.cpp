#include "cli/run/outputs.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "cli/own_process.h"
#include "cli/run/sanitizer_flags.h"
#include "report/render/documents.h"
#include "report/render/suppressions.h"
#include "support/resource_limits.h"
#include "support/text_file.h"

namespace wg::cli {
namespace {

constexpr size_t kVerdictWithin = 64 << 10;  // bytes from a report's start

using Writer = std::string (*)(const report::RunReport&, report::Sources&, std::string_view earlier);

struct ReportFile {
  std::string path;
  Writer writer;
  bool adds;
  std::string_view verdict_key;  // of the boolean that says that every run in it was complete
};

std::vector<ReportFile> report_files(const RunSettings& settings) {
  const Writer json = [](auto& report, auto&, auto earlier) { return report::json_report(report, earlier); };
  std::vector<ReportFile> files{{settings.json, json, settings.merge, "complete"},
                                {settings.sarif, report::sarif_report, settings.merge, "executionSuccessful"},
                                {settings.new_suppressions, report::generate_suppressions, true}};
  std::erase_if(files, [](const ReportFile& file) { return file.path.empty(); });
  return files;
}

std::string text_of(const ReportFile& file, const report::RunReport& report, report::Sources& sources,
                    std::string_view earlier) try {
  return file.writer(report, sources, earlier);
} catch (const InputError& error) {
  throw InputError("cannot add to " + file.path + ": " + error.what());
}

/// Turns the first `"key": true` to false. It is done in place, which even a full disk allows.
void revoke_verdict(const std::string& path, std::string_view key) {
  const std::string yes = fmt::format("\"{}\": true", key), no = fmt::format("\"{}\":false", key);
  const FileDescriptor file = lock_text_file(path);
  std::string head(kVerdictWithin, '\0');
  if (read(file.get(), head.data(), head.size()) < 0) throw InputError("cannot read " + path);
  const size_t at = head.find(yes);
  if (at != std::string::npos && pwrite(file.get(), no.data(), no.size(), static_cast<off_t>(at)) < 0)
    throw InputError("cannot write " + path);
}

bool wants_colour(RunSettings::Colour choice, bool terminal) {
  if (choice != RunSettings::Colour::kAuto) return choice == RunSettings::Colour::kAlways;
  const char* refused = std::getenv("NO_COLOR");
  const char* type = std::getenv("TERM");
  return terminal && (refused == nullptr || *refused == '\0') && (type == nullptr || std::strcmp(type, "dumb") != 0);
}

}  // namespace

Log::Log(const RunSettings& settings, int pid) {
  if (settings.log_file == "-") {
    fd_ = STDOUT_FILENO;
    name_ = "to standard output";
  } else if (!settings.log_file.empty()) {
    const std::string path = expand_log_name(settings.log_file, pid);
    const int replace = settings.merge || is_stream(path) ? 0 : O_TRUNC;
    file_ = FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | replace, 0666));
    if (!file_) throw InputError("cannot write " + path + ": " + error_text(errno));
    fd_ = file_.get();
    name_ = path;
  }
  colour_ = wants_colour(settings.colour, is_terminal());
}

void Log::write(std::string_view text) const {
  if (write_shared(fd_, text) || errno == EPIPE || errno == EBADF) return;
  const int cause = errno;
  if (failure_.empty()) failure_ = "cannot write " + name_ + ": " + error_text(cause);
  if (fd_ != STDERR_FILENO) write_shared(STDERR_FILENO, text);
}

void reset_report_files(const RunSettings& settings) {
  const report::RunReport placeholder{.options = settings.options,
                                      .command = settings.command,
                                      .gaps = {{.message = "no checked program has finished yet"}},
                                      .status = kFailureStatus,
                                      .finished = false};
  report::Sources sources(current_folder());
  for (const ReportFile& file : report_files(settings)) {
    if (file.path == "-" || is_stream(file.path)) continue;
    if (!file.adds) {
      write_text_file(file.path, text_of(file, placeholder, sources, ""));
      continue;
    }
    update_text_file(file.path, [&](std::string_view earlier) {
      std::string text = text_of(file, placeholder, sources, earlier);  // also shows that `earlier` can be added to
      return earlier.empty() ? text : std::string(earlier);
    });
  }
}

std::vector<std::string> write_report_files(const RunSettings& settings, const report::RunReport& report,
                                            report::Sources& sources) {
  std::vector<std::string> failures;
  for (const ReportFile& file : report_files(settings)) {
    const auto text = [&](std::string_view earlier) { return text_of(file, report, sources, earlier); };
    try {
      if (file.path == "-") {
        if (!write_shared(STDOUT_FILENO, text(""))) throw InputError("cannot write the report: " + error_text(errno));
      } else if (file.adds) {
        update_text_file(file.path, text);
      } else {
        write_text_file(file.path, text(""));
      }
    } catch (const InputError& error) {
      failures.emplace_back(error.what());
    }
  }
  return failures;
}

void revoke_merged_files(const RunSettings& settings) {
  for (const ReportFile& file : report_files(settings)) {
    if (!file.adds || file.verdict_key.empty() || file.path == "-" || is_stream(file.path)) continue;
    try {
      revoke_verdict(file.path, file.verdict_key);
    } catch (const InputError&) {
      continue;  // the exit status still tells
    }
  }
}

void refresh_report_files(const RunSettings& settings, const report::RunReport& report, report::Sources& sources) {
  for (const ReportFile& file : report_files(settings)) {
    if (file.adds || file.path == "-" || is_stream(file.path)) continue;
    try {
      write_text_file(file.path, text_of(file, report, sources, ""));
    } catch (const InputError&) {
      continue;  // write_report_files tells of it
    }
  }
}

std::string current_folder() {
  std::array<char, PATH_MAX> path{};
  return getcwd(path.data(), path.size()) != nullptr ? path.data() : ".";
}

}  // namespace wg::cli
