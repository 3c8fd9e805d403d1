#include "builds/inspect/package.h"

#include <algorithm>
#include <cctype>

#include "builds/machine/subprocess.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

// Importing a package would run its code, and may well fail for the very reason that it is being inspected. An
// extension often lies beside the package and not in it, so the whole distribution counts. An editable one lists no
// files.
constexpr const char* kPackageFinder = R"python(
import sys
here = sys.path.pop(0) if sys.path[:1] == [""] else None
import re
from importlib import machinery, metadata, util
from pathlib import Path
if here is not None:
    sys.path.insert(0, here)

def places(module):
    first, *rest = module.split(".")
    spec = util.find_spec(first) if first.isidentifier() else None
    for part in rest:
        spec = spec and machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations or []))
    if spec is None:
        return []
    folders = spec.submodule_search_locations
    return [path for folder in folders for path in Path(folder).rglob("*")] if folders else [Path(spec.origin or "")]

name = sys.argv[1]
distributions = list(metadata.distributions(name=name))[:1]
if not distributions and hasattr(metadata, "packages_distributions"):
    distributions = [metadata.distribution(owner) for owner in metadata.packages_distributions().get(name, [])]
paths = places(name)
for distribution in distributions:
    paths += [Path(file.locate()) for file in distribution.files or []]
    if '"editable"' in (distribution.read_text("direct_url.json") or "") or distribution.read_text("SOURCES.txt"):
        for module in (distribution.read_text("top_level.txt") or "").split():
            paths += places(module)
libraries = {path.resolve() for path in paths if re.search(r"\.(so(\.\d+)*|a|cubin)$", path.name) and path.is_file()}
if paths or distributions:
    sys.stdout.buffer.write(b"".join(b"\0" + bytes(path) for path in sorted(libraries)) + b"\0found")
)python";

}  // namespace

bool is_package_name(std::string_view name) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
  };
  return !name.empty() && is_plain(name.front()) &&
         std::ranges::all_of(name, [&](char letter) { return is_plain(letter) || letter == '-' || letter == '.'; });
}

Words package_libraries(const std::string& name, const std::string& python) {
  constexpr double kPatience = 60;
  const Answer answer = Question({python, "-B", "-c", kPackageFinder, name}).answer(kPatience);
  // Before the first NUL, Python may have printed warnings.
  const size_t start = answer.output.find('\0');
  if (!answer.ok() || start == std::string::npos) {
    const Words lines = split_any(answer.output, "\n");
    throw InputError(
        printable(name + ": there is no such file, and " + python +
                  (answer.ok() || lines.empty() ? " has no package of that name; --python names another Python"
                                                : " could not look for a package: " + lines.back())));
  }
  Words libraries = split_any(std::string_view(answer.output).substr(start), std::string_view("\0", 1));
  libraries.pop_back();
  return libraries;
}

}  // namespace wg::builds
