// Reading the command line of a compiler or a build tool.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "builds/machine/words.h"

namespace wg::builds {

enum class Tool : uint8_t { kOther, kNvcc, kHostCompiler, kCache, kBuildTool, kStrip };
/// By the file's name: "x86_64-linux-gnu-g++-12" is a host compiler, "ccache" a cache, "ninja" a build tool.
Tool tool_named(std::string_view path);

/// Whether the path lies where CMake or Meson tries out the compiler. What is there is no part of the build.
bool is_probe_path(std::string_view path);
/// Whether it is an object or a library, by its name.
bool is_linker_input(std::string_view path);

/// One option with its value, or one input file.
struct Argument {
  std::string name;  // the short spelling, such as "-gencode"; empty for an input file
  std::string value;
  Words words;  // as they were written
};

struct Invocation {
  Tool tool = Tool::kOther;  // with a cache in front, the compiler behind it
  bool through_cache = false;
  Words head;  // the compiler, after the cache if that is named
  /// With option files read in, and for nvcc with NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS.
  std::vector<Argument> arguments;

  /// `executable` is the file that really runs, which words[0] may be a link to.
  static Invocation parse(std::string_view executable, const Words& words);

  bool has(std::string_view name) const;
  /// Of the last use; empty if there is none.
  std::string value(std::string_view name) const;

  /// Appends options.
  void add(const Words& words);
  /// Removes every use of these options.
  void drop(std::initializer_list<std::string_view> names);

  Words sources() const;
  Words objects() const;
  /// Whether it generates code from a source: not a link, a query or preprocessing alone.
  bool compiles() const;
  /// Whether it writes an executable or a shared library.
  bool links() const;
  /// Whether it is a build system's test of the compiler, whose flags matter and whose failure does not.
  bool is_probe(std::string_view folder) const;
  /// Whether it compiles CUDA, with nvcc or with clang.
  bool has_device_code() const;
  /// The ELF file that it writes; empty if it writes something else, or several.
  std::string elf_output() const;
  /// The options that change how much memory the compile needs.
  std::string cost_signature() const;
  Words words() const;
};

}  // namespace wg::builds
