// What is known of the code that stands between a user and CUDA. Callers ask a row for its policy, never for its name,
// so a new framework is one more row of table.cpp.
#pragma once

#include <initializer_list>
#include <span>
#include <string_view>

namespace wg::frameworks {

using Names = std::initializer_list<std::string_view>;

/// What advice says in place of one of CUDA's functions.
struct Term {
  std::string_view cuda, own;
};

/// How a framework's users order their streams. Empty if they use CUDA's calls.
struct StreamTerms {
  std::string_view wait;            // makes one stream wait for another
  std::string_view record;          // keeps an array's memory for another stream
  std::string_view current_stream;  // in C++
};

/// The defaults describe the user's own code.
struct Framework {
  std::string_view name;  // for messages

  // How its code is known.

  /// Top-level Python packages. Everything that is installed below one is the framework's.
  Names packages;
  /// Sonames and Python extension modules, up to their first dot.
  Names libraries;
  /// The folders of its C++ headers, wherever they stand side by side in a folder called `include`.
  Names header_folders;
  /// For frames that have no file.
  Names namespaces;

  // What it is allowed.

  /// It only passes calls on, so the policy is that of its caller.
  bool forwards_calls = false;
  /// It turns each failure that matters into an exception, and some of its calls only probe.
  bool checks_own_calls = false;
  /// It keeps memory for later use. That is no leak, and it is ready for any stream as soon as it is handed out.
  bool pools_memory = false;
  /// What it allocates while a graph is captured stays in a pool of that graph's own.
  bool pools_graph_memory = false;
  /// It spreads one call over streams of its own, whose kernels share buffers in ways that only it knows.
  bool spreads_calls = false;
  /// Its adapter judges what it copies to the host, since only the adapter knows where each element ends.
  bool adapter_judges_copies = false;
  /// The name of its threads whose polls tell the program nothing. See device/queue/watchdogs.h.
  std::string_view watchdog_thread;

  // Its kernels.

  /// It compiles the user's kernels while the program runs.
  bool compiles_kernels = false;
  /// Those that its own Python launches are its own too, unless the `transpiler` does.
  bool compiles_own_kernels = false;
  /// The kernels that it launches are its own, and their parameters are none of the user's making.
  bool ships_kernels = false;
  /// What to do when one of its own kernels is launched, if they have no PTX and the user cannot rebuild them.
  std::string_view no_ptx_help;

  // How reports speak to its users.

  /// "a tensor". Empty if its allocations are not arrays that the user made.
  std::string_view array_noun;
  StreamTerms stream_terms;
  std::span<const Term> host_terms;
  /// For kernels that are written in Python.
  std::span<const Term> kernel_terms;
  /// If set, its kernels are C++ even in a Python file, unless this subpackage launched them.
  std::string_view transpiler;
  /// Its kernels know nothing of warps, so notes on them would only confuse.
  bool hides_warps = false;

  bool is_user() const { return name.empty(); }
};

inline constexpr Framework kUser{};

std::span<const Framework> table();

}  // namespace wg::frameworks
