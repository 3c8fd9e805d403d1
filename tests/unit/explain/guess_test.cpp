// Guesses: each one's samples, and which lines they may read.
#include <gtest/gtest.h>

#include "builds/explain/explain.h"
#include "builds/explain/log_reader.h"
#include "builds/explain/verdict.h"

namespace wg::builds::logs {
namespace {

std::string guessed(const std::string& log) {
  const Explanation explanation = explain(log);
  return explanation.causes.empty() ? "none" : explanation.causes[0].id;
}

TEST(Guesses, EachSampleIsDecidedByItsOwnGuessAndSaysPossibly) {
  for (const Rule& guess : rule_book().guesses) {
    EXPECT_FALSE(guess.samples.empty()) << guess.patterns.at(0);
    for (const std::string& sample : guess.samples) {
      const Verdict verdict = judge(rule_book(), read_log(sample));
      EXPECT_TRUE(verdict.root_rule == &guess) << "got " << guessed(sample) << ": " << sample;
      if (verdict.root_rule != &guess) continue;
      const Cause& cause = verdict.explanation.causes[0];
      EXPECT_FALSE(cause.certain) << sample;
      EXPECT_NE(cause.summary, "") << sample;
      EXPECT_NE(cause.summary, cause.evidence.at(0).text) << "the summary has an unknown variable: " << sample;
      EXPECT_NE(cause.fix, "") << sample;
    }
  }
}

TEST(Guesses, EachPatternHasASample) {
  for (const Rule& guess : rule_book().guesses) {
    for (const std::string& pattern : guess.patterns) {
      EXPECT_TRUE(std::ranges::any_of(guess.samples, [&](const std::string& s) { return occurs(pattern, s); }))
          << pattern;
    }
  }
}

TEST(Guesses, EachStatusNumberStandsForWordsThatARuleKnows) {
  for (const char* table : {"cuda_status_text", "cublas_status_text"}) {
    for (const auto& [number, text] : rule_book().tables.at(table)) EXPECT_NE(guessed(text), "none") << number;
  }
}

TEST(Guesses, AStatusNumberGetsTheAnswerOfItsName) {
  const Cause cause = explain("$ ./sim in.txt\npanic: unknown CUresult: 700\n").causes.at(0);
  EXPECT_EQ(cause.id, "illegal-memory-access");
  EXPECT_EQ(cause.evidence.at(0).number, 2U);
  EXPECT_TRUE(cause.fix.ends_with("$ warpgrind ./sim in.txt")) << cause.fix;
}

TEST(Guesses, TheNameOfAStatusIsReadAsWords) {
  EXPECT_EQ(guessed("error: the GPU solver gave SOLVER_STATUS_NOT_ENOUGH_MEMORY\n"), "gpu-out-of-memory");
  EXPECT_EQ(guessed("error: the solver gave errFeatureNotImplemented\n"), "unsupported-input");
}

TEST(Guesses, APlainComplaintCountsOnlyNearTheEnd) {
  const std::string complaint = "this demo needs a GPU\n";
  std::string steps;
  for (int step = 0; step < 100; ++step) steps += "step " + std::to_string(step) + "\n";
  EXPECT_EQ(guessed(steps + complaint), "no-gpu-visible");
  EXPECT_EQ(guessed(complaint + steps), "none");
}

TEST(Guesses, WhatAProgramSurvivedIsNotRead) {
  EXPECT_EQ(guessed("WARNING: this demo needs a GPU\npanic: no\n"), "none");
  EXPECT_EQ(guessed("this demo needs a GPU\nKeyError: 'name'\n"), "none");
  EXPECT_EQ(guessed("running build_ext\nthis demo needs a GPU\nSuccessfully installed k\n"), "no-failure");
}

TEST(Guesses, AWarningIsReadIfThereIsNothingElse) {
  EXPECT_EQ(guessed("WARNING: this demo needs a GPU\n"), "no-gpu-visible");
}

TEST(Guesses, ARuleGetsASecondTryInAnyCaseAndForm) {
  EXPECT_EQ(guessed("error: Device-Side Assert Triggered\n"), "device-assert");
  EXPECT_EQ(guessed("node failed: forward() got an unexpected keyword argument 'mask'\n"), "package-version-mismatch");
}

TEST(Guesses, OnlyAVagueRuleYieldsToThem) {
  const std::string unknown = "ValueError: Model architectures ['TinyNet'] are not supported for now.\n";
  EXPECT_EQ(guessed(unknown + "RuntimeError: CUDA error: out of memory\n"), "gpu-out-of-memory");
  EXPECT_EQ(guessed(unknown + "RuntimeError: INTERNAL ASSERT FAILED\n"), "model-not-supported");
}

TEST(Families, TheFixNamesTheLibraryOfAHeaderOrASymbol) {
  const auto fix = [](const char* log) { return explain(log).causes.at(0).fix; };
  EXPECT_TRUE(fix("a.cu:1:10: fatal error: fftw3.h: No such file or directory").starts_with("It belongs to FFTW"));
  EXPECT_TRUE(fix("a.cpp:(.text+0x9): undefined reference to `cv::Mat::Mat()'").starts_with("It belongs to OpenCV"));
  EXPECT_TRUE(fix("a.cpp:(.text+0x9): undefined reference to `blend(int)'").starts_with("Add the source file"));
}

}  // namespace
}  // namespace wg::builds::logs
