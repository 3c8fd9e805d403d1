#include "builds/doctor/doctor.h"
#include "cli/answer.h"
#include "cli/command.h"

namespace wg::cli {

int doctor_command(CommandLine& line) {
  builds::DoctorOptions options;
  std::string json;
  line.text("--python", "EXE", "The Python to check (default: python3 on PATH)", options.python);
  line.text("--arch", "LIST", "Architectures that you mean to build for, such as 80,90a", options.architectures);
  line.option("--disk", "SIZE", "Free space that the build should have (default: 5G)",
              [&](const std::string& value) { options.disk = parse_size_option(value); });
  line.text("--json", "FILE", "Write the findings as JSON; - is standard output", json);
  // For tests, which stage a machine in a folder.
  line.text("--root", "FOLDER", "", options.root);
  line.parse();

  const builds::Diagnosis diagnosis = builds::diagnose(options);
  write_text(json, builds::render_text(diagnosis));
  if (!json.empty()) write_json(json, builds::render_json(diagnosis));
  return diagnosis.count(builds::Problem::Severity::kError) == 0 ? 0 : 1;
}

}  // namespace wg::cli
