#include "debugger/values/expression.h"

#include <gtest/gtest.h>

#include <random>

#include "debugger/four_cells.h"
#include "debugger/values/format.h"
#include "support/error.h"

namespace wg::debugger {
namespace {

std::string shown(std::string_view text) {
  FourCells scope;
  return format_value(evaluate(parse_expression(text), scope), scope);
}

// The compiler is the oracle.
#define EXPECT_AS_IN_C(...) EXPECT_EQ(shown(#__VA_ARGS__), std::to_string(__VA_ARGS__))

TEST(Expression, FollowsCsPrecedenceAndConversions) {
  EXPECT_AS_IN_C(1 + 2 * 3 - 8 / 3 % 2);
  EXPECT_AS_IN_C(-7 / 2 + -7 % 2 * 10);
  EXPECT_AS_IN_C(1u - 2);
  EXPECT_AS_IN_C(1u - 2L);
  EXPECT_AS_IN_C(0xffffffff + 1);
  EXPECT_AS_IN_C(4294967295 + 1);
  EXPECT_AS_IN_C(-16 >> 2);
  EXPECT_AS_IN_C(~0ull >> 60);
  EXPECT_AS_IN_C((unsigned char)300 + (short)70000);
  EXPECT_AS_IN_C((int)-2.9 * (long)1e3);
  EXPECT_AS_IN_C(010 + 0b11 + 'a');
  EXPECT_AS_IN_C(1 > 2 ? 3 : 4 > 3 ? 5 : 6);
  EXPECT_AS_IN_C(sizeof(long long) + sizeof(1.f));
  EXPECT_EQ(shown("1 | 2 ^ 7 & 5 << 1"), "1");
  EXPECT_EQ(shown("-1 < 1u"), "false");
  EXPECT_EQ(shown("0.1f + 0.2f"), "0.3");
  EXPECT_EQ(shown("(half) 0.1"), "0.099976");
  EXPECT_EQ(shown("(-9223372036854775807 - 1) / -1"), "-9223372036854775808");
}

TEST(Expression, KeepsUndefinedValuesUndefined) {
  EXPECT_EQ(shown("cells"), "{10, 11, 12, <undefined>}");
  EXPECT_EQ(shown("cells[1]@2"), "{11, 12}");
  EXPECT_EQ(shown("1 / cells[3]"), "<undefined>");
  EXPECT_EQ(shown("0 && cells[3]"), "false");
  EXPECT_EQ(shown("*(long *)(cells + 2)"), "<partly undefined: 0x????????0000000c>");
  EXPECT_THROW(shown("cells[cells[3]]"), InputError);
}

TEST(Expression, AnswersOrRefusesAnyRunOfTokens) {
  const std::vector<std::string> tokens = {"cells", "1", "0",  "99", "2.5",    "-",      "*",      "&",
                                           "(",     ")", "[",  "]",  "@",      "<<",     "/",      "=",
                                           "?",     ":", ".",  "x",  "sizeof", "(int*)", "(char)", "'",
                                           "%",     "!", "->", "~",  "<",      "&&",     "(void)", "(float4*)"};
  std::mt19937 random(1);
  int answered = 0;
  for (int round = 0; round < 50000; ++round) {
    std::string text;
    for (size_t left = 1 + random() % 6; left > 0; --left) text += tokens[random() % tokens.size()] + ' ';
    try {
      answered += shown(text).empty() ? 0 : 1;
    } catch (const InputError&) {
      continue;
    }
  }
  EXPECT_GT(answered, 1000);
}

}  // namespace
}  // namespace wg::debugger
