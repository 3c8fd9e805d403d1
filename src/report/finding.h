// Findings as plain data. Checkers fill them in; the renderers turn them into text, JSON and SARIF.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/dim3.h"

namespace wg::report {

enum class Kind : uint8_t {
  kOutOfBounds,
  kUseAfterFree,
  kMisaligned,
  kInvalidFree,
  kLeak,
  kUninitializedRead,
  kDataRace,
  kStreamRace,
  kBarrierError,
  kDeadlock,
  kApiError,
  kAssertion,
  kMismatch,
  kNonFinite,
  kIntegerOverflow,
  kOverwrittenTensor,
};

/// In the order of Kind.
constexpr std::array<std::string_view, 16> kKindNames{
    "out-of-bounds", "use-after-free", "misaligned",       "invalid-free",      "leak",      "uninitialized-read",
    "data-race",     "stream-race",    "barrier-error",    "deadlock",          "api-error", "assertion",
    "mismatch",      "non-finite",     "integer-overflow", "overwritten-tensor"};

constexpr std::string_view name_of(Kind kind) { return kKindNames[static_cast<size_t>(kind)]; }

enum class Severity : uint8_t { kError, kWarning };

constexpr std::string_view name_of(Severity severity) { return severity == Severity::kError ? "error" : "warning"; }

/// A device frame arrives with its source position. A host frame arrives as `object` and `offset`, and is resolved
/// (into several frames, where calls were inlined) outside the program.
struct Frame {
  std::string file;
  int line = 0;
  int column = 0;
  std::string function;  // demangled
  std::string object;    // host frames: the path of the executable or library
  uint64_t offset = 0;   // host frames: an address inside the instruction, relative to the object's load bias
};

/// Innermost frame first.
using Stack = std::vector<Frame>;

struct Thread {
  Dim3 block, thread;
  int warp = 0, lane = 0;
};

/// One place in the story of a finding. Reports do not number sites: where `why` says "(1)", so must a label.
struct Site {
  std::string role;   // "read", "write", "atomic", "load", "wait", "allocation", "free", "launch", "call", ...
  std::string label;  // shown beside the source line: "4-byte write by thread (31,0,0): warp 0, lane 31"
  Stack stack;
  std::optional<Thread> thread;  // for a place in device code
};

struct LaunchShape {
  uint64_t number = 0;  // from 1, within the process
  Dim3 grid, block;
  uint32_t dynamic_shared = 0;
};

/// A fix that is one new line of source.
struct Insertion {
  Stack before;  // it goes before the user's own frame of this stack
  std::string code;
};

/// Findings with the same kind, kernel and source lines in their sites fold into one, and their counts add up.
struct Finding {
  Kind kind = Kind::kApiError;
  Severity severity = Severity::kError;
  std::string message;  // one line, in the user's own names, with `backquotes` around them
  std::string kernel;   // demangled; empty if no kernel is involved
  std::optional<LaunchShape> launch;
  uint64_t count = 1;
  std::vector<Site> sites;  // the first is where the fault showed
  std::string why;          // why nothing prevents it, from the record
  std::vector<std::string> notes;
  std::string help;                    // the fix, only where the record supports one
  std::optional<Insertion> insertion;  // shown under `help`
};

/// Something that warpgrind could not do. A run with a gap is incomplete.
struct Gap {
  std::string message;
  Stack stack;
  std::string help;
};

}  // namespace wg::report
