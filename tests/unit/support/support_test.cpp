#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/demangle.h"
#include "support/dim3.h"
#include "support/zero_pages.h"

namespace wg {
namespace {

TEST(Demangle, LeavesPlainNamesAlone) {
  EXPECT_EQ(demangle("_Z7reversePi"), "reverse(int*)");
  EXPECT_EQ(demangle("i"), "i");
  EXPECT_EQ(demangle("_ZN8__main__5twiceB2v3B4cw51E5ArrayIfLi1E1C7mutable7alignedE"), "twice");
  EXPECT_EQ(demangle("_ZN2ns4nameB5cxx11Ev"), "ns::name[abi:cxx11]()");
  EXPECT_EQ(demangle("_Zbroken"), "_Zbroken");
}

TEST(Demangle, SpellsUnnamedTypesAsStoredSuppressionsDo) {
  EXPECT_EQ(demangle("_ZZ4mainENKUliE_clEi"), "main::{lambda(int)#1}::operator()(int) const");
  EXPECT_EQ(demangle("_Z4eachIZ4mainEUlPFviEE9_EvT_"),
            "void each<main::{lambda(void (*)(int))#11}>(main::{lambda(void (*)(int))#11})");
  EXPECT_EQ(demangle("_Z1fN1AUt0_E"), "f(A::{unnamed type#2})");
}

TEST(Demangle, KnowsTheParametersOfAKernelThatTakesALambdaFromATemplate) {
  EXPECT_TRUE(
      demangle("_Z4eachIZ2goIsEvT_PfEUliE_EviS1_").ends_with("(int, go<short>(short, float*)::{lambda(int)#1})"));
}

TEST(Demangle, OutlinesAVeryLongName) {
  const std::string type = "3000" + std::string(3000, 'x');
  EXPECT_EQ(demangle("_ZN7cutlass13device_kernelI" + type + "EEvT_"), "cutlass::device_kernel<...>(...)");
  EXPECT_EQ(demangle("_ZN4cute4TileI" + type + "E4loadEv"), "cute::Tile::load<...>(...)");
  EXPECT_EQ(demangle("_Z5plain" + type), "plain(...)");
  EXPECT_EQ(demangle("_ZZ6kernelI" + type + "EvvE4tile"), "kernel::tile");
  EXPECT_EQ(demangle("_ZN2ns12_GLOBAL__N_16kernelI" + type + "EEvT_"), "ns::kernel<...>(...)");
  EXPECT_EQ(demangle("_ZN8__main__5twiceB2v3B4cw51E" + type), "twice");
}

TEST(Demangle, LeavesANameThatIsNestedBeyondReason) {
  const std::string symbol = "_Z1f" + std::string(1'000'000, 'P') + "i";
  EXPECT_EQ(demangle(symbol), symbol);
}

TEST(Dim3, PositionAndIndexAreInverses) {
  const Dim3 extent{4, 3, 2};
  EXPECT_EQ(extent.position(17), (Dim3{1, 1, 1}));
  for (uint64_t i = 0; i < extent.volume(); ++i) EXPECT_EQ(extent.index(extent.position(i)), i);
}

TEST(ZeroPages, StartsZeroedAndMoves) {
  ZeroPages pages(1 << 20);
  pages.data()[5] = 7;
  const ZeroPages moved = std::move(pages);
  EXPECT_EQ(moved.data()[5], 7);
  EXPECT_EQ(moved.data()[6], 0);
}

TEST(Format, LinksWithoutTheSharedLibrary) {
  EXPECT_EQ(fmt::format("{} {:.1f} {:#x}", 0.5F, 2.25, 255), "0.5 2.2 0xff");
  std::string text;
  fmt::format_to(std::back_inserter(text), "{:>3}", 1);
  EXPECT_EQ(text, "  1");
}

}  // namespace
}  // namespace wg
