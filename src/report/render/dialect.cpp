#include "report/render/dialect.h"

#include <algorithm>
#include <string_view>

#include "frameworks/owners.h"

namespace wg::report {
namespace {

using frameworks::Framework;

/// The innermost framework of the launch that has terms of its own, or null.
const Framework* dialect_of(const Stack& launch) {
  for (const Frame& frame : launch) {
    for (const Framework* framework : {&frameworks::owner_of(frame.object), &frameworks::owner_of(frame.file)}) {
      if (!framework->host_terms.empty() || !framework->kernel_terms.empty()) return framework;
    }
  }
  return nullptr;
}

bool is_written_in_python(const Stack& fault, const Stack& launch, const Framework& framework) {
  const auto in_python = [](const Frame& frame) { return frame.file.ends_with(".py"); };
  const auto in_transpiler = [&](const Frame& frame) {
    return frameworks::is_in_package(frame.file, framework.transpiler);
  };
  // A kernel in Python may call C++.
  if (framework.transpiler.empty()) return !fault.empty() && in_python(fault.front());
  return std::ranges::any_of(fault, in_python) && std::ranges::any_of(launch, in_transpiler);
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

void translate(Finding& finding, const frameworks::Term& term) {
  replace_all(finding.why, term.cuda, term.own);
  replace_all(finding.help, term.cuda, term.own);
  for (std::string& note : finding.notes) replace_all(note, term.cuda, term.own);
  if (finding.insertion) replace_all(finding.insertion->code, std::string(term.cuda) + ';', term.own);
}

}  // namespace

void speak_frameworks_language(Finding& finding) {
  const auto launch = std::ranges::find(finding.sites, "launch", &Site::role);
  const Framework* framework = launch != finding.sites.end() ? dialect_of(launch->stack) : nullptr;
  if (framework == nullptr) return;
  for (const frameworks::Term& term : framework->host_terms) translate(finding, term);
  if (!is_written_in_python(finding.sites.front().stack, launch->stack, *framework)) return;
  if (framework->hides_warps)
    std::erase_if(finding.notes, [](const std::string& note) { return note.find("__syncwarp") != std::string::npos; });
  for (const frameworks::Term& term : framework->kernel_terms) translate(finding, term);
}

}  // namespace wg::report
