// Where a run's text and report files go.
#pragma once

#include <string>
#include <string_view>

#include "cli/run/settings.h"
#include "report/render/run_report.h"
#include "support/file_descriptor.h"

namespace wg::cli {

/// warpgrind's own text: standard error, standard output or --log-file.
class Log {
 public:
  /// `pid` fills in %p. Throws InputError.
  Log(const RunSettings& settings, int pid);

  /// What a log file does not take goes to standard error.
  void write(std::string_view text) const;
  /// Why text was lost, if some was. A stream that is closed, or whose reader has gone, is the user's choice.
  const std::string& failure() const { return failure_; }
  bool is_terminal() const { return isatty(fd_) == 1; }
  bool colour() const { return colour_; }

 private:
  FileDescriptor file_;
  int fd_ = STDERR_FILENO;
  bool colour_ = false;
  std::string name_ = "to standard error";
  mutable std::string failure_;
};

/// Puts an incomplete report in each report file, so that a path that cannot be written is known before the run and an
/// old clean report never passes for this run's. With --merge, a file that exists is kept. Throws InputError.
void reset_report_files(const RunSettings& settings);

/// Writes the files that `settings` name, and returns what went wrong with each that failed.
std::vector<std::string> write_report_files(const RunSettings& settings, const report::RunReport& report,
                                            report::Sources& sources);

/// Writes only those that hold one run and are replaced in one step, which can be done any number of times. One that
/// fails stays as it was.
void refresh_report_files(const RunSettings& settings, const report::RunReport& report, report::Sources& sources);

/// Marks the files that --merge adds to as incomplete, when this run is not in them as it should be.
void revoke_merged_files(const RunSettings& settings);

std::string current_folder();

}  // namespace wg::cli
