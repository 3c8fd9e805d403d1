// What the JSON and SARIF writers share. Include it only from their source files: it is slow to compile.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/error.h"

namespace wg::report {

using Json = nlohmann::ordered_json;

/// Invalid UTF-8 in users' text becomes U+FFFD.
inline std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

inline void add_to(Json& total, const Json& more) { total = total.get<uint64_t>() + more.get<uint64_t>(); }

inline void append_new(Json& list, const Json& more) {
  for (const Json& item : more) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
  }
}

/// Appends the findings of `more` to `list`; one with an `id` that is there already only adds to its `count`,
/// and to its witnesses.
inline void fold_into(Json& list, const Json& more, const Json::json_pointer& id, const Json::json_pointer& count) {
  std::map<std::string, size_t> known;
  for (size_t index = 0; index < list.size(); ++index) known.emplace(list.at(index).at(id), index);
  for (const Json& finding : more) {
    const auto found = known.find(finding.at(id));
    if (found == known.end()) {
      list.push_back(finding);
    } else {
      add_to(list.at(found->second).at(count), finding.at(count));
      if (finding.contains("witnesses"))
        append_new(list.at(found->second).emplace("witnesses", Json::array()).first.value(), finding.at("witnesses"));
    }
  }
}

/// Copying and printing a document recurse, so one that is nested beyond any report's depth would overflow the stack.
inline bool is_shallow(std::string_view text) {
  constexpr int kDeepest = 64;
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size() && depth <= kDeepest; ++at) {
    const char letter = text[at];
    if (letter == '\\') ++at;
    if (letter == '"') quoted = !quoted;
    if (!quoted && (letter == '[' || letter == '{')) ++depth;
    if (!quoted && (letter == ']' || letter == '}')) --depth;
  }
  return depth <= kDeepest;
}

/// `document` as text, after `merge(earlier document, document)` has added it to an earlier one. The number at `runs`
/// counts the runs in each; an earlier document with none is a placeholder, and is dropped.
template <class Merge>
std::string merged(const Json& document, std::string_view earlier, const Json::json_pointer& runs, Merge merge) {
  std::string text = dump(document);
  if (earlier.empty()) return text;
  if (!is_shallow(earlier)) throw InputError("it is nested too deeply to be a warpgrind report");
  try {
    Json total = Json::parse(earlier);
    if (total.at(runs) == 0) return text;
    const Json more = Json::parse(text);  // with its text mended, so that equal items compare equal
    add_to(total.at(runs), more.at(runs));
    merge(total, more);
    return dump(total);
  } catch (const Json::exception&) {
    throw InputError("it does not hold a warpgrind report of this kind to add to");
  }
}

}  // namespace wg::report
