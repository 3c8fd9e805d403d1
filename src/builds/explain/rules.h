// The knowledge in rules/*.toml. docs/reference/explain.md describes the format.
#pragma once

#include "builds/explain/pattern_set.h"

namespace wg::builds::logs {

/// How far a match is believed, strongest first.
enum class Rank : uint8_t {
  kCause,    // stops a build or a program
  kHint,     // printed by programs that carry on, so it counts only beside a failure that it can account for
  kSymptom,  // has many causes, so it counts only if no other is in the log
};

struct CauseKind {
  std::string id;
  std::vector<std::string> explains;  // causes that follow from this one, wherever they stand in the log
  bool blames_source = false;         // the place is the source being compiled, not the diagnostic's own
  bool blames_caller = false;         // the place is the project's last line in the traceback
  bool general = false;               // yields to any other cause on the same line of the source
};

struct Condition {
  std::string variable, pattern;
  bool wanted = true;
};

/// One line of a fix.
struct Step {
  std::vector<Condition> conditions;  // from a prefix such as "[cmake, not windows] "
  std::string text;
};

struct Rule {
  size_t cause = 0;
  Rank rank = Rank::kCause;
  bool certain = true;        // false if other causes print the same, so that it takes a proof
  bool in_warnings = false;   // a match in a warning counts, as a hint
  bool compile_only = false;  // its condition on `kind` says so, and other messages need not be searched
  bool vague = false;         // it says little, so a guess that is not vague is better
  std::string means;          // of a guess: the same error in words that a rule knows, which then gives the answer
  std::vector<std::string> patterns;
  std::vector<std::string> follows;  // causes that explain this rule's match, though not all of its cause
  std::vector<Condition> conditions;
  std::vector<Condition> proofs;  // any one of these makes the answer certain
  std::string likely;             // the usual causes of what `summary` reports, which lead an answer that has no proof
  std::string summary;
  std::vector<Step> fix;
  std::vector<std::string> samples;
};

/// What a pattern's match means.
enum class Role : uint8_t {
  kRule,
  kFact,         // gives a variable its value for the whole log
  kError,        // an error in a form that only its words give away, to be quoted if no rule knows it
  kHarmless,     // looks like an error and is none
  kBuilding,     // a build is under way
  kFinished,     // the last step of a build, unless a failure follows
  kSucceeded,    // a tool reports success, so it recovered from the errors before
  kBuildFailed,  // a build tool passes on the failure of a step
  kFailed,       // something else passes on a failure
};

struct PatternUse {
  Role role = Role::kRule;
  size_t index = 0;  // of the rule or the fact
};

struct RuleBook {
  std::vector<CauseKind> causes;
  std::vector<Rule> rules;                // the first that fits a message takes it
  std::vector<Rule> guesses;              // not in `patterns`: they read only the few errors that are left over
  std::string complaint, warning, aside;  // patterns for a line of output that may report a failure, and that does not
  std::vector<std::string> facts;
  std::vector<PatternUse> uses;  // for each pattern
  std::unique_ptr<PatternSet> patterns;
  std::vector<std::string> cuda_names;
  std::map<std::string, Variables, std::less<>> tables;    // a variable's value by the `name` that a rule captured
  std::map<std::string, Variables, std::less<>> families;  // the same by a pattern: each value with its own
  std::map<std::string, Variables, std::less<>> mentions;  // the same, with the patterns sought in the whole message
};

/// Read and compiled on the first call.
const RuleBook& rule_book();

/// All rule files as one document. The build generates its definition.
const char* built_in_rule_text();

}  // namespace wg::builds::logs
