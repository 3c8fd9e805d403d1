// When two findings are one: within a run, between runs, and for a suppression.
#pragma once

#include <cstdint>
#include <vector>

#include "report/finding.h"
#include "report/render/sources.h"

namespace wg::report {

/// Equal for the findings of a run that are one bug: those with the same kind, severity and kernel, at the same lines.
uint64_t fold_id(const Finding& finding, Sources& sources);

/// The same, wherever the sources lie. A file is known by its own name and the text of the line.
uint64_t portable_id(const Finding& finding, Sources& sources);

/// The same again, even after lines have been added above.
uint64_t fingerprint(const Finding& finding, Sources& sources);

/// The user's own frames that tell the site from others, innermost first. Never empty for a site with a stack.
std::vector<const Frame*> telling_frames(const Finding& finding, const Site& site, Sources& sources);

}  // namespace wg::report
