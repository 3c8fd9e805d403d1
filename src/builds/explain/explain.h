// Why a build, an import or a run failed, from its log alone.
#pragma once

#include <string>
#include <string_view>

#include "builds/explain/explanation.h"

namespace wg::builds {

/// Explains a log in UTF-8 or UTF-16. Put the failed command on the first line if the output does not show it:
/// its flags and its source decide between some causes.
Explanation explain(std::string_view log);

/// The same for everything that can be read from `fd`, in bounded memory. Throws InputError if reading fails.
Explanation explain_stream(int fd);

/// One screen of text for people, ending in a newline.
std::string render_text(const Explanation& explanation, bool color = false);

/// {"format": 1, "causes": [{"id", "file", "line", "summary", "evidence", "fix", "certain"}]} and a newline.
std::string render_json(const Explanation& explanation);

}  // namespace wg::builds
