#include "builds/compiler/invocation.h"

#include <algorithm>
#include <array>

#include "builds/machine/files.h"

namespace wg::builds {
namespace {

struct Spelling {
  std::string_view brief, full;
  bool takes_value = false;
};

// The options that are looked at, and those whose value could be taken for an input file or an option.
constexpr auto kOptions = std::to_array<Spelling>({
    {"-c", "--compile"},
    {"-dc", "--device-c"},
    {"-dw", "--device-w"},
    {"-dlink", "--device-link"},
    {"-E", "--preprocess"},
    {"-M", "--generate-dependencies"},
    {"-MM", "--generate-nonsystem-dependencies"},
    {"-MD", "--generate-dependencies-with-compile"},
    {"-MMD", "--generate-nonsystem-dependencies-with-compile"},
    {"-cubin", "--cubin"},
    {"-ptx", "--ptx"},
    {"-fatbin", "--fatbin"},
    {"-cuda", "--cuda"},
    {"-lib", "--lib"},
    {"-run", "--run"},
    {"-optix-ir", "--optix-ir"},
    {"-ltoir", "--ltoir"},
    {"-dryrun", "--dryrun"},
    {"-G", "--device-debug"},
    {"-g", "--debug"},
    {"-lineinfo", "--generate-line-info"},
    {"-dlto", "--dlink-time-opt"},
    {"-lto", "--lto"},
    {"-gen-opt-lto", "--gen-opt-lto"},
    {"-keep", "--keep"},
    {"-save-temps", "--save-temps"},
    {"-ewp", "--extensible-whole-program"},
    {"-MP", "--generate-dependency-targets"},
    {"-r", "--relocatable-link"},
    {"-rdc", "--relocatable-device-code", true},
    {"-keep-dir", "--keep-dir", true},
    {"-compress-mode", "--compress-mode", true},
    {"-o", "--output-file", true},
    {"-odir", "--output-directory", true},
    {"-x", "--x", true},
    {"-arch", "--gpu-architecture", true},
    {"-code", "--gpu-code", true},
    {"-gencode", "--generate-code", true},
    {"-dopt", "--dopt", true},
    {"-Ofc", "--Ofast-compile", true},
    {"-t", "--threads", true},
    {"-optf", "--options-file", true},
    {"-MF", "--dependency-output", true},
    {"-MT", "--dependency-target-name", true},
    {"-MQ", "", true},
    {"-include", "--pre-include", true},
    {"-isystem", "--system-include", true},
    {"-I", "--include-path", true},
    {"-D", "--define-macro", true},
    {"-ccbin", "--compiler-bindir", true},
    {"-Xcompiler", "--compiler-options", true},
    {"-Xptxas", "--ptxas-options", true},
    {"-Xlinker", "--linker-options", true},
    {"-Xnvlink", "--nvlink-options", true},
    {"-Xarchive", "--archive-options", true},
    {"-Xfatbin", "", true},
    {"-Xcudafe", "", true},
    {"-Xcicc", "", true},
    {"-Xclang", "", true},
    {"-Xassembler", "", true},
    {"-Xpreprocessor", "", true},
    {"-dumpbase", "", true},
    {"-dumpbase-ext", "", true},
});

/// Reads the option or file at `at`, and moves past it.
Argument take_argument(const Words& words, size_t& at, Tool tool) {
  const std::string& word = words[at++];
  if (!word.starts_with('-') || word == "-") return {"", word, {word}};
  const size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  const auto* known = std::ranges::find_if(
      kOptions, [&](const Spelling& option) { return name == option.brief || name == option.full; });
  if (known == kOptions.end()) {
    // Some take their value with nothing between.
    const bool threads = tool == Tool::kNvcc && word.starts_with("-t") && leading_number(word.substr(2));
    if (threads) return {"-t", word.substr(2), {word}};
    if (word.starts_with("-I")) return {"-I", word.substr(2), {word}};
    for (const std::string_view prefix : {"-o", "-MF", "-x"}) {
      if (tool != Tool::kNvcc && word.starts_with(prefix))
        return {std::string(prefix), word.substr(prefix.size()), {word}};
    }
    return {word, "", {word}};
  }
  Argument argument{std::string(known->brief), equals == std::string::npos ? "" : word.substr(equals + 1), {word}};
  if (known->takes_value && equals == std::string::npos && at < words.size()) {
    argument.value = words[at++];
    argument.words.push_back(argument.value);
  }
  return argument;
}

void read_arguments(const Words& words, Invocation& into, int depth) {
  constexpr int kDeepestOptionFile = 8;
  for (size_t at = 0; at < words.size();) {
    Argument argument = take_argument(words, at, into.tool);
    Words files;
    if (argument.name == "-optf") files = split_any(argument.value, ",");
    if (argument.name.empty() && argument.value.starts_with('@')) files = {argument.value.substr(1)};
    // What cannot be read is left for the compiler to complain about.
    if (files.empty() || depth == kDeepestOptionFile || !std::ranges::all_of(files, is_file)) {
      into.arguments.push_back(std::move(argument));
      continue;
    }
    for (const std::string& file : files) read_arguments(split_quoted(file_text(file)), into, depth + 1);
  }
}

bool is_object(std::string_view path) { return is_one_of(extension_of(path), {".o", ".obj", ".lo"}); }

}  // namespace

bool is_linker_input(std::string_view path) {
  return is_object(path) || is_one_of(extension_of(path), {".a", ".so"}) || has_text(base_name(path), ".so.");
}

bool is_probe_path(std::string_view path) {
  const Words parts = split_any(path, "/");
  for (size_t at = 0; at < parts.size(); ++at) {
    // CMake identifies its compilers in a folder that is named for its own version.
    const bool is_version =
        at > 0 && parts[at - 1] == "CMakeFiles" && leading_number(parts[at]) && !parts[at].ends_with(".dir");
    if (is_version || is_one_of(parts[at], {"CMakeScratch", "CMakeTmp", "meson-private"})) return true;
  }
  return false;
}

Tool tool_named(std::string_view path) {
  std::string_view name = base_name(path);
  if (name == "nvcc" || name.starts_with("nvcc.") || name.starts_with("nvcc-")) return Tool::kNvcc;
  if (is_one_of(name, {"ccache", "sccache"})) return Tool::kCache;
  if (is_one_of(name, {"make", "gmake", "ninja", "ninja-build"})) return Tool::kBuildTool;
  name = name.substr(0, name.find_last_not_of("0123456789.-") + 1);
  name = name.substr(name.rfind('-') + 1);
  if (name == "strip") return Tool::kStrip;
  return is_one_of(name, {"gcc", "g++", "cc", "c++", "clang", "clang++"}) ? Tool::kHostCompiler : Tool::kOther;
}

Invocation Invocation::parse(std::string_view executable, const Words& words) {
  Invocation call{.tool = tool_named(executable), .head = {words.at(0)}};
  if (call.tool == Tool::kCache) {
    call.through_cache = true;
    if (tool_named(words[0]) == Tool::kCache && words.size() > 1) call.head.push_back(words[1]);
    call.tool = tool_named(call.head.back());
  }
  if (call.tool != Tool::kNvcc && call.tool != Tool::kHostCompiler) return call;
  if (call.tool == Tool::kNvcc) read_arguments(split_quoted(variable("NVCC_PREPEND_FLAGS")), call, 0);
  read_arguments(Words(words.begin() + std::ssize(call.head), words.end()), call, 0);
  if (call.tool == Tool::kNvcc) read_arguments(split_quoted(variable("NVCC_APPEND_FLAGS")), call, 0);
  return call;
}

bool Invocation::has(std::string_view name) const {
  return std::ranges::find(arguments, name, &Argument::name) != arguments.end();
}

std::string Invocation::value(std::string_view name) const {
  const auto found = std::ranges::find(arguments.rbegin(), arguments.rend(), name, &Argument::name);
  return found == arguments.rend() ? "" : found->value;
}

Words Invocation::sources() const {
  // Under -x, a file of any name is a source.
  const bool any_name = is_one_of(value("-x"), {"cu", "cuda", "c++", "c", "c++-header"});
  Words found;
  for (const Argument& argument : arguments) {
    if (!argument.name.empty()) continue;
    if (is_one_of(extension_of(argument.value), {".cu", ".cpp", ".cc", ".cxx", ".c++", ".C", ".c"}) ||
        (any_name && !is_object(argument.value) && is_file(argument.value))) {
      found.push_back(argument.value);
    }
  }
  return found;
}

Words Invocation::objects() const {
  Words found;
  for (const Argument& argument : arguments) {
    if (argument.name.empty() && is_object(argument.value)) found.push_back(argument.value);
  }
  return found;
}

bool Invocation::compiles() const {
  const auto generates_nothing = [](const Argument& argument) {
    return is_one_of(argument.name, {"-E", "-M", "-MM", "-dryrun", "-###", "-cc1", "--version", "-V", "--help"});
  };
  return std::ranges::none_of(arguments, generates_nothing) && !sources().empty();
}

bool Invocation::is_probe(std::string_view folder) const {
  const Words files = sources();
  const auto is_test = [](const std::string& file) { return is_probe_path(file) || file.starts_with("conftest."); };
  return is_probe_path(folder) || is_probe_path(value("-o")) || std::ranges::any_of(files, is_test);
}

bool Invocation::links() const {
  const auto stops_short = [](const Argument& argument) {
    return is_one_of(argument.name, {"-c", "-dc", "-dw", "-dlink", "-r", "-E", "-M", "-MM", "-dryrun", "-###"});
  };
  const auto is_input = [](const Argument& argument) {
    return argument.name.empty() && is_linker_input(argument.value);
  };
  return std::ranges::none_of(arguments, stops_short) && !elf_output().empty() && !value("-x").ends_with("-header") &&
         (compiles() || std::ranges::any_of(arguments, is_input));
}

bool Invocation::has_device_code() const {
  if (has("-x")) return is_one_of(value("-x"), {"cu", "cuda"});
  return std::ranges::any_of(sources(), [](const std::string& source) { return source.ends_with(".cu"); });
}

std::string Invocation::elf_output() const {
  for (const char* other :
       {"-cubin", "-ptx", "-fatbin", "-cuda", "-lib", "-optix-ir", "-ltoir", "-S", "-fsyntax-only"}) {
    if (has(other)) return {};
  }
  if (has("-o")) return value("-o");
  if (!has("-c") && !has("-dc") && !has("-dw")) return "a.out";
  const Words files = sources();
  if (files.size() != 1) return {};
  return (has("-odir") ? value("-odir") + "/" : "") + std::string(stem_of(files.front())) + ".o";
}

std::string Invocation::cost_signature() const {
  std::string signature;
  for (const Argument& argument : arguments) {
    if (is_one_of(argument.name, {"-arch", "-code", "-gencode", "-t", "-G", "-g", "-lineinfo"}) ||
        argument.name.starts_with("-O")) {
      signature += argument.name + argument.value;
    }
  }
  return signature;
}

void Invocation::add(const Words& words) {
  for (size_t at = 0; at < words.size();) arguments.push_back(take_argument(words, at, tool));
}

void Invocation::drop(std::initializer_list<std::string_view> names) {
  std::erase_if(arguments, [&](const Argument& argument) { return is_one_of(argument.name, names); });
}

Words Invocation::words() const {
  Words all = head;
  for (const Argument& argument : arguments) all.insert(all.end(), argument.words.begin(), argument.words.end());
  return all;
}

}  // namespace wg::builds
