#include "report/render/text.h"
#include "report/render/identity.h"

#include <gtest/gtest.h>

#include "support/printable.h"

namespace wg::report {
namespace {

const std::string kFolder = WG_SOURCE_DIR "/tests/unit/render/data";
const std::string kFile = kFolder + "/reverse.cu";
const Frame kToolkit{"/usr/local/cuda/include/device_atomic_functions.hpp", 107, 3, "atomicAdd(int*, int)"};

Frame at(int line, int column = 0) { return {kFile, line, column, "reverse(int*)"}; }
Frame on_host(int line, const std::string& function) { return {line != 0 ? kFile : "", line, 0, function, "/bin/app"}; }

std::string rendered(const Finding& finding) {
  Sources sources(kFolder);
  return '\n' + TextRenderer(sources, {}).finding({finding});
}

uint64_t id_of(const std::vector<Site>& sites, Kind kind = Kind::kDataRace) {
  Sources sources(kFolder);
  return fold_id({.kind = kind, .sites = sites}, sources);
}

TEST(Text, ShowsBothSidesOfARaceAndItsFix) {
  const Finding race{
      .kind = Kind::kDataRace,
      .message = "one thread reads `tile[31]` and another writes it",
      .launch = LaunchShape{1, {1}, {64}},
      .count = 64,
      .sites = {{"read", "(2) 4-byte read", {at(5, 13)}, Thread{{0, 0, 0}, {32, 0, 0}}},
                {"write", "(1) 4-byte write", {at(4, 3)}},
                {"variable", "256 bytes", {at(2)}}},
      .why = "the block passed no barrier between (1) and (2), and no release/acquire pair links the two `tile users`",
      .help = "finish writing before any thread reads",
      .insertion = Insertion{{at(5)}, "__syncthreads();"}};
  EXPECT_EQ(rendered(race), R"(
error[data-race]: one thread reads `tile[31]` and another writes it
 --> reverse.cu:5:13, in reverse(int*), launch 1 <<<1, 64>>>, block (0,0,0)
  |
2 |   __shared__ int tile[64];
  |   ------------------------ 256 bytes
3 |   int t = threadIdx.x;
4 |   tile[t] = data[t];  // stage
  |   ----------------- (1) 4-byte write
5 |   data[t] = tile[63 - t];
  |             ^^^^^^^^^^^^ (2) 4-byte read
  |
  = why: the block passed no barrier between (1) and (2), and no release/acquire pair links the two
         `tile users`
  = note: 63 more at the same lines are folded into this report
help: finish writing before any thread reads
  |
4 |   tile[t] = data[t];  // stage
  +   __syncthreads();
5 |   data[t] = tile[63 - t];

)");
}

TEST(Text, LeadsWithTheUsersOwnLines) {
  const Finding stale{
      .kind = Kind::kUseAfterFree,
      .message = "stale",
      .sites = {
          {"atomic", "", {kToolkit, at(6, 11)}, Thread{{0, 0, 0}, {1, 0, 0}}},
          {"free", "freed here", {on_host(0, "std::destroy(Buffer*)"), on_host(0, "drop()"), on_host(10, "main")}}}};
  EXPECT_EQ(rendered(stale), R"(
error[use-after-free]: stale
 --> reverse.cu:6:11, in reverse(int*), block (0,0,0)
  |
6 |     /* é */ atomicAdd(data, 1);
  |             ^^^^^^^^^^^^^^^^^^ atomic by thread (1,0,0)
  | through device_atomic_functions.hpp:107, in atomicAdd(int*, int)
  |
 ::: app+0x0, in drop()
  | freed here
  | through app+0x0, in std::destroy(Buffer*)
  | called from reverse.cu:10, in main

)");
}

TEST(Text, ShowsAWindowOnALongLine) {
  const std::string text = rendered({.sites = {{"read", "here", {at(7, 303)}}}});
  EXPECT_NE(text.find("7 | ..." + std::string(40, ';') + "data[0] = 1;"), std::string::npos) << text;
  EXPECT_NE(text.find("  | " + std::string(43, ' ') + "^^^^^^^^^^^ here"), std::string::npos) << text;
}

TEST(Folding, GoesByTheUsersSourceLines) {
  const Site read{"read", "", {at(5, 1)}}, write{"write", "", {at(4)}};
  const Site launch{"launch", "", {on_host(10, "main")}}, other_launch{"launch", "", {on_host(11, "main")}};
  EXPECT_EQ(id_of({read, write}), id_of({write, {"read", "other", {kToolkit, at(5, 9)}}}));
  EXPECT_NE(id_of({read, write}), id_of({write, write}));
  EXPECT_NE(id_of({{"read", "", {at(2), at(4)}}}), id_of({{"read", "", {at(2), at(5)}}}));
  EXPECT_EQ(id_of({read, launch}), id_of({read, other_launch}));
  EXPECT_NE(id_of({read, launch}, Kind::kStreamRace), id_of({read, other_launch}, Kind::kStreamRace));
  const auto made_from = [](int line) { return Site{"allocation", "", {on_host(9, "make()"), on_host(line, "main")}}; };
  EXPECT_NE(id_of({made_from(10)}, Kind::kLeak), id_of({made_from(11)}, Kind::kLeak));
}

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("é 世 \xF0\x9F\x98\x80"), "é 世 \xF0\x9F\x98\x80");
  EXPECT_EQ(printable("\x1B\n\x7F\xC2\x9B\xC0\xAF\xE2\x80"), R"(\x1b\x0a\x7f\xc2\x9b\xc0\xaf\xe2\x80)");
  EXPECT_EQ(printable(std::string{'\xE2', '\x80', '\xAE'}), R"(\xe2\x80\xae)");
  EXPECT_EQ(shell_command(std::vector<std::string>{"a=b", "", "it's $x"}), R"(a=b '' 'it'\''s $x')");
  EXPECT_EQ(counted(1234567, "launch", "launches"), "1,234,567 launches");
}

}  // namespace
}  // namespace wg::report
