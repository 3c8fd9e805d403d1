// Each rule's samples are its test: as they are, and as they look after travelling.
#include <gtest/gtest.h>

#include <functional>
#include <set>
#include <sstream>

#include "builds/explain/explain.h"
#include "builds/explain/log_reader.h"
#include "builds/explain/strings.h"
#include "builds/explain/verdict.h"

namespace wg::builds::logs {
namespace {

using Change = std::function<std::string(const std::string&)>;

Change each_line(const Change& change) {
  return [change](const std::string& log) {
    std::istringstream lines(log);
    std::string out;
    for (std::string line; std::getline(lines, line);) out += change(line);
    return out;
  };
}

Change prefixed(const std::string& prefix, const std::string& end = "\n") {
  return each_line([=](const std::string& line) { return prefix + line + end; });
}

std::string first_id(const std::string& log) {
  const Explanation explanation = explain(log);
  return explanation.causes.empty() ? "none" : explanation.causes[0].id;
}

void expect_samples_survive(const Change& change) {
  for (const Rule& rule : rule_book().rules) {
    for (const std::string& sample : rule.samples) {
      const std::string log = change(sample);
      EXPECT_EQ(first_id(log), rule_book().causes[rule.cause].id) << log;
    }
  }
}

TEST(Rules, EachSampleIsDecidedByItsOwnRule) {
  for (const Rule& rule : rule_book().rules) {
    const std::string& id = rule_book().causes[rule.cause].id;
    EXPECT_FALSE(rule.samples.empty()) << id;
    for (const std::string& sample : rule.samples) {
      const Verdict verdict = judge(rule_book(), read_log(sample));
      EXPECT_EQ(verdict.root_rule, &rule) << "wanted " << id << ", got " << first_id(sample) << ": " << sample;
      if (verdict.root_rule != &rule) continue;
      const Cause& cause = verdict.explanation.causes[0];
      EXPECT_NE(cause.summary, cause.evidence.at(0).text) << "the summary has an unknown variable: " << sample;
      EXPECT_FALSE(cause.fix.empty()) << sample;
    }
  }
}

TEST(Rules, EachPatternHasASample) {
  for (const Rule& rule : rule_book().rules) {
    for (const std::string& pattern : rule.patterns) {
      EXPECT_TRUE(std::ranges::any_of(rule.samples, [&](const std::string& s) { return occurs(pattern, s); }))
          << pattern;
    }
  }
}

// A pattern with no word for the filter to look for is run over the whole of every log.
TEST(Rules, OnlyTheRuleForAnyCompileErrorPassesTheFilterAlways) {
  PatternSet::Filter filter(*rule_book().patterns);
  for (const int pattern : filter.candidates("\n")) {
    const PatternUse use = rule_book().uses[pattern];
    EXPECT_TRUE(use.role == Role::kRule && rule_book().rules[use.index].compile_only)
        << "pattern " << pattern << ", of role " << static_cast<int>(use.role) << " and index " << use.index;
  }
}

TEST(Rules, CausesAreDistinctAndExplainOnlyKnownCauses) {
  std::set<std::string> ids;
  for (const CauseKind& cause : rule_book().causes) EXPECT_TRUE(ids.insert(cause.id).second) << cause.id;
  for (const CauseKind& cause : rule_book().causes) {
    for (const std::string& other : cause.explains) EXPECT_TRUE(ids.contains(other)) << other;
  }
  for (const Rule& rule : rule_book().rules) {
    for (const std::string& other : rule.follows) EXPECT_TRUE(ids.contains(other)) << other;
  }
}

// A misspelt condition would hide its step for ever.
TEST(Rules, StepsDependOnlyOnFactsAndCaptures) {
  for (const Rule& rule : rule_book().rules) {
    for (const Step& step : rule.fix) {
      for (const Condition& condition : step.conditions) {
        const bool captured = std::ranges::any_of(rule_book().rules, [&](const Rule& other) {
          return other.cause == rule.cause && contains(other.patterns[0], "(?P<" + condition.variable + ">");
        });
        EXPECT_TRUE(captured || std::ranges::count(rule_book().facts, condition.variable) != 0 ||
                    rule_book().families.contains(condition.variable))
            << step.text;
      }
    }
  }
}

TEST(Rules, SamplesSurvivePrefixes) {
  for (const char* prefix :
       {"      ", "2025-07-03T09:57:22.4493530Z ", "#9 12.30   ", "[rank3]: ", "web-1  | ", "> ", "12>", "##[error]",
        "Nov 14 03:43:53 ", "python3.12-k> ", "Dec  7 15:40:35 host make[812]: ", "stderr: ", "  cargo:warning=",
        "warning: kernels@0.4.1: ", "build\tRun make\t2025-07-03T09:57:22.4Z ",
        "(Worker pid=71) ERROR 01-02 03:04:05 [a.py:7] ", "2025-07-03 09:57:22.449 | ERROR | "}) {
    expect_samples_survive(prefixed(prefix));
  }
}

TEST(Rules, SamplesSurviveColourAndCarriageReturns) {
  expect_samples_survive(prefixed("\x1b[31m   \x1b[0m\x1b[K", "\r\n"));
}

TEST(Rules, SamplesSurviveCurlyQuotesAndLostIndentation) {
  expect_samples_survive(each_line([](const std::string& line) {
    std::string out;
    for (const char c : trim(line)) out += c == '\'' ? "’" : c == '"' ? "“" : std::string(1, c);
    return out + '\n';
  }));
}

TEST(Rules, SamplesSurviveWrappingAtAColumn) {
  for (const size_t width : {80, 100}) {
    expect_samples_survive(each_line([=](const std::string& line) {
      std::string out = line.empty() ? "\n" : "";
      if (std::ranges::any_of(line, is_utf8_tail)) return line + '\n';
      for (size_t at = 0; at < line.size(); at += width) out += line.substr(at, width) + '\n';
      return out;
    }));
  }
}

}  // namespace
}  // namespace wg::builds::logs
