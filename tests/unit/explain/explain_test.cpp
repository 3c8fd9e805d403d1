// What no single rule shows: reading bytes, tying messages to jobs, choosing among causes, and the answer's form.
#include "builds/explain/explain.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace wg::builds {
namespace {

using namespace std::string_literals;

const std::string kTypo = "src/a.cu(37): error: identifier \"BlockIdx\" is undefined\n";
const std::string kNinjaStopped = "ninja: build stopped: subcommand failed.\n";

// "id", "id file" or "id file:line".
std::string answer(const std::string& log) {
  const Explanation explanation = explain(log);
  if (explanation.causes.empty()) return "none";
  const Cause& cause = explanation.causes[0];
  return cause.id + (cause.file.empty() ? "" : " " + cause.file) +
         (cause.line == 0 ? "" : ":" + std::to_string(cause.line));
}

testing::AssertionResult says(const std::string& log, const std::string& words) {
  const Cause cause = explain(log).causes.at(0);
  const std::string text = cause.summary + '\n' + cause.fix;
  return text.find(words) != std::string::npos ? testing::AssertionSuccess() : testing::AssertionFailure() << text;
}

std::string widened(const std::string& ascii, size_t unit, bool big_endian) {
  std::string out;
  for (const char c : ascii) out += big_endian ? std::string(unit - 1, 0) + c : c + std::string(unit - 1, 0);
  return out;
}

TEST(Input, EveryEncodingGivesTheSameLine) {
  const std::string log = "make\n\n" + kTypo;
  for (const std::string& bytes :
       {log, "\xef\xbb\xbf" + log, "\xff\xfe" + widened(log, 2, false), "\xfe\xff" + widened(log, 2, true),
        widened(log, 2, false), widened(log, 2, true), "\xff\xfe\0\0"s + widened(log, 4, false),
        "make\r\r" + kTypo.substr(0, kTypo.size() - 1) + "\r", "make\n\n" + std::string(9000, 0) + kTypo,
        "caf\xe9\n\xff\xe2\n" + kTypo}) {
    ASSERT_EQ(answer(bytes), "undeclared-identifier src/a.cu:37");
    EXPECT_EQ(explain(bytes).causes[0].evidence[0].number, 3U);
  }
}

TEST(Input, Utf16KeepsItsCharactersAcrossPieces) {
  // An emoji is two units. One of these lengths puts them on either side of the end of the first piece.
  for (size_t before = (128 << 10) - 4; before < (128 << 10); ++before) {
    const std::string log = "\xff\xfe" + widened(std::string(before, '\n'), 2, false) + "\x3d\xd8\x00\xde\xe9\x00"s +
                            widened(kTypo, 2, false);
    EXPECT_EQ(answer(log), "undeclared-identifier \U0001F600\u00e9src/a.cu:37");
  }
}

TEST(Input, QuotedOutputIsUnpacked) {
  EXPECT_EQ(
      answer(
          R"(RuntimeError: Error building extension 'k': b'FAILED: a.o\nnvcc -c a.cu\na.cu(3): error: expected a ";"\n')"),
      "compile-error a.cu:3");
  EXPECT_EQ(answer("a.cu(3): error: identifier &quot;FLT_MAX&quot; is undefined"), "missing-std-include a.cu:3");
  EXPECT_EQ(answer(R"(a.cc:3:1: error: \u2018threadIdx\u2019 was not declared)"), "cuda-compiled-as-cxx a.cc:3");
}

TEST(Input, AWrappedSymbolIsJoinedOnlyIfThatMakesAName) {
  const std::string start = "ImportError: k.so: undefined symbol: _ZN3c106detail14torchCheckFailEPKcS2_j\n";
  EXPECT_EQ(answer(start + "RKSs\n"), "cxx11-abi-mismatch");
  EXPECT_TRUE(says(start + "Stopping\n", "torchCheckFail(char const*, char const*, unsigned int)"));
}

TEST(Input, WhatIsNoLogIsNamed) {
  EXPECT_EQ(explain("").why_none, "the log is empty");
  EXPECT_EQ(explain(" \r\n\n").why_none, "the log is empty");
  EXPECT_EQ(explain("\xff\xfe").why_none, "the log is empty");
  std::mt19937 random(1);
  std::string noise(20000, 0);
  for (char& c : noise) c = static_cast<char>(random());
  EXPECT_EQ(explain(noise + '\n' + kTypo).why_none,
            "the input is binary data, not text; unpack a compressed log first");
}

TEST(Input, AMessageIsFoundAnywhereInAnEnormousLine) {
  for (size_t before = 32700; before < 32800; before += 7) {
    EXPECT_EQ(answer(std::string(before, 'x') + " Found no NVIDIA driver " + std::string(70000, 'y')),
              "no-gpu-visible");
  }
}

// After so many lines, the patterns that their words let through are searched as one.
TEST(Input, AMessageIsFoundAfterManyThatResembleIt) {
  std::string log;
  for (int step = 0; step < 20000; ++step) log += "step " + std::to_string(step) + " on cuda:0, no error\n";
  EXPECT_EQ(answer(log), "none");
  EXPECT_EQ(answer(log + "cuda runtime error (9)\n"), "invalid-launch-configuration");
}

TEST(Input, DamagedLogsGivePrintableAnswers) {
  const std::string log =
      "(e) me@h:~$ make\n[1/2] nvcc -G -c a.cu -o a.o\nFAILED: a.o\n" + kTypo +
      "  x = ‘y’;\n  ^\n detected during instantiation of \"f\" at line 3 of b.cu\n"
      "ptxas /tmp/tmpxft_0_0-6_a.ptx, line 3; error   : x\nCMake Error at a:1 (m):\n\n"
      "  File \"a.py\", line 1\nImportError: a.so: undefined symbol: _ZN3c105ErrorC2Ev\n\x1b[31mKilled\n"
      "make: *** [a.o] Error 1\n[2/2] Linking\nSuccessfully installed k\n";
  std::mt19937 random(2);
  for (int round = 0; round < 2000; ++round) {
    std::string damaged = log.substr(random() % log.size());
    for (int edit = 0; edit < 4; ++edit) {
      damaged.replace(random() % (damaged.size() + 1), random() % 30, 1,
                      static_cast<char>(round % 2 == 0 ? '\n' : random()));
    }
    const std::string text = render_text(explain(damaged));
    ASSERT_TRUE(std::ranges::none_of(text, [](char c) { return c >= 0 && c < ' ' && c != '\n' && c != '\t'; }))
        << damaged;
  }
}

TEST(Place, WindowsPathsKeepTheirSpaces) {
  EXPECT_EQ(answer(R"(3>C:\My Code\a.cpp(12,5): error C2143: syntax error [C:\b\k.vcxproj])"),
            R"(compile-error C:\My Code\a.cpp:12)");
}

TEST(Place, AColumnMayStandApart) {
  EXPECT_EQ(answer("src/a.cu(12) (col. 5): error: expected an expression"), "compile-error src/a.cu:12");
}

TEST(Place, AnErrorInALibraryTemplateIsPlacedAtItsUse) {
  EXPECT_EQ(
      answer(
          "m.cpp:3:22:   required from here\n/usr/include/c++/12/bits/ops.h:45:23: error: no match for 'operator<'\n"),
      "compile-error m.cpp:3");
  EXPECT_EQ(answer("/usr/include/c++/12/bits/ops.h(45): error: no operator \"<\" matches these operands\n"
                   "          detected during instantiation of \"void f(T)\" at line 9 of k.cu\n"),
            "compile-error k.cu:9");
}

TEST(Place, ParallelMakeNamesTheJobAfterItsOutput) {
  const std::string jobs = "nvcc -c src/a.cu -o obj/a.o\nnvcc -G -c src/b.cu -o obj/b.o\n";
  EXPECT_EQ(answer(jobs + "Killed\nmake: *** [Makefile:3: obj/a.o] Error 137\n"), "compiler-killed-oom src/a.cu");
  EXPECT_EQ(answer(jobs + "Killed\nmake: *** [Makefile:3: obj/b.o] Error 137\n"), "device-debug-blowup src/b.cu");
  EXPECT_EQ(
      answer(
          jobs +
          "ptxas /tmp/tmpxft_0000_00000000-6_a.compute_75.ptx, line 3; error   : Feature 'x' requires .target sm_80\n"),
      "arch-feature-unavailable src/a.cu");
}

TEST(Choice, TheFirstErrorWinsAndItsCascadeIsLeftOut) {
  const std::string log = "a.cu(4): error: expected a \";\"\na.cu(5): error: identifier \"uint32_t\" is undefined\n";
  EXPECT_EQ(answer(log), "compile-error a.cu:4");
  EXPECT_EQ(explain(log).causes.size(), 1U);
}

TEST(Choice, OfTheErrorsOnOneLineTheSpecificOneWins) {
  const std::string log = "a.cu(4): error: type name is not allowed\na.cu(4): error: identifier \"";
  EXPECT_EQ(answer(log + "cudaBindTexture\" is undefined\n"), "cuda-api-removed a.cu:4");
  EXPECT_EQ(answer(log + "tile\" is undefined\n"), "compile-error a.cu:4");
}

TEST(Choice, AnotherJobsCauseComesSecond) {
  const Explanation explanation =
      explain("FAILED: a.o\n" + kTypo + "FAILED: b.o\nb.cpp:1:10: fatal error: Python.h: No such file or directory\n");
  ASSERT_EQ(explanation.causes.size(), 2U);
  EXPECT_EQ(explanation.causes[1].id, "missing-python-headers");
}

TEST(Choice, ACauseGoesBeforeWhatFollowsFromIt) {
  EXPECT_EQ(answer("RuntimeError: No CUDA GPUs are available\n$ nvidia-smi\nFailed to initialize NVML: Driver/library "
                   "version mismatch\n"),
            "driver-library-mismatch");
  EXPECT_EQ(answer("Successfully installed torch-2.5.1+cpu\n$ pip install .\nOSError: CUDA_HOME environment variable "
                   "is not set.\n"),
            "torch-cpu-only");
}

TEST(Choice, WhatAProgramSurvivedYieldsToWhatStoppedIt) {
  EXPECT_EQ(answer("libcudart.so.11.0: cannot open shared object file\nRuntimeError: Ninja is required to load C++ "
                   "extensions\n"),
            "missing-build-dependency");
}

TEST(Choice, ProbesCountOnlyWhenTheyStopCMake) {
  const std::string probe =
      "/usr/bin/cc CMakeFiles/cmTC_1.dir/src.c.o -o cmTC_1\nsrc.c:(.text+0x2): undefined reference to "
      "`pthread_create'\n"
      "gmake: *** [Makefile:127: cmTC_1/fast] Error 2\n";
  EXPECT_EQ(answer(probe + "-- Build files have been written to: /b\n"), "no-failure");
  EXPECT_EQ(answer("CMake Error at CMakeTestCUDACompiler.cmake:103 (message):\n  The CUDA compiler is broken.\n\n"
                   "    [1/2] Building CUDA object CMakeFiles/cmTC_1.dir/a.cu.o\n    nvcc -c /b/CMakeScratch/a.cu -o "
                   "CMakeFiles/cmTC_1.dir/a.cu.o\n"
                   "    nvcc fatal   : Unsupported gpu architecture 'compute_61'\n"),
            "unsupported-gpu-arch");
}

TEST(Choice, NoCauseIsInvented) {
  for (const char* log : {
           "dear diary\n",
           "a.py:1: UserWarning: libcudart.so.11.0: cannot open shared object file\nKeyError: 'name'\n",
           ("  File \"a.py\", line 3, in f\n    check(ok, \"Torch not compiled with CUDA enabled\")\nNameError: name "
            "'ok' is not defined\n"),
           "step 7 on cuda:0\nRuntimeError: the server returned 100\n",
           "WARNING: CUDA is not available, falling back to the CPU\nKeyError: 'name'\n",
           ("CMake Error at CMakeLists.txt:4 (message):\n  Choose one precision.\n"
            "-- Configuring incomplete, errors occurred!\n"),
       }) {
    EXPECT_EQ(answer(log), "none") << log;
  }
}

TEST(Choice, OnlyALibraryInABundleFolderIsASubmodule) {
  const std::string error = " -c a.cu -o a.o\na.cu:3:10: fatal error: vec/sum.h: No such file or directory\n";
  EXPECT_EQ(answer(R"(nvcc -I C:\p\3rdparty\Vec)" + error), "missing-submodule a.cu:3");
  EXPECT_EQ(answer("nvcc -I/p/third_party/vector -I/p/vec" + error), "compile-error a.cu:3");
}

TEST(Outcome, WarningsAndQuotedSourceAreNoFailure) {
  EXPECT_EQ(
      answer("fatal: not a git repository\nnvcc -c a.cu -o a.o\n"
             "a.cu(3): warning #20011-D: calling a __host__ function(\"f\") from a __host__ __device__ function(\"g\") "
             "is not allowed\n"
             "    puts(\"No space left on device\")\n    ^\n   44 | puts(\"a.c:1:1: error: x\");\nnvcc a.o -o app\n$ "
             "ls\n"),
      "no-failure");
}

TEST(Outcome, ALogThatEndsAtItsLinkMayBeCutOff) {
  for (const std::string log :
       {"nvcc -c a.cu -o a.o\nnvcc a.o -o app\n\n", "nvcc -c a.cu -o a.o\ng++ a.o -o app\n  -lcudart",
        "[1/2] Building CUDA object a.cu.o\n[2/2] Linking CUDA executable app\n"}) {
    EXPECT_EQ(answer(log), "error-not-in-log") << log;
    EXPECT_FALSE(explain(log).causes.at(0).certain) << log;
    EXPECT_EQ(answer(log + "\nmake: Leaving directory '/p'\n"), "no-failure") << log;
    EXPECT_EQ(answer(log + "\nme@host:~$ ./app\n"), "no-failure") << log;
  }
}

TEST(Outcome, AMissingErrorNamesTheSourceAndTheCommand) {
  const std::string log =
      "[1/2] nvcc -c src/a.cu -o a.o\nFAILED: a.o\nnvcc -c src/a.cu -o a.o\n[2/2] nvcc -c src/b.cu -o b.o\n" +
      kNinjaStopped;
  EXPECT_EQ(answer(log), "error-not-in-log src/a.cu");
  EXPECT_TRUE(says(log, "$ nvcc -c src/a.cu -o a.o"));
  EXPECT_EQ(answer("running build_ext\n[1/1] nvcc -c a.cu -o a.o\n"), "error-not-in-log a.cu");
  EXPECT_EQ(
      answer(
          R"(C:\VS\CUDA 12.2.targets(799,9): error MSB3721: The command "nvcc.exe -o k.obj "k.cu"" exited with code 2.)"),
      "error-not-in-log k.cu");
}

TEST(Outcome, AWarningUnderAWrappersErrorIsStillAWarning) {
  EXPECT_EQ(answer("error: subprocess-exited-with-error\n"
                   "a.py:3: UserWarning: Failed to initialize NumPy: No module named 'numpy'\n"
                   "a.py:4: UserWarning: Error checking compiler version for cl: [WinError 2] No such file\n"),
            "error-not-in-log");
}

const std::string kTraceback =
    "Traceback (most recent call last):\n  File \"my run.py\", line 9, in <module>\n    main()\n"
    "  File \"/p/model.py\", line 4, in main\n    y = f(x)\n"
    "  File \"/v/site-packages/torch/nn.py\", line 2, in f\n    return g(x)\n";
const std::string kIllegalAccess = "RuntimeError: CUDA error: an illegal memory access was encountered\n";
const std::string kCublasFailed = "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `gemm`\n";

std::string last_step(const std::string& log) {
  const std::string fix = explain(log).causes.at(0).fix;
  return fix.substr(fix.rfind('\n') + 1);
}

TEST(RunTime, AFaultGoesBeforeTheCallsThatFailAfterIt) {
  const std::string assertion = "k.cu:31: void k(): block: [2,0,0], thread: [0,0,0] Assertion `n > 0` failed.\n";
  // The GPU's output is buffered, so the assertion may come last.
  for (const std::string& log : {assertion + kCublasFailed, kCublasFailed + assertion,
                                 "RuntimeError: CUDA error: device-side assert triggered\n" + assertion}) {
    EXPECT_EQ(answer(log), "device-assert k.cu:31");
    EXPECT_EQ(explain(log).causes.size(), 1U);
    EXPECT_TRUE(says(log, "`n > 0`"));
  }
  EXPECT_EQ(answer(kCublasFailed + kIllegalAccess), "illegal-memory-access");
  EXPECT_EQ(answer("RuntimeError: NCCL error: unhandled cuda error\nRuntimeError: CUDA error: out of memory\n"),
            "gpu-out-of-memory");
}

TEST(RunTime, AMessageThatQuotesTheFailedCallIsNoSourceCode) {
  EXPECT_EQ(answer("CUDA failure 700: an illegal memory access was encountered ; GPU=0 ; expr=cudaFree(p);\n"),
            "illegal-memory-access");
}

TEST(RunTime, OnlyAnErrorThatIsReportedAtOnceIsPlacedByItsTraceback) {
  EXPECT_EQ(answer(kTraceback + kIllegalAccess), "illegal-memory-access");
  EXPECT_EQ(answer(kTraceback + "RuntimeError: input must be contiguous\n"), "tensor-shape-mismatch /p/model.py:4");
}

TEST(RunTime, TheFixEndsWithTheCommandThatFindsTheLine) {
  EXPECT_EQ(last_step(kIllegalAccess), "$ warpgrind YOUR_COMMAND");
  EXPECT_EQ(last_step(kTraceback + kIllegalAccess), "$ warpgrind python 'my run.py'");
  EXPECT_EQ(last_step("$ N=2 ./app --size 9\n" + kIllegalAccess), "$ warpgrind env N=2 ./app --size 9");
  EXPECT_EQ(last_step("==== test session starts ====\nE   " + kIllegalAccess), "$ warpgrind pytest");
  EXPECT_EQ(last_step("$ ./app; rm data\n" + kIllegalAccess), "$ warpgrind YOUR_COMMAND");
}

TEST(Certainty, ThinEvidenceIsMarked) {
  EXPECT_TRUE(explain(kIllegalAccess).causes.at(0).certain);
  EXPECT_FALSE(explain(kCublasFailed).causes.at(0).certain);
  // The program went on after the first line, and stopped on an error that has no rule.
  const Explanation survived = explain("libcudart.so.11.0: cannot open shared object file\nKeyError: 'name'\n");
  EXPECT_FALSE(survived.causes.at(0).certain);
  EXPECT_EQ(survived.unexplained.at(0).text, "KeyError: 'name'");
}

bool is_certain(const std::string& log) { return explain(log).causes.at(0).certain; }

TEST(Certainty, AnErrorIsTheSourcesOwnOnlyIfItIsTheFirstInAWorkingCopy) {
  const std::string syntax = "a.cu(4): error: expected a \";\"\n";
  EXPECT_TRUE(is_certain("nvcc -c a.cu -o a.o\n" + syntax));
  EXPECT_TRUE(is_certain(syntax + "1 error detected in the compilation of \"a.cu\".\n"));
  EXPECT_FALSE(is_certain(syntax));
  EXPECT_FALSE(is_certain("nvcc -c /tmp/pip-req-build-x/a.cu -o a.o\n" + syntax));
  EXPECT_TRUE(says(syntax, "another compiler, standard or toolkit: expected a"));
  EXPECT_FALSE(says("nvcc -c a.cu -o a.o\n" + syntax, "another compiler, standard or toolkit"));
}

TEST(Certainty, ANameThatIsAbsentProvesNoCause) {
  EXPECT_TRUE(is_certain(kTypo));
  EXPECT_FALSE(is_certain("nvcc -c a.cu\na.cu(4): error: identifier \"open_pool\" is undefined\n"));
  EXPECT_FALSE(is_certain("nvcc -c a.cu\na.cu(4): error: too few arguments in function call\n"));
  EXPECT_FALSE(is_certain("a.cpp:(.text+0x9): undefined reference to `open_pool'\n"));
  EXPECT_TRUE(is_certain("a.cpp:(.text+0x9): undefined reference to `cuInit'\n"));
}

TEST(Certainty, WhatAnEarlierStepShouldHaveMadeProvesNoCause) {
  EXPECT_FALSE(is_certain("g++: error: pool.o: No such file or directory\n"));
  EXPECT_FALSE(is_certain("/usr/bin/ld: cannot find -lpool\n"));
  EXPECT_TRUE(is_certain("/usr/bin/ld: cannot find -lcudart\n"));
  EXPECT_FALSE(is_certain("RuntimeError: CUDA error: operation failed due to a previous error during capture\n"));
}

TEST(Certainty, AStatusWithSeveralCausesNeedsAnotherLineToChoose) {
  const std::string insufficient = "CUDA error: CUDA driver version is insufficient for CUDA runtime version\n";
  EXPECT_FALSE(is_certain(insufficient));
  EXPECT_TRUE(is_certain("| NVIDIA-SMI 470.57  Driver Version: 470.57 |\n" + insufficient));
  const std::string no_device = "CUDA driver API error: no CUDA-capable device is detected\n";
  EXPECT_FALSE(is_certain(no_device));
  EXPECT_TRUE(is_certain("sh: 1: nvidia-smi: not found\n" + no_device));
}

TEST(Certainty, TheRestOfTheLogMaySpeakAgainstAMessage) {
  const std::string printed = "the fast path requires a GPU of compute capability 8.0\n";
  EXPECT_TRUE(is_certain(printed));
  EXPECT_FALSE(is_certain(printed + "Traceback (most recent call last):\n  File \"fit.py\", line 3, in <module>\n"));
  EXPECT_FALSE(is_certain(printed + "KeyError          Traceback (most recent call last)\n"));
  const std::string twice = "nvcc fatal   : redefinition of argument 'std'\n";
  EXPECT_TRUE(is_certain(twice));
  EXPECT_FALSE(is_certain("sh: error: the flags could not be expanded\n" + twice));
}

TEST(Certainty, ALaterExceptionWithAnotherCauseCastsDoubt) {
  const std::string printed = "plugin.so: version `GLIBC_2.34' not found\n";
  EXPECT_TRUE(is_certain(printed));
  EXPECT_FALSE(is_certain(printed + "ModuleNotFoundError: No module named 'tables'\n"));
}

TEST(Certainty, CMakesLaterErrorsMayFollowFromItsFirst) {
  const std::string later =
      "CMake Error at CMakeLists.txt:9 (cuda_compile):\n  Unknown CMake command \"cuda_compile\".\n";
  EXPECT_TRUE(is_certain(later));
  EXPECT_FALSE(is_certain("CMake Error at CMakeLists.txt:2 (message):\n  Choose one precision.\n\n\n" + later));
}

TEST(Certainty, ACrashNeedsACompilerToHaveRun) {
  EXPECT_TRUE(is_certain("nvcc error   : 'cicc' died due to signal 11\n"));
  EXPECT_FALSE(is_certain("the script hit an internal compiler error\n"));
}

TEST(Certainty, AnErrorIsAbsentOnlyIfNothingElseComplains) {
  const std::string compile = "nvcc -c a.cu -o a.o\n", failed = "make: *** [a.o] Error 1\n";
  EXPECT_TRUE(is_certain(compile + failed));
  EXPECT_FALSE(is_certain(compile));
  EXPECT_EQ(answer(compile + "that went badly\n" + failed), "error-not-in-log a.cu");
  EXPECT_FALSE(is_certain(compile + "that went badly\n" + failed));
}

TEST(Certainty, WhatTheGpuRefusedMayHaveItsCauseElsewhere) {
  const std::string timeout = "CUDA error: the launch timed out and was terminated\n";
  EXPECT_FALSE(is_certain(timeout));
  EXPECT_TRUE(says(timeout, "unstable"));
  EXPECT_FALSE(is_certain("CUDA error: invalid configuration argument\n"));
  EXPECT_TRUE(is_certain("CUDA error: no kernel image is available for execution on the device\n"));
}

TEST(Choice, AGeneratedKernelIsItsPackagesFault) {
  const std::string error = "(9): error: calling a constexpr __host__ function(\"fmax\") from a __global__ function\n";
  EXPECT_EQ(explain("/tmp/kernel_5f3a09c1d2.cu" + error).causes.at(0).id, "runtime-compile-failed");
  EXPECT_EQ(answer("/tmp/k.cu" + error), "host-function-in-device-code /tmp/k.cu:9");
}

TEST(Choice, TheNamesInAnErrorSayWhoseInterfaceItIs) {
  const std::string error = "a.cu(4): error: too few arguments in function call\n";
  EXPECT_TRUE(says(error + "    cudnnSetTensor(d);\n    ^\n", "another release of cuDNN"));
  EXPECT_EQ(answer(error + "    set_tensor(d);\n    ^\n"), "compile-error a.cu:4");
}

TEST(NoRule, TheFirstErrorIsQuotedWithItsPlace) {
  const auto first_error = [](const std::string& log) {
    const Explanation explanation = explain(log);
    return explanation.arose_at.file + ":" + std::to_string(explanation.arose_at.line) + " " +
           explanation.unexplained.at(0).text;
  };
  EXPECT_EQ(first_error(kTraceback + "pkg.errors.Refused: no\nKeyError: 1\n"),
            "/v/site-packages/torch/nn.py:2 pkg.errors.Refused: no");
  EXPECT_EQ(explain(kTraceback + "KeyError: 1\n").called_from, (SourceLine{"/p/model.py", 4}));
  EXPECT_EQ(first_error("tests/test_k.py:12: in test_k\n    f()\nE   KeyError: 1\n"), "tests/test_k.py:12 KeyError: 1");
  EXPECT_EQ(first_error("step 1\nF0126 solver.cpp:19] Check failed: ready\n"),
            "solver.cpp:19 F0126 solver.cpp:19] Check failed: ready");
  EXPECT_EQ(first_error("CMake Error at src/CMakeLists.txt:4 (message):\n  Choose one precision.\n"),
            "src/CMakeLists.txt:4 CMake Error at src/CMakeLists.txt:4 (message):");
}

TEST(Advice, FitsTheToolThatFailed) {
  const std::string registers = "ptxas fatal   : (C7600) Register allocation failed with register count of '255'.\n";
  EXPECT_TRUE(says("Internal Triton PTX codegen error\n" + registers, "num_warps"));
  EXPECT_FALSE(says("Internal Triton PTX codegen error\n" + registers, "__launch_bounds__"));
  EXPECT_TRUE(says(registers, "__launch_bounds__"));
  EXPECT_TRUE(says("a.obj : error LNK2019: unresolved external symbol cuInit referenced in function main", "cuda.lib"));
  EXPECT_FALSE(says("a.cpp:(.text+0x9): undefined reference to `cuInit'", "cuda.lib"));
  const std::string no_nvcc = "/bin/sh: 1: nvcc: not found\n";
  EXPECT_TRUE(says("$ sudo make\n" + no_nvcc, "sudo resets PATH"));
  EXPECT_FALSE(says("$ sudo apt install git\n$ make\n" + no_nvcc, "sudo"));
  EXPECT_TRUE(says("/opt/conda/bin/python setup.py build\n" + no_nvcc, "CUDA_HOME=$CONDA_PREFIX"));
  EXPECT_TRUE(says("CMake Error at CMakeLists.txt:2 (project):\n  Failed to find nvcc.\n", "-DCMAKE_CUDA_COMPILER"));
}

TEST(Advice, HasTheLogsOwnVersionsAndNames) {
  EXPECT_TRUE(says(kTypo, "did you mean `blockIdx`"));
  EXPECT_TRUE(says("nvcc fatal   : Unknown option '--compress-mode=size'", "`--compress-mode` came with CUDA 12.8"));
  EXPECT_TRUE(says("/usr/local/cuda-12.4/bin/nvcc -c a.cu\nnvcc fatal   : Unsupported gpu architecture 'compute_120'",
                   "CUDA 12.4 is too old for compute_120, which needs CUDA 12.8"));
  EXPECT_TRUE(
      says("RuntimeError: The NVIDIA driver on your system is too old (found version 11040).", "supports CUDA 11.4"));
  EXPECT_TRUE(
      says("g++ -I/usr/include/python3.12 -c m.cpp\nm.cpp:1:10: fatal error: Python.h: No such file or directory",
           "python3.12-dev"));
  EXPECT_TRUE(says("ptxas error   : Entry function '_Z1kPf' uses too much shared data (0x20000 bytes, 0xc000 max)",
                   "k(float*) declares 131072 bytes"));
}

}  // namespace
}  // namespace wg::builds
