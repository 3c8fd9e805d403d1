#include "cli/run/captures.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "report/render/sources.h"
#include "snapshot/file.h"

namespace wg::cli {
namespace {

constexpr size_t kMostSourceBytes = 64 << 20;

}  // namespace

void check_capture_path(const RunSettings& settings) {
  const std::string& path = settings.options.capture;
  if (path.empty()) return;
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode))
    throw UsageError("cannot write " + path + ": it is a folder");
  if (access(path.substr(0, path.rfind('/') + 1).c_str(), W_OK) != 0)
    throw UsageError("cannot write " + path + ": " + std::strerror(errno));
}

void complete_capture(const std::string& draft, const std::string& path,
                      const std::function<void(report::Stack&)>& resolve) {
  snapshot::publish_draft(draft, path, [&](snapshot::Snapshot& snapshot) {
    report::Sources judge("");
    std::set<std::string> files;
    for (const auto& [file, text] : std::exchange(snapshot.sources, {})) {
      if (!judge.is_library({.file = report::normal_path(file)})) files.insert(report::normal_path(file));
    }
    const auto complete = [&](report::Stack& stack) {
      resolve(stack);
      for (const report::Frame& frame : stack) {
        if (frame.line != 0 && !judge.is_library(frame)) files.insert(frame.file);
      }
    };
    complete(snapshot.stack);
    for (snapshot::Buffer& buffer : snapshot.buffers) {
      complete(buffer.made.stack);
      complete(buffer.freed.stack);
    }
    size_t bytes = 0;
    for (const std::string& file : files) {
      std::optional<std::string> text = report::read_source(file);
      bytes += text ? text->size() : 0;
      if (text && bytes <= kMostSourceBytes) snapshot.sources[file] = std::move(*text);
    }
  });
}

void remove_capture_draft(const std::string& path, int pid) { unlink(fmt::format("{}.draft-{}", path, pid).c_str()); }

void prepare_replay(RunSettings& settings) {
  RunOptions& options = settings.options;
  if (settings.command.size() > 1) throw UsageError("a capture takes no arguments; options go before it");
  if (options.on_gpu || !options.capture.empty() || settings.launches || !settings.timelines.empty() ||
      !settings.coverage.empty())
    throw UsageError(
        "a capture is one launch for the engine: it takes none of --on gpu, --capture, --launches, --timeline and "
        "--coverage");
  snapshot::Snapshot snapshot = snapshot::read_snapshot(settings.command[0], snapshot::Contents::kVerify);
  options.checks.stream = options.checks.leak = false;
  if (snapshot.architecture != 90) options.arch = fmt::format("sm_{}", snapshot.architecture);
  settings.replayed = snapshot.gpu.empty() ? snapshot.program : fmt::format("{} ({})", snapshot.program, snapshot.gpu);
  if (settings.replayed.empty()) settings.replayed = "a program";
  settings.recorded_sources = std::make_shared<const std::map<std::string, std::string>>(std::move(snapshot.sources));
}

}  // namespace wg::cli
