#include <nlohmann/json.hpp>

#include "builds/explain/explain.h"

namespace wg::builds {
namespace {

using Json = nlohmann::ordered_json;

Json line_numbers(const std::vector<Evidence>& lines) {
  Json numbers = Json::array();
  for (const Evidence& line : lines) {
    if (numbers.empty() || numbers.back() != line.number) numbers.push_back(line.number);
  }
  return numbers;
}

Json place_json(const SourceLine& place) {
  if (place.file.empty()) return {};
  return {{"file", place.file}, {"line", place.line == 0 ? Json() : Json(place.line)}};
}

}  // namespace

std::string render_json(const Explanation& explanation) {
  Json document{{"format", 1}, {"causes", Json::array()}};
  for (const Cause& cause : explanation.causes) {
    document["causes"].push_back({{"id", cause.id},
                                  {"file", cause.file.empty() ? Json() : Json(cause.file)},
                                  {"line", cause.line == 0 ? Json() : Json(cause.line)},
                                  {"summary", cause.summary},
                                  {"evidence", line_numbers(cause.evidence)},
                                  {"fix", cause.fix},
                                  {"certain", cause.certain}});
  }
  if (explanation.causes.empty()) document["reason"] = explanation.why_none;
  if (explanation.causes.empty() || !explanation.unexplained.empty()) {
    document["unexplained"] = line_numbers(explanation.unexplained);
    document["arose_at"] = place_json(explanation.arose_at);
    document["called_from"] = place_json(explanation.called_from);
  }
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace wg::builds
