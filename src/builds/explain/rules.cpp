#include "builds/explain/rules.h"

#include "builds/explain/strings.h"
#include "support/error.h"
#include "support/toml.h"

namespace wg::builds::logs {
namespace {

using View = toml::node_view<const toml::node>;

// A string stands for a list of one.
std::vector<std::string> strings(View node) {
  if (node.is_string()) return {node.value_or(std::string())};
  std::vector<std::string> result;
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& element : *array) result.push_back(element.value_or(std::string()));
  }
  return result;
}

template <class Visit>
void each_entry(View table, Visit visit) {
  if (!table.is_table()) return;
  for (const auto& [key, value] : *table.as_table()) visit(std::string(key.str()), View(value));
}

template <class Visit>
void each_element(View array, Visit visit) {
  if (!array.is_array()) return;
  for (const toml::node& element : *array.as_array()) visit(View(element));
}

void allow_keys(View table, Words keys) {
  each_entry(table, [&](const std::string& key, View /*value*/) {
    if (std::ranges::count(keys, key) == 0) throw InternalError("the rules have the unknown key `" + key + "`");
  });
}

Step parse_step(std::string_view text) {
  Step step;
  if (const size_t end = text.find("] "); text.starts_with('[') && end != kNowhere) {
    std::string_view list = text.substr(1, end - 1);
    text.remove_prefix(end + 2);
    for (size_t comma = 0; comma != kNowhere; list.remove_prefix(comma + 1)) {
      comma = list.find(',');
      const std::string_view name = trim(list.substr(0, comma));
      const bool wanted = !name.starts_with("not ");
      step.conditions.push_back({std::string(name.substr(wanted ? 0 : 4)), ".", wanted});
    }
  }
  step.text = text;
  return step;
}

// A guess ignores case. Its words are short, so a space between them has to be there: "no de" is not "node".
std::string over_words(std::string_view pattern) {
  std::string out = "(?i)";
  for (const char c : pattern) out += c == ' ' ? "\\s" : std::string(1, c);
  return out;
}

std::map<std::string, Variables, std::less<>> patterns_by_value(View tables) {
  std::map<std::string, Variables, std::less<>> result;
  each_entry(tables, [&](const std::string& variable, View rows) {
    each_entry(rows, [&](const std::string& value, View pattern) {
      result[variable][value] = pattern.value_or(std::string());
    });
  });
  return result;
}

class Loader {
 public:
  explicit Loader(const toml::table& document) : root_(document) {}

  RuleBook load() {
    each_entry(root_["table"], [&](const std::string& variable, View rows) {
      each_entry(rows, [&](const std::string& value, View names) {
        for (const std::string& name : strings(names)) book_.tables[variable][name] = value;
      });
    });
    book_.families = patterns_by_value(root_["family"]);
    book_.mentions = patterns_by_value(root_["mention"]);
    book_.complaint = over_words(expand("<<complaint>>"));
    book_.warning = over_words(expand("<<warning>>"));
    book_.aside = over_words(expand("<<aside>>"));
    book_.cuda_names = strings(root_["spelling"]["cuda_names"]);
    for (const auto& [key, role] : {std::pair{"harmless", Role::kHarmless},
                                    {"error", Role::kError},
                                    {"building", Role::kBuilding},
                                    {"finished", Role::kFinished},
                                    {"succeeded", Role::kSucceeded},
                                    {"build_failed", Role::kBuildFailed},
                                    {"failed", Role::kFailed}}) {
      add_patterns(root_["outcome"][key], {role});
    }
    each_entry(root_["fact"], [&](const std::string& name, View patterns) {
      add_patterns(patterns, {Role::kFact, book_.facts.size()});
      book_.facts.push_back(name);
    });
    each_element(root_["cause"], [&](View cause) { add_cause(cause); });
    each_element(root_["guess"], [&](View guess) { add_guess(guess); });
    book_.patterns = std::make_unique<PatternSet>(patterns_);
    return std::move(book_);
  }

 private:
  // Replaces each <<name>> by its entry in a [define.*] table.
  std::string expand(std::string pattern) const {
    for (size_t at = pattern.find("<<"); at != kNowhere; at = pattern.find("<<", at)) {
      const size_t end = pattern.find(">>", at);
      const std::string name = pattern.substr(at + 2, end - at - 2);
      std::string choices;
      each_entry(root_["define"], [&](const std::string& /*file*/, View names) {
        for (const std::string& choice : strings(names[name])) choices += (choices.empty() ? "" : "|") + choice;
      });
      if (choices.empty()) throw InternalError("the rules do not define <<" + name + ">>");
      pattern.replace(at, end + 2 - at, "(?:" + choices + ")");
    }
    return pattern;
  }

