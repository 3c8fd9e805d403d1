// Reads any text as a suppressions file, and as a finding's names. What is then added to the file must cover it.
#include "report/render/suppressions.h"

#include "fuzz/target.h"
#include "support/error.h"

void wg::fuzz::try_input(std::string_view input) {
  using namespace wg::report;
  Suppressions().read(input, "known.toml");

  const std::string name(input.substr(input.rfind('#') + 1, 100));
  Sources sources("/src", std::make_shared<const Sources::Texts>(Sources::Texts{{"/src/a.cu", name}}));
  RunReport report;
  for (const Frame& frame : {Frame{"/src/a.cu", 1, 1, name}, Frame{name, 7, 0, "f"}, Frame{}}) {
    report.findings.push_back(
        {{.kind = Kind::kDataRace, .message = name, .kernel = name, .sites = {{.stack = {frame}}}}});
  }
  Suppressions extended;
  try {
    const std::string text = generate_suppressions(report, sources, input);
    require(text.starts_with(input), "the earlier entries have changed");
    extended.read(text, "known.toml");
  } catch (const InputError& error) {
    require(false, error.what());
  }
  for (const Reported& reported : report.findings)
    require(extended.cover(reported.finding, sources), "a generated entry does not cover its finding");
}
