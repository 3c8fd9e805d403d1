#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

#include "builds/compiler/recording.h"
#include "builds/compiler/rewrite.h"
#include "builds/machine/files.h"
#include "builds/wrap/attempt.h"
#include "support/text_file.h"

namespace wg::builds {
namespace {

Invocation parse(const std::string& line) {
  const Words words = split_any(line, " ");
  return Invocation::parse(words.front(), words);
}

std::string rewritten(const std::string& flags, Flavor flavor) {
  return joined(with_flavor(parse("nvcc " + flags), flavor, 90).call.words(), " ").substr(5);
}

TEST(Invocation, KnowsToolsByName) {
  for (const char* name : {"/usr/bin/x86_64-linux-gnu-g++-12", "clang-14", "c++", "x86_64-conda-linux-gnu-cc"}) {
    EXPECT_EQ(tool_named(name), Tool::kHostCompiler) << name;
  }
  for (const char* name : {"gcc-ar-12", "clang-tidy", "c++filt", "cicc", "cudafe++"})
    EXPECT_EQ(tool_named(name), Tool::kOther) << name;
}

TEST(Invocation, TellsCompilesFromTheRest) {
  EXPECT_TRUE(parse("ccache nvcc -c a.cu").compiles());
  EXPECT_TRUE(parse("nvcc -Xcompiler -E a.cu -o app").compiles());
  for (const char* line : {"nvcc --version", "nvcc -M a.cu", "g++ a.o -o a.c", "gcc -include a.c -c -", "ccache -s"}) {
    EXPECT_FALSE(parse(line).compiles()) << line;
  }
  EXPECT_TRUE(parse("nvcc -v CMakeCUDACompilerId.cu").is_probe("/b/CMakeFiles/3.25.1/CompilerIdCUDA"));
  EXPECT_FALSE(parse("nvcc -c a.cu -o CMakeFiles/k.dir/a.cu.o").is_probe("/b"));
  EXPECT_TRUE(is_probe_path("/b/meson-private/sanity_check_for_cuda.exe"));
  EXPECT_FALSE(is_probe_path("/b/CMakeFiles/3d.dir/CompilerId.cu.o"));
  for (const char* line : {"g++ main.o", "nvcc a.cu", "gcc -shared liba.a -o a.so"})
    EXPECT_TRUE(parse(line).links()) << line;
  for (const char* line : {"nvcc -dlink a.o", "gcc -r a.o", "gcc -c a.c", "g++ -x c++-header a.cc", "gcc -v"})
    EXPECT_FALSE(parse(line).links()) << line;
}

TEST(Invocation, FindsTheOutput) {
  EXPECT_EQ(parse("nvcc -dc src/a.cu -odir out").elf_output(), "out/a.o");
  EXPECT_EQ(parse("nvcc a.cu --output-file=app").elf_output(), "app");
  EXPECT_EQ(parse("gcc -c a.c -ob.o").elf_output(), "b.o");
  EXPECT_EQ(parse("nvcc -ptx a.cu -o a.ptx").elf_output(), "");
}

TEST(Rewrite, PtxIsAddedForEachArchitecture) {
  EXPECT_EQ(rewritten("--generate-code=arch=compute_80,code=[sm_80,sm_86] -gencode arch=compute_90a,code=sm_90a -g",
                      Flavor::kPtx),
            "--generate-code=arch=compute_80,code=[sm_80,sm_86] -gencode arch=compute_90a,code=sm_90a -g "
            "-gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_90a,code=compute_90a -lineinfo");
  EXPECT_EQ(rewritten("-c a.cu", Flavor::kPtx), "-c a.cu -lineinfo -Xcompiler=-g1");
  EXPECT_EQ(rewritten("-G -Xcompiler -O2,-g3", Flavor::kPtx), "-G -Xcompiler -O2,-g3");
  EXPECT_EQ(rewritten("-g -dlto -arch=sm_80", Flavor::kPtx),
            "-g -gencode=arch=compute_80,code=lto_80 -gencode=arch=compute_80,code=compute_80 -lineinfo");
  EXPECT_EQ(rewritten("-g -cubin -arch=sm_80", Flavor::kDebug), "-g -cubin -arch=sm_80 -lineinfo");
}

TEST(Rewrite, DebugReplacesMachineCodeWhereverItIsAskedFor) {
  const ScratchFolder folder;
  write_text_file(folder.path() + "/flags", "-arch compute_80\n-code \"sm_80\" -DA");
  setenv("NVCC_APPEND_FLAGS", "-gencode arch=compute_90a,code=sm_90a", 1);
  EXPECT_EQ(rewritten("--options-file " + folder.path() + "/flags -lineinfo -Xptxas -O3", Flavor::kDebug),
            "-DA -gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_90a,code=compute_90a -G -g");
  unsetenv("NVCC_APPEND_FLAGS");
}

TEST(Rewrite, SomePtxAlwaysRunsOnTheGpu) {
  const std::string newer = "-g -gencode=arch=compute_120,code=sm_120",
                    ptx = "-gencode=arch=compute_90,code=compute_90";
  EXPECT_EQ(rewritten(newer, Flavor::kPtx),
            newer + " -gencode=arch=compute_120,code=compute_120 " + ptx + " -lineinfo");
  EXPECT_EQ(rewritten(newer, Flavor::kPtxOnly), "-g " + ptx + " -lineinfo");
  EXPECT_EQ(rewritten(newer + " -arch=sm_80 -gencode arch=compute_90a,code=sm_90a -arch=sm_90", Flavor::kPtxOnly),
            "-g -gencode=arch=compute_90a,code=compute_90a -lineinfo");
  EXPECT_TRUE(with_flavor(parse("nvcc -arch=sm_90a"), Flavor::kPtx, 80).added_arch);
  EXPECT_FALSE(with_flavor(parse("nvcc -arch=sm_80"), Flavor::kPtx, 90).added_arch);
}

TEST(Rewrite, ALinkKeepsItsSymbols) {
  EXPECT_EQ(
      joined(without_stripping(parse("g++ -s -x c++ a.o -Wl,-z,now,--strip-all -Xlinker -s -Wl,-x")).words(), " "),
      "g++ -x c++ a.o -Wl,-z,now");
  const Invocation hiding =
      parse("g++ -shared -Wl,--version-script,a.map -Wl,--exclude-libs=ALL,-O1 -Xlinker -Bsymbolic");
  EXPECT_EQ(joined(with_exported_symbols(hiding, true).words(), " "), "g++ -shared -Wl,-O1");
  EXPECT_EQ(with_exported_symbols(hiding, false).words(), hiding.words());
}

TEST(Rewrite, ARetryUsesOneThread) {
  EXPECT_EQ(with_one_thread(parse("nvcc --threads 4 -t8 -time x a.cu")).words(), (Words{"nvcc", "-time", "x", "a.cu"}));
}

TEST(Recording, ReadsMakeRules) {
  EXPECT_EQ(parse_dependencies("a\\ b.o : a\\ b.cu \\\n  c$$.h d\\#.h\n\nc$$.h:\nx.o: d\\#.h e.h"),
            (Words{"a b.cu", "c$.h", "d#.h", "e.h"}));
}

// The definition of CRC-32, bit by bit. Records of every release hold this value.
Checksum plain_checksum(std::string_view text) {
  uint32_t crc = ~0U;
  for (const char byte : text) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xEDB88320 : 0);
  }
  return {text.size(), ~crc};
}