  std::vector<std::string> add_patterns(View list, PatternUse use) {
    std::vector<std::string> added = strings(list);
    for (std::string& pattern : added) {
      pattern = expand(pattern);
      patterns_.push_back(pattern);
      book_.uses.push_back(use);
    }
    return added;
  }

  void add_cause(View cause) {
    allow_keys(cause, {"id", "explains", "blames_source", "blames_caller", "general", "summary", "fix", "rule"});
    each_element(cause["rule"], [&](View rule) { add_rule(cause, rule); });
    book_.causes.push_back({cause["id"].value_or(std::string()), strings(cause["explains"]),
                            cause["blames_source"].value_or(false), cause["blames_caller"].value_or(false),
                            cause["general"].value_or(false)});
  }

  // A step "<<name>>" stands for the steps of that entry in [steps].
  void add_steps(View list, Rule& rule) const {
    for (const std::string& step : strings(list)) {
      if (!step.starts_with("<<")) {
        rule.fix.push_back(parse_step(step));
        continue;
      }
      const View shared = root_["steps"][step.substr(2, step.size() - 4)];
      if (!shared) throw InternalError("the rules do not define the steps " + step);
      add_steps(shared, rule);
    }
  }

  void add_conditions(View table, bool wanted, std::vector<Condition>& conditions) const {
    each_entry(table, [&](const std::string& variable, View pattern) {
      conditions.push_back({variable, expand(pattern.value_or(std::string())), wanted});
    });
  }

  // What rules and guesses have in common.
  Rule read_rule(View cause, View entry) const {
    Rule rule;
    add_conditions(entry["when"], true, rule.conditions);
    add_conditions(entry["unless"], false, rule.conditions);
    rule.compile_only = entry["when"]["kind"] == "compile";
    rule.summary = (entry["summary"] ? entry : cause)["summary"].value_or(std::string());
    add_steps((entry["fix"] ? entry : cause)["fix"], rule);
    rule.samples = strings(entry["samples"]);
    rule.vague = entry["vague"].value_or(false);
    return rule;
  }

  void add_guess(View entry) {
    allow_keys(entry, {"cause", "means", "match", "when", "unless", "vague", "summary", "fix", "samples"});
    const std::string id = entry["cause"].value_or(std::string());
    const size_t cause = std::ranges::find(book_.causes, id, &CauseKind::id) - book_.causes.begin();
    if (cause == book_.causes.size() && !entry["means"])
      throw InternalError("a guess has the unknown cause `" + id + "`");
    Rule guess = read_rule(root_["cause"][cause], entry);
    guess.cause = cause;
    guess.certain = false;
    guess.means = entry["means"].value_or(std::string());
    for (const std::string& pattern : strings(entry["match"])) guess.patterns.push_back(over_words(expand(pattern)));
    for (Condition& condition : guess.conditions) condition.pattern = over_words(condition.pattern);
    book_.guesses.push_back(std::move(guess));
  }

  void add_rule(View cause, View entry) {
    allow_keys(entry, {"match", "when", "unless", "follows", "rank", "certain", "proof", "likely", "vague",
                       "in_warnings", "summary", "fix", "samples"});
    Rule rule = read_rule(cause, entry);
    rule.cause = book_.causes.size();
    const std::string rank = entry["rank"].value_or(std::string("cause"));
    if (rank == "hint") {
      rule.rank = Rank::kHint;
    } else if (rank == "symptom") {
      rule.rank = Rank::kSymptom;
    } else if (rank != "cause") {
      throw InternalError("the rules have the unknown rank `" + rank + "`");
    }
    rule.follows = strings(entry["follows"]);
    add_conditions(entry["proof"], true, rule.proofs);
    rule.likely = entry["likely"].value_or(std::string());
    rule.certain = entry["certain"].value_or(rule.rank != Rank::kSymptom && rule.proofs.empty() && rule.likely.empty());
    rule.in_warnings = entry["in_warnings"].value_or(rule.rank == Rank::kHint);
    rule.patterns = add_patterns(entry["match"], {Role::kRule, book_.rules.size()});
    book_.rules.push_back(std::move(rule));
  }

  const toml::table& root_;
  RuleBook book_;
  std::vector<std::string> patterns_;
};

RuleBook load() {
  try {
    return Loader(toml::parse(std::string_view(built_in_rule_text()))).load();
  } catch (const toml::parse_error& error) {
    throw InternalError("line " + std::to_string(error.source().begin.line) + " of the rules: " + error.what());
  }
}

}  // namespace

const RuleBook& rule_book() {
  static const RuleBook book = load();
  return book;
}

}  // namespace wg::builds::logs
