// Preloaded into every process of a wrapped build. In one that may be a compiler, it hands over to the wrapper before
// main runs. Acting in the compiler, and not in whoever starts it, catches every way of finding it, and leaves no trace
// in the build's cached paths.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "builds/wrap/variables.h"

// The wrapper makes the exact choice. "cc" is in nvcc, gcc and ccache, and "++" in g++ and c++.
static bool may_matter(const char* name) {
  return strstr(name, "cc") || strstr(name, "++") || strstr(name, "clang") || strstr(name, "ninja") || strstr(name, "strip") ||
         strcmp(name, "make") == 0 || strcmp(name, "gmake") == 0;
}

// nvcc and CMake each learn what `native` means from a program of their own, which prints the GPU's capability.
__attribute__((constructor)) static void answer_for_gpu(void) {
  const char* capability = getenv(WG_NATIVE_VARIABLE);
  if (!capability || (strcmp(program_invocation_short_name, "__nvcc_device_query") != 0 &&
                      strcmp(program_invocation_short_name, "CMakeDetermineCompilerABI_CUDA.bin") != 0)) {
    return;
  }
  _exit(write(STDOUT_FILENO, capability, strlen(capability)) < 0);
}

// glibc passes main's arguments to constructors too.
__attribute__((constructor)) static void hand_over(int count, char** words) {
  char* wrapper = getenv(WG_WRAPPER_VARIABLE);
  const char* seen = getenv(WG_SEEN_VARIABLE);
  if (!wrapper || count < 1 || getenv(WG_INSIDE_VARIABLE) || (seen && strtol(seen, NULL, 10) == getpid())) return;

  char executable[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", executable, sizeof executable - 1) <= 0 || !may_matter(basename(executable))) return;

  // A script's interpreter, such as `make -f`, was not started by its own path.
  char* program = (char*)getauxval(AT_EXECFN);  // NOLINT(performance-no-int-to-ptr)
  char target[PATH_MAX];
  if (!program || !strchr(program, '/') || !realpath(program, target) || strcmp(target, executable) != 0) {
    program = executable;
  }

  char** passed = (char**)calloc((size_t)count + 4, sizeof *passed);
  if (!passed) return;
  passed[0] = wrapper;
  passed[1] = program;
  passed[2] = executable;
  for (int at = 0; at < count; ++at) passed[at + 3] = words[at];
  execv(wrapper, passed);
  // The compiler runs unwrapped, which the supervisor notices.
  free((void*)passed);
}
