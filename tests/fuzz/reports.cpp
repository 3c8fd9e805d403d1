// Reads any text as the JSON or SARIF report that `--merge` adds a run to. The result must take another run.
#include "fuzz/target.h"
#include "report/render/documents.h"
#include "support/error.h"

void wg::fuzz::try_input(std::string_view input) {
  using namespace wg::report;
  Sources sources("/src", std::make_shared<const Sources::Texts>());
  RunReport report;
  report.findings.push_back({{.kind = Kind::kDataRace, .message = "the new one", .sites = {{}}}});
  const bool is_sarif = input.find("sarif") != std::string_view::npos;
  const auto added_to = [&](std::string_view earlier) {
    return is_sarif ? sarif_report(report, sources, earlier) : json_report(report, earlier);
  };
  const std::string merged = added_to(input);
  try {
    added_to(merged);
  } catch (const InputError& error) {
    require(false, error.what());
  }
}
