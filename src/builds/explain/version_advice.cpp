#include "builds/explain/version_advice.h"

#include <array>

#include "builds/compat/compat.h"

namespace wg::builds::logs {
namespace {

Version version(const Lookup& get, std::string_view name) { return Version::parse(get(name)).value_or(Version{}); }

std::string text(Version value) { return value ? value.release().text() : ""; }
std::string text(int value) { return value != 0 ? std::to_string(value) : ""; }
std::string text(const Toolkit* toolkit) { return toolkit != nullptr ? text(toolkit->cuda) : ""; }

template <class Field>
Field of_toolkit(const Lookup& get, Field Toolkit::* field) {
  const Toolkit* toolkit = find_toolkit(version(get, "cuda"));
  return toolkit != nullptr ? toolkit->*field : Field{};
}

ArchSupport support(const Lookup& get) {
  const std::optional<Arch> arch = Arch::parse(get("arch"));
  return (arch ? find_arch(*arch) : std::nullopt).value_or(ArchSupport{});
}

// Which way a toolkit that refuses `arch` must move. The two directions need opposite fixes.
std::string arch_status(const Lookup& get) {
  const ArchSupport arch = support(get);
  const Version cuda = version(get, "cuda").release();
  if (!arch.first) return "unknown";
  if (cuda && cuda < arch.first) return "new";
  return arch.last ? "dropped" : "new";
}

std::string accepting(const Lookup& get, HostCompiler compiler, std::string_view name) {
  const int major = version(get, name).major;
  return major == 0 ? "" : text(oldest_toolkit_accepting(compiler, major));
}

std::string driver_cuda(const Lookup& get) {
  if (const int number = version(get, "driver_number").major) return text(Version::from_cuda_number(number));
  const Version driver = version(get, "driver");
  return driver ? text(newest_toolkit_for_driver(driver)) : "";
}

std::string with_ptx(const Lookup& get, std::string_view name) {
  const Version ptx = version(get, name);
  return ptx ? text(oldest_toolkit_with_ptx(ptx)) : "";
}

// From a wheel's tag: "121" is 12.1.
std::string torch_cuda(const Lookup& get) {
  std::string tag = get("torch_cuda_tag");
  return tag.size() < 2 ? "" : tag.insert(tag.size() - 1, ".");
}

// The tag of PyTorch's official build for a toolkit: the newest of its major version that is no newer than it.
std::string wheel_tag(const Lookup& get) {
  const Version cuda = version(get, "cuda");
  for (int minor = cuda.minor; cuda && minor >= 0; --minor) {
    for (const TorchRelease& release : torch_releases()) {
      if (has_official_build(release, {cuda.major, minor})) return "cu" + text(cuda.major) + std::to_string(minor);
    }
  }
  return "";
}

std::string torch_abi(const Lookup& get) {
  const Version torch = version(get, "torch"), cuda = version(get, "torch_cuda");
  if (find_torch(torch) == nullptr || !cuda) return "";
  return official_wheel_has_cxx11_abi(torch, cuda) ? "1" : "0";
}

// Whether the toolkit in use is known to be new enough for the name that a rule captured.
std::string toolkit_has_name(const Lookup& get) {
  const Version cuda = version(get, "cuda");
  return cuda && cuda >= version(get, "first_cuda") ? "yes" : "";
}

struct Advice {
  std::string_view name;
  std::string (*value)(const Lookup&);
};

constexpr auto kAdvice = std::to_array<Advice>({
    {"arch_status", arch_status},
    {"arch_first_cuda", [](const Lookup& get) { return text(support(get).first); }},
    {"arch_last_cuda", [](const Lookup& get) { return text(support(get).last); }},
    {"arch_gpus", [](const Lookup& get) { return std::string(support(get).gpus); }},
    {"arch_dotted",
     [](const Lookup& get) {
       const std::optional<Arch> arch = Arch::parse(get("arch"));
       return arch ? arch->dotted() : "";
     }},
    {"default_arch", [](const Lookup& get) { return text(default_arch(version(get, "cuda"))); }},
    {"newest_gcc", [](const Lookup& get) { return text(of_toolkit(get, &Toolkit::newest_gcc)); }},
    {"newest_clang", [](const Lookup& get) { return text(of_toolkit(get, &Toolkit::newest_clang)); }},
    {"cuda_for_gcc", [](const Lookup& get) { return accepting(get, HostCompiler::kGcc, "gcc"); }},
    {"cuda_for_clang", [](const Lookup& get) { return accepting(get, HostCompiler::kClang, "clang"); }},
    {"cuda_for_ptx", [](const Lookup& get) { return with_ptx(get, "ptx"); }},
    {"cuda_for_ptxas", [](const Lookup& get) { return with_ptx(get, "ptxas_ptx"); }},
    {"driver_cuda", driver_cuda},
    {"driver_for_cuda", [](const Lookup& get) { return std::string(of_toolkit(get, &Toolkit::driver)); }},
    {"driver_for_torch", [](const Lookup& get) { return text(least_driver(version(get, "torch_cuda"))); }},
    {"toolkit_has_name", toolkit_has_name},
    {"torch_cuda", torch_cuda},
    {"torch_abi", torch_abi},
    {"wheel_tag", wheel_tag},
    {"torch_builds",
     [](const Lookup& get) {
       const TorchRelease* release = find_torch(version(get, "torch"));
       return std::string(release != nullptr ? release->cuda_builds : "");
     }},
});

}  // namespace

std::string version_advice(std::string_view name, const Lookup& get) {
  for (const Advice& advice : kAdvice) {
    if (advice.name == name) return advice.value(get);
  }
  return {};
}

}  // namespace wg::builds::logs
