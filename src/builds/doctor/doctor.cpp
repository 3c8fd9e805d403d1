#include "builds/doctor/doctor.h"

#include <algorithm>

#include "builds/doctor/areas.h"
#include "builds/explain/explain.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

// A first import of PyTorch from a network disk can take this long.
constexpr double kImportTimeout = 90;

}  // namespace

Question ask(const Words& command) {
  return Question(command, {"LC_ALL=C", "CCACHE_DISABLE=1", "CUDA_CACHE_DISABLE=1", "PYTHONDONTWRITEBYTECODE=1"});
}

std::string failure_of(const Answer& answer) {
  if (answer.timed_out) return "it did not answer";
  const Words lines = split_any(answer.output, "\r\n");
  if (lines.empty()) return "it ended with status " + std::to_string(answer.status);
  const auto error = std::ranges::find_if(
      lines, [](const std::string& line) { return has_text(line, "rror") || has_text(line, "fatal"); });
  std::string_view line = error != lines.end() ? *error : lines.back();
  if (line.starts_with("warpgrind: ")) line = text_after(line, "warpgrind: ");
  return printable(line.substr(0, 300));
}

void add_explained(Problems& problems, const std::string& log, const std::string& id, const std::string& what) {
  const Explanation explanation = explain(log);
  // These blame a project's source or the log, and there is no project here.
  const auto is_specific = [](const Cause& cause) {
    return !has_text(" no-failure error-not-in-log compile-error undeclared-identifier ", " " + cause.id + " ");
  };
  if (explanation.causes.empty() || !is_specific(explanation.causes.front())) {
    problems.push_back({kError, id, what + ": " + failure_of({.output = log}),
                        "Run it by hand, and mend the first error that it prints."});
    return;
  }
  const Cause& cause = explanation.causes.front();
  const auto is_same = [&](const Problem& problem) { return problem.id == cause.id && problem.severity == kError; };
  if (std::ranges::none_of(problems, is_same))
    problems.push_back({kError, cause.id, what + (cause.certain ? ". " : ". Possibly: ") + cause.summary, cause.fix});
}

size_t Diagnosis::count(Problem::Severity severity) const {
  return static_cast<size_t>(std::ranges::count(problems, severity, &Problem::severity));
}

Diagnosis diagnose(const DoctorOptions& options) {
  Diagnosis diagnosis;
  Survey& survey = diagnosis.survey;
  survey.requests = find_arch_requests(options.architectures);

  // Importing PyTorch takes longest, so it goes on beside the rest.
  const Words probe = python_probe(options.python);
  Question python = ask(probe.empty() ? Words{"/bin/sh", "-c", "exit 127"} : probe);
  survey.compilers = find_compilers();
  survey.driver = examine_driver(options.root);
  survey.system = examine_system(options.root);
  const Answer answer = python.answer(kImportTimeout);
  survey.python = read_python(answer);
  if (!survey.python && !options.python.empty()) {
    throw InputError(printable(options.python) + " does not run as Python 3: " + failure_of(answer));
  }
  survey.toolkits = find_toolkits(options.root, survey.python ? survey.python->site_packages : "");
  if (survey.toolkit() != nullptr) survey.details = examine_toolkit(*survey.toolkit());

  Problems& problems = diagnosis.problems;
  check_toolkits(survey, problems);
  check_compilers(survey, problems);
  check_python(survey, problems);
  check_driver(survey, problems);
  check_architectures(survey, problems);
  check_system(survey, options.disk, problems);
  diagnosis.trial = try_compile(survey, problems);
  std::ranges::stable_sort(problems, {}, &Problem::severity);
  return diagnosis;
}

}  // namespace wg::builds
