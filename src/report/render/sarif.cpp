// The OASIS Static Analysis Results Interchange Format, 2.1.0: a rule for each kind, and a result for each finding.
#include <fmt/core.h>

#include <array>
#include <cctype>

#include "report/render/documents.h"
#include "report/render/identity.h"
#include "report/render/json_merge.h"

namespace wg::report {
namespace {

/// In the order of Kind.
constexpr std::array<std::string_view, kKindNames.size()> kDescriptions{
    "An access outside every allocation or array",
    "An access to memory that was freed",
    "An access at an address that its size does not divide",
    "A free of something that is no live allocation",
    "An allocation that is never freed",
    "A use of a value that was never written",
    "Two accesses in one launch, with nothing to order them",
    "Two accesses by launches, copies or the host, with nothing to order them",
    "A barrier or warp operation that its threads disagree on",
    "A wait that can never end",
    "A CUDA call or launch that failed",
    "An assertion or trap in a kernel",
    "A result on which the GPU and the engine disagree",
    "A NaN or infinity that a kernel made, and that reaches a result",
    "A 32-bit integer that wrapped, and that reaches a result",
    "A tensor that a kernel changed after autograd had saved it"};

/// SARIF reads braces as placeholders and square brackets as links.
Json message(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '{' || letter == '}') escaped += letter;
    if (letter == '[' || letter == ']') escaped += '\\';
    escaped += letter;
  }
  return {{"text", escaped}};
}

std::string uri_of(const std::string& path) {
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char letter : path) {
    const auto byte = static_cast<uint8_t>(letter);
    const bool plain = std::isalnum(byte) != 0 || std::string_view("/-._~").find(letter) != std::string_view::npos;
    uri += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

Json location(const Frame& frame, const Sources& sources) {
  Json json = Json::object();
  if (const std::string& path = frame.line != 0 ? frame.file : frame.object; !path.empty()) {
    Json& physical = json["physicalLocation"];
    physical["artifactLocation"]["uri"] = uri_of(sources.shown_path(path));
    if (frame.line > 0) physical["region"]["startLine"] = frame.line;
    if (frame.line > 0 && frame.column > 0) physical["region"]["startColumn"] = frame.column;
  }
  if (!frame.function.empty())
    json["logicalLocations"].push_back({{"fullyQualifiedName", frame.function}, {"kind", "function"}});
  return json;
}

Json result(const Reported& entry, Sources& sources) {
  const Finding& finding = entry.finding;
  std::string text = finding.message;
  if (!finding.why.empty()) text += "\nWhy: " + finding.why;
  for (const std::string& note : finding.notes) text += "\nNote: " + note;
  if (!finding.help.empty()) text += "\nHelp: " + finding.help;
  Json json{{"ruleId", name_of(finding.kind)},
            {"ruleIndex", static_cast<int>(finding.kind)},
            {"level", name_of(finding.severity)},
            {"message", message(text)},
            {"occurrenceCount", std::max<uint64_t>(finding.count, 1)},
            {"partialFingerprints", {{"sourceText/v1", fmt::format("{:016x}", fingerprint(finding, sources))}}},
            {"properties",
             {{"id", fmt::format("{:016x}", entry.portable_id)}, {"kernel", finding.kernel}, {"seed", entry.seed}}}};
  int number = 0;
  for (const Site& site : finding.sites) {
    if (site.stack.empty()) continue;
    // The schema wants each related location and each stack to differ, hence the numbers.
    const std::string& label = site.label.empty() ? site.role : site.label;
    Json place = location(*sources.lead(site.stack), sources);
    place["id"] = ++number;
    place["message"] = message(label);
    json[number == 1 ? "locations" : "relatedLocations"].push_back(place);
    Json frames = Json::array();
    for (const Frame& frame : site.stack) frames.push_back({{"location", location(frame, sources)}});
    json["stacks"].push_back({{"message", message(label)}, {"frames", frames}, {"properties", {{"site", number}}}});
  }
  return json;
}

Json invocation(const RunReport& report) {
  Json notices = Json::array();
  const auto notify = [&](const char* level, const std::string& text) {
    notices.push_back({{"level", level}, {"message", message(text)}});
  };
  for (const Gap& gap : report.gaps) notify("error", gap.message);
  for (const std::string& what : report.skipped) notify("warning", what);
  for (const std::string& note : report.notes) notify("note", note);
  return {{"executionSuccessful", report.complete()}, {"toolExecutionNotifications", notices}};
}

Json document(const RunReport& report, Sources& sources) {
  Json rules = Json::array(), results = Json::array();
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    rules.push_back({{"id", kKindNames[kind]}, {"shortDescription", message(kDescriptions[kind])}});
  }
  for (const Reported& entry : report.findings) results.push_back(result(entry, sources));
  const Json run{{"tool", {{"driver", {{"name", "warpgrind"}, {"version", WG_VERSION}, {"rules", rules}}}}},
                 {"invocations", Json::array({invocation(report)})},
                 {"results", results},
                 {"properties", {{"mergedRuns", report.finished ? 1 : 0}}}};
  return {{"$schema", "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"},
          {"version", "2.1.0"},
          {"runs", Json::array({run})}};
}

void merge_runs(Json& total, const Json& more) {
  using Pointer = Json::json_pointer;
  const Pointer results("/runs/0/results"), succeeded("/runs/0/invocations/0/executionSuccessful"),
      notices("/runs/0/invocations/0/toolExecutionNotifications");
  fold_into(total.at(results), more.at(results), Pointer("/properties/id"), Pointer("/occurrenceCount"));
  total.at(succeeded) = total.at(succeeded).get<bool>() && more.at(succeeded).get<bool>();
  append_new(total.at(notices), more.at(notices));
}

}  // namespace

std::string sarif_report(const RunReport& report, Sources& sources, std::string_view earlier) {
  return merged(document(report, sources), earlier, Json::json_pointer("/runs/0/properties/mergedRuns"), merge_runs);
}

}  // namespace wg::report
