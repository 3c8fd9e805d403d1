// The report as programs read it. docs/reference/running.md describes the fields.
#pragma once

#include <string>
#include <string_view>

#include "report/render/run_report.h"

namespace wg::report {

// Each adds `report` to `earlier`, which is empty or the same function's result, and throws InputError if it is not.

std::string json_report(const RunReport& report, std::string_view earlier = {});
/// SARIF 2.1.0. Files below the folder of `sources` get relative addresses, as code-scanning services want.
std::string sarif_report(const RunReport& report, Sources& sources, std::string_view earlier = {});

}  // namespace wg::report
