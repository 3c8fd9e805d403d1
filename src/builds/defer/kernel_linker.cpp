#include "builds/defer/kernel_linker.h"

#include <dlfcn.h>

#include <algorithm>
#include <unordered_set>

#include "builds/machine/files.h"
#include "support/c_strings.h"
#include "support/trimmed.h"

namespace wg::builds {
namespace {

// NVJITLINK_INPUT_FATBIN
constexpr int kFatbinInput = 4;

/// Each of nvJitLink's functions returns 0 on success.
template <class... Arguments>
bool call_linker(void* library, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

/// Text and tables that the compiler has made, and that nothing can change.
bool is_compilers_constant(std::string_view name) {
  return name.starts_with("$str") || name.starts_with("__unnamed_") || name.starts_with("__cudart_") ||
         name.starts_with("__const_");
}

}  // namespace

std::optional<KernelLinker> KernelLinker::of(const std::string& nvcc) {
  // With 13.0, `-variables-used=*` was seen to keep a __constant__ variable from being taken for its initial value.
  const Words found = paths_matching(folder_of(folder_of(nvcc)), "lib*/libnvJitLink.so.1[3-9]");
  void* library = found.empty() ? nullptr : dlopen(found.front().c_str(), RTLD_NOW);
  return library != nullptr ? std::optional(KernelLinker(library)) : std::nullopt;
}

std::string KernelLinker::ptx_of(std::string_view fatbin, const std::string& arch, const std::string& kernel) const {
  Words options{
      "-lto", "-ptx", "-lineinfo", "-no-cache", "-arch=sm_" + arch, "-kernels-used=" + kernel, "-variables-used=*"};
  void* link = nullptr;
  size_t size = 0;
  if (!call_linker(library_, "nvJitLinkCreate", &link, static_cast<uint32_t>(options.size()),
                   c_strings(options).data()))
    return {};
  const bool linked =
      call_linker(library_, "nvJitLinkAddData", link, kFatbinInput, fatbin.data(), fatbin.size(), "deferred") &&
      call_linker(library_, "nvJitLinkComplete", link) &&
      call_linker(library_, "nvJitLinkGetLinkedPtxSize", link, &size);
  std::string ptx(size, '\0');
  if (!linked || !call_linker(library_, "nvJitLinkGetLinkedPtx", link, ptx.data())) ptx.clear();
  call_linker(library_, "nvJitLinkDestroy", &link);
  return ptx.substr(0, ptx.find('\0'));
}

bool stands_alone(std::string_view ptx, const std::string& kernel) {
  constexpr std::string_view kBetweenNames = " \t\r,;()[]{}+=";
  // Everything is declared before it is used, and declarations at the top level start in the first column.
  std::unordered_set<std::string> variables, functions;
  bool has_kernel = false;
  for (const std::string& line : split_any(ptx, "\n")) {
    if (trimmed(line).starts_with("//")) continue;
    const Words words = split_any(line, kBetweenNames);
    const auto has = [&](const char* word) { return std::ranges::find(words, word) != words.end(); };
    const auto names_any = [&](const auto& names) {
      return std::ranges::any_of(words, [&](const std::string& word) { return names.contains(word); });
    };
    const auto is_name = [](const std::string& word) {
      return word[0] != '.' && word != "func_retval0" && !leading_number(word);
    };
    const auto name = std::ranges::find_if(words, is_name);
    if (line[0] != '.' || name == words.end()) {
      const bool takes_address = !words.empty() && words[0].starts_with("mov.") && names_any(functions);
      if (names_any(variables) || takes_address || has(".callprototype") || has(".calltargets")) return false;
    } else if (has(".global") || has(".const")) {
      if (!is_compilers_constant(*name)) variables.insert(*name);
    } else if (has(".func") || has(".entry")) {
      functions.insert(*name);
      has_kernel |= has(".entry") && *name == kernel;
    }
  }
  return has_kernel;
}

}  // namespace wg::builds
