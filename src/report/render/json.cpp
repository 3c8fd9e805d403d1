#include <fmt/core.h>

#include "report/render/documents.h"
#include "report/render/json_merge.h"

namespace wg::report {
namespace {

constexpr int kFormat = 1;

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json triple(Dim3 value) { return {value.x, value.y, value.z}; }

Json stack_json(const Stack& stack) {
  Json frames = Json::array();
  for (const Frame& frame : stack) {
    Json& json = frames.emplace_back(Json{{"file", frame.file}, {"line", frame.line}, {"function", frame.function}});
    if (frame.column != 0) json["column"] = frame.column;
    if (frame.object.empty()) continue;
    json["object"] = frame.object;
    json["offset"] = frame.offset;
  }
  return frames;
}

Json site_json(const Site& site) {
  Json json{{"role", site.role}, {"label", site.label}};
  if (site.thread) {
    json["block"] = triple(site.thread->block);
    json["thread"] = triple(site.thread->thread);
    json["warp"] = site.thread->warp;
    json["lane"] = site.thread->lane;
  }
  json["stack"] = stack_json(site.stack);
  return json;
}

Json finding_json(const Reported& entry) {
  const Finding& finding = entry.finding;
  Json json{{"kind", name_of(finding.kind)},
            {"severity", name_of(finding.severity)},
            {"message", finding.message},
            {"kernel", finding.kernel},
            {"count", finding.count},
            {"sites", Json::array()},
            {"why", finding.why},
            {"notes", finding.notes},
            {"help", finding.help},
            {"launch", nullptr},
            {"seed", entry.seed},
            {"program", entry.program},
            {"witnesses", Json::array()},
            {"id", fmt::format("{:016x}", entry.portable_id)}};
  for (const Site& site : finding.sites) json["sites"].push_back(site_json(site));
  for (const Witness& witness : entry.witnesses) {
    json["witnesses"].push_back({{"pid", witness.pid != 0 ? Json(witness.pid) : Json()},
                                 {"command", witness.command.empty() ? Json() : Json(witness.command)},
                                 {"rank", or_null(witness.rank)},
                                 {"test", or_null(witness.test)}});
  }
  if (const auto& launch = finding.launch) {
    json["launch"] = {{"number", launch->number},
                      {"grid", triple(launch->grid)},
                      {"block", triple(launch->block)},
                      {"dynamic_shared", launch->dynamic_shared}};
  }
  return json;
}

Json document(const RunReport& report) {
  Json findings = Json::array(), incomplete = Json::array();
  for (const Reported& entry : report.findings) findings.push_back(finding_json(entry));
  const auto add_reason = [&](const Gap& gap) {
    incomplete.push_back({{"message", gap.message}, {"stack", stack_json(gap.stack)}, {"help", gap.help}});
  };
  for (const Gap& gap : report.gaps) add_reason(gap);
  for (const std::string& what : report.skipped) add_reason({.message = what});
  const RunOptions& options = report.options;
  return {{"format", kFormat},
          {"complete", report.complete()},
          {"exit_code", report.exit_code ? Json(*report.exit_code) : Json()},
          {"status", report.status},
          {"findings", findings},
          {"incomplete", incomplete},
          {"notes", report.notes},
          {"stats",
           {{"launches", report.stats.launches},
            {"thread_instructions", report.stats.thread_instructions},
            {"unchecked_launches", report.stats.unchecked_launches},
            {"unchecked_blocks", report.stats.unchecked_blocks},
            {"deep_launches", report.stats.deep_launches},
            {"compared_launches", report.stats.compared_launches},
            {"partly_deep_launches", report.stats.partly_deep_launches},
            {"kernels", report.stats.kernels},
            {"deep_kernels", report.stats.deep_kernels},
            {"suppressed", report.suppressed},
            {"expected", report.expected},
            {"processes", report.processes},
            {"runs", report.finished ? 1 : 0}}},
          {"ran_on_host", report.ran_on_host},
          {"allowances", report.allowances},
          {"options",
           {{"on", options.on_gpu ? "gpu" : "cpu"},
            {"gpu", or_null(report.gpu)},
            {"arch", options.arch},
            {"devices", options.devices},
            {"checks", check_names(checks_of_all_launches(options))},
            {"strict", options.strict},
            {"kernel", or_null(options.kernel)},
            {"seed", options.seed},
            {"schedules", report.schedules}}},
          {"command", report.command},
          {"version", WG_VERSION}};
}

void merge(Json& total, const Json& more) {
  if (total.at("format") != kFormat) throw InputError("it holds a report in another format");
  total["complete"] = total.at("complete").get<bool>() && more.at("complete").get<bool>();
  for (const char* key : {"exit_code", "status"}) {
    if (total.at(key).is_null() || (total.at(key) == 0 && !more.at(key).is_null())) total[key] = more.at(key);
  }
  fold_into(total.at("findings"), more.at("findings"), Json::json_pointer("/id"), Json::json_pointer("/count"));
  for (const char* key : {"incomplete", "notes"}) append_new(total.at(key), more.at(key));
  for (const char* key : {"stats", "ran_on_host", "allowances"}) {
    // A report from an earlier release lacks the later counts.
    Json& counts = total.emplace(key, Json::object()).first.value();
    for (const auto& count : more.at(key).items()) {
      const bool is_added = key == std::string_view("stats") && count.key() == "runs";  // by `merged`
      if (!is_added) add_to(counts.emplace(count.key(), 0U).first.value(), count.value());
    }
  }
}

}  // namespace

std::string json_report(const RunReport& report, std::string_view earlier) {
  return merged(document(report), earlier, Json::json_pointer("/stats/runs"), merge);
}

}  // namespace wg::report