std::string noise(size_t size) {
  std::mt19937 random(1);
  std::string text(size, 0);
  for (char& byte : text) byte = static_cast<char>(random());
  return text;
}

TEST(Recording, TheChecksumIsCrc32AtEveryLengthAndAlignment) {
  EXPECT_EQ(Checksum::of("123456789"), (Checksum{9, 0xCBF43926}));
  const std::string text = noise(700);
  for (size_t size = 0; size < 600; ++size) {
    const std::string_view part = std::string_view(text).substr(size % 17, size);
    ASSERT_EQ(Checksum::of(part), plain_checksum(part)) << size;
  }
}

TEST(Recording, AFileHasTheChecksumOfItsContents) {
  const ScratchFolder folder;
  const std::string path = folder.path() + "/a.h";
  for (const size_t size : {0, 63, 65536, 65537, 200'001}) {
    write_text_file(path, noise(size));
    EXPECT_EQ(Checksum::of_file(path), plain_checksum(noise(size))) << size;
  }
  for (const std::string& other : {folder.path(), path + ".gone", std::string("/dev/zero")}) {
    EXPECT_EQ(Checksum::of_file(other), Checksum{}) << other;
  }
}

TEST(Recording, AFileThatChangedDuringItsCompileHasNoChecksum) {
  const ScratchFolder folder;
  const std::string source = folder.path() + "/a.c";
  write_text_file(source, "int a;");
  const int64_t written = status_of(source).value_or(FileStatus{}).changed;
  const Invocation call = parse("gcc -c " + source);
  EXPECT_EQ(record_of(call, Flavor::kPlain, "", written + 1).files.at(0).checksum, Checksum::of("int a;"));
  EXPECT_EQ(record_of(call, Flavor::kPlain, "", written).files.at(0).checksum, std::nullopt);
}

TEST(Attempt, TellsKillsAndCrashesFromErrors) {
  const int failed = W_EXITCODE(1, 0);
  EXPECT_EQ(classify_exit(W_EXITCODE(0, SIGKILL), ""), Outcome::kOutOfMemory);
  EXPECT_EQ(classify_exit(failed, "g++: fatal error: Killed signal terminated program cc1plus\n"),
            Outcome::kOutOfMemory);
  EXPECT_EQ(classify_exit(W_EXITCODE(255, 0), "Killed\n"), Outcome::kOutOfMemory);
  EXPECT_EQ(classify_exit(W_EXITCODE(139, 0), ""), Outcome::kCrashed);
  EXPECT_EQ(classify_exit(failed, "a.cu(3): error: expected a \";\"\n    puts(\"cuda: out of memory\")\n"),
            Outcome::kFailed);
}

}  // namespace
}  // namespace wg::builds
