#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "builds/defer/bundle.h"
#include "builds/defer/completion.h"
#include "builds/defer/instantiations.h"
#include "builds/defer/kernel_linker.h"
#include "builds/machine/cache.h"

namespace wg::builds {
namespace {

std::optional<std::string> hollow(std::string_view body) {
  return hollow_out(body, [](Linkage linkage) { return std::string(linkage == Linkage::kWeak ? "weak" : "strong"); });
}

TEST(Instantiations, IncludesAreComparedWithoutCommentsOrLineEnds) {
  const auto plain = split_source("#include \"a//b.h\"\ntemplate void f<1>();");
  const auto saved =
      split_source("\xEF\xBB\xBF/* #include <x>\r\n*/\r\n  #include \"a//b.h\" // it's\r\ntemplate void f<2>();");
  ASSERT_TRUE(plain && saved);
  EXPECT_EQ(saved->includes, plain->includes);
  EXPECT_EQ(saved->body_line, 4U);
  for (const char* body : {"#define N 1", "# pragma pack(1)", "#ifdef __CUDA_ARCH__\n#endif", "__global__ void k();"})
    EXPECT_FALSE(split_source(std::string("#include <a>\n") + body)) << body;
}

TEST(Instantiations, FunctionsAreHollowedOut) {
  EXPECT_EQ(hollow("namespace a::b {\n# 7 \"x.cu\"\ntemplate void f<1'000>(P&);\n"
                   "template<> int g<'{'>() { if (1) { return puts(R\"(})\"); } }\n}"),
            "namespace a::b {\ntemplate <> __attribute__((noinline)) void f<1'000>(P&) { weak }\n"
            "template <> __attribute__((noinline)) int g<'{'>() { strong }\n}\n");
}

TEST(Instantiations, AnythingElseMustBeCompiled) {
  for (const std::string other : {"static Registrar r(1);", "void plain() {}", "template class Op<1>;",
                                  "template int value<1>;", "namespace {}", "template <> int value<1> = f();",
                                  "template <class T> void f(T) {}", "template <> void f<2>() {", "}", "int"}) {
    EXPECT_FALSE(hollow("template void f<1>();" + other)) << other;
  }
  EXPECT_FALSE(hollow("using namespace a;"));
}

TEST(KernelLinker, AKernelStandsAloneUnlessItSharesState) {
  const auto stands = [](const std::string& statement) {
    return stands_alone(
        ".global .align 4 .u32 count;\n.global .align 1 .b8 $str[2] = {65};\n"
        ".func  (.param .b32 func_retval0) helper()\n;\n.visible .entry k(\n)\n{\n\t" +
            statement + "\n}\n",
        "k");
  };
  EXPECT_TRUE(stands("mov.u64 %rd1, $str;\n\tcall.uni helper;\n\t// count"));
  for (const char* statement : {"ld.global.u32 %r1, [count+4];", "mov.u64 %rd1, helper;", "p : .callprototype ()_ ();"})
    EXPECT_FALSE(stands(statement)) << statement;
  EXPECT_FALSE(stands_alone(".entry k2(\n)\n", "k"));
}

TEST(Completion, PrivateNamesBecomeThoseOfTheHostCode) {
  EXPECT_EQ(with_module_id("__nv_static_2__a__ZN3ns113_GLOBAL__N__a1kEv _ZN11_INTERNAL_a1vE", "_a", "_bcd"),
            "_ZN3ns115_GLOBAL__N__bcd1kEv _ZN13_INTERNAL_bcd1vE");
}

TEST(Bundle, AHeaderFromOutsideTheCopyMustBeUnchanged) {
  const ScratchFolder project, scratch;
  const std::string header = project.path() + "/a.h", listing = scratch.path() + "/headers";
  write_new_file(header, "\xEF\xBB\xBFint a;\n");
  write_new_file(listing, "a.o: " + header + "\n");
  Recipe recipe{.compiler = "/toolkit/bin/nvcc", .folder = project.path(), .source = "a.cu"};
  EXPECT_FALSE(make_bundle(recipe, listing, status_of(header)->changed));
  recipe.bundle = make_bundle(recipe, listing, status_of(header)->changed + 1).value();

  const RestoredSources restored(recipe);
  EXPECT_EQ(restored.changed_header(listing), std::nullopt);
  write_new_file(header, "int b;\n");
  EXPECT_EQ(restored.changed_header(listing), header);
  EXPECT_EQ(file_text(restored.folder() + "/a.h"), "#line 1 \"" + header + "\"\nint a;\n");
}

TEST(FileCache, TheEntriesThatWereUsedLongestAgoMakeRoom) {
  const ScratchFolder home;
  setenv("XDG_CACHE_HOME", home.path().c_str(), 1);
  const FileCache cache("test", 25);
  int made = 0;
  const auto get = [&](const char* entry) { return cache.get(entry, [&] { return ++made, std::string(10, 'x'); }); };
  const std::array<timespec, 2> long_ago{};
  for (const char* entry : {"reused", "idle"}) utimensat(AT_FDCWD, get(entry).c_str(), long_ago.data(), 0);
  get("reused");
  get("new");
  EXPECT_EQ(made, 3);
  EXPECT_EQ(paths_matching(folder_of(cache.path_of("")), "*"), (Words{cache.path_of("new"), cache.path_of("reused")}));
  unsetenv("XDG_CACHE_HOME");
}

}  // namespace
}  // namespace wg::builds
