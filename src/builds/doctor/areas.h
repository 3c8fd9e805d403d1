// The parts of the survey and their checks, each pair in a file of its own.
#pragma once

#include <string>
#include <vector>

#include "builds/doctor/survey.h"
#include "builds/machine/subprocess.h"

namespace wg::builds {

using Problems = std::vector<Problem>;
constexpr auto kError = Problem::Severity::kError, kWarning = Problem::Severity::kWarning,
               kNote = Problem::Severity::kNote;

/// How long a tool may take to state its version.
constexpr double kToolTimeout = 20;

/// Starts a tool so that it writes to no cache, and speaks English.
Question ask(const Words& command);
/// One printable line on why a tool gave no answer.
std::string failure_of(const Answer& answer);
/// Adds the cause that explain finds in `log`, unless a check has reported it, or else a problem with `id`.
void add_explained(Problems& problems, const std::string& log, const std::string& id, const std::string& what);

/// `site_packages` may hold a toolkit from pip.
std::vector<InstalledToolkit> find_toolkits(const std::string& root, const std::string& site_packages);
ToolkitDetails examine_toolkit(const InstalledToolkit& toolkit);
void check_toolkits(const Survey& survey, Problems& problems);
/// The commands that make builds use `toolkit`.
std::string how_to_select(const InstalledToolkit& toolkit);

std::vector<InstalledCompiler> find_compilers();
void check_compilers(const Survey& survey, Problems& problems);

/// Empty if there is no Python to ask.
Words python_probe(const std::string& chosen);
std::optional<InstalledPython> read_python(const Answer& answer);
void check_python(const Survey& survey, Problems& problems);

InstalledDriver examine_driver(const std::string& root);
void check_driver(const Survey& survey, Problems& problems);

/// From `option` and the variables of PyTorch and CMake.
std::vector<ArchRequest> find_arch_requests(const std::string& option);
/// Whether the toolkit in use compiles for `arch`.
bool toolkit_accepts(const Survey& survey, Arch arch);
void check_architectures(const Survey& survey, Problems& problems);

SystemLimits examine_system(const std::string& root);
void check_system(const Survey& survey, uint64_t disk_wanted, Problems& problems);

TrialCompile try_compile(const Survey& survey, Problems& problems);

}  // namespace wg::builds
