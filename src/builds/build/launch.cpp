#include "builds/build/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <system_error>

#include "builds/compiler/invocation.h"
#include "builds/machine/files.h"
#include "builds/machine/subprocess.h"
#include "builds/wrap/variables.h"
#include "support/error.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

void extend_list(const char* name, const std::string& item) {
  const std::string before = variable(name);
  setenv(name, (before.empty() ? item : before + ":" + item).c_str(), 1);
}

/// LD_PRELOAD has no way to quote its separators.
std::string preloadable_path(const std::string& library, const std::string& folder) {
  const auto is_plain = [](const std::string& path) { return path.find_first_of(": $") == std::string::npos; };
  if (is_plain(library)) return library;
  if (std::string link = folder + "/hook.so"; is_plain(link) && symlink(library.c_str(), link.c_str()) == 0)
    return link;
  static const FileDescriptor opened(open(library.c_str(), O_PATH | O_CLOEXEC));
  return full_path("/proc/self") + "/fd/" + std::to_string(opened.get());
}

/// By the driver's device files, since loading the driver itself can take seconds. /dev/dxg is that of WSL.
bool has_visible_gpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && is_one_of(visible, {"", "-1"})) return false;
  return !paths_matching("/dev", "nvidia[0-9]*").empty() || status_of("/dev/dxg").has_value();
}

/// A library that was linked against the toolkit's stub needs libcuda.so.1, and ld links no program to it without that.
void offer_driver_stub(const std::string& folder) {
  Words toolkits{variable("CUDA_HOME"), variable("CUDA_PATH")};
  for (const std::string& nvcc : find_programs("nvcc")) toolkits.push_back(folder_of(folder_of(full_path(nvcc))));
  toolkits.emplace_back("/usr/local/cuda");
  std::erase(toolkits, "");
  for (const std::string& toolkit : toolkits) {
    for (const char* pattern : {"lib*/stubs/libcuda.so", "targets/*/lib/stubs/libcuda.so"}) {
      const Words stubs = paths_matching(toolkit, pattern);
      if (!stubs.empty() && symlink(full_path(stubs.front()).c_str(), (folder + "/libcuda.so.1").c_str()) == 0) return;
    }
  }
}

/// Not every toolkit has a stub for `-lnvidia-ml`. Our stand-in has the same name and symbols.
void offer_nvml(const std::string& helpers, const std::string& folder) {
  for (const auto& [file, name] :
       {std::pair{"/nvml/libnvidia-ml.so.1", "/libnvidia-ml.so"}, {"/libwarpgrind.so", "/libwarpgrind.so"}}) {
    [[maybe_unused]] const int failed = symlink((helpers + file).c_str(), (folder + name).c_str());
  }
}

}  // namespace

void install_hook(const BuildOptions& options, const std::string& helpers, const std::string& folder) {
  const std::string hook = helpers + "/libwarpgrind_build_hook.so";
  const std::string wrapper = helpers + "/warpgrind-compile";
  for (const std::string& path : {hook, wrapper}) {
    if (!is_file(path)) throw Unsupported(printable(path) + " is missing: install warpgrind again");
  }
  extend_list("LD_PRELOAD", preloadable_path(hook, folder));
  setenv(WG_WRAPPER_VARIABLE, wrapper.c_str(), 1);
  setenv(WG_FOLDER_VARIABLE, folder.c_str(), 1);
  unsetenv(WG_INSIDE_VARIABLE);
  // A build may run programs with AddressSanitizer, which refuses to start behind another preloaded library.
  extend_list("ASAN_OPTIONS", "verify_asan_link_order=0");
  setenv("PYTHONUNBUFFERED", "1", 0);
  if (options.flavor != Flavor::kPlain) {
    // Their caches of built wheels know nothing of our flags, so must neither serve this build nor keep its result.
    setenv("PIP_NO_CACHE_DIR", "1", 0);
    setenv("UV_NO_CACHE", "1", 0);
    if (has_visible_gpu()) return;
    offer_driver_stub(folder);
    offer_nvml(helpers, folder);
    setenv(WG_DRIVER_VARIABLE, folder.c_str(), 1);
    // CMake, nvcc and PyTorch's extension builder may ask the GPU what to build for, and fail if there is none.
    setenv(WG_NATIVE_VARIABLE, std::to_string(options.gpu).c_str(), 1);
    if (is_one_of(variable("TORCH_CUDA_ARCH_LIST"), {"", "native"}))
      setenv("TORCH_CUDA_ARCH_LIST", Arch{options.gpu}.dotted().c_str(), 1);
  }
}

int start_command(const Words& command, Pipe& out, Pipe& err) {
  const int pid = fork();
  if (pid < 0) throw std::system_error(errno, std::generic_category(), "cannot start the build");
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    unblock_signals();
    dup2(out.writer.get(), STDOUT_FILENO);
    dup2(err.writer ? err.writer.get() : out.writer.get(), STDERR_FILENO);
    become(command.front(), command);
  }
  out.writer = {};
  err.writer = {};
  return pid;
}

Words folders_to_sweep(const Words& command) {
  if (tool_named(command.front()) != Tool::kOther || base_name(command.front()) == "cmake") return {};
  Words folders{working_folder()};
  for (const std::string& word : std::span(command).subspan(1)) {
    const std::string project = base_name(word) == "setup.py" ? folder_of(word) : word;
    if (is_file(project + "/setup.py") || is_file(project + "/pyproject.toml")) add_once(folders, full_path(project));
  }
  return folders;
}

}  // namespace wg::builds
