#include "cli/run/preload.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "report/render/sources.h"
#include "report/spool.h"
#include "support/error.h"
#include "support/process_table.h"

namespace wg::cli {
namespace {

constexpr const char* kLibrary = "libwarpgrind.so";

/// The folder and the name of the library to preload.
std::pair<std::string, std::string> library_for(const std::string& folder, const RunOptions& options) {
  if (options.on_gpu) return {folder + "/gpu", "libwarpgrind-gpu.so"};
  return {folder, kLibrary};
}

/// `first`, then the rest of the colon-separated list in the variable `name`.
std::string prepended(const char* name, const std::string& first) {
  const char* value = std::getenv(name);
  std::string old = value != nullptr ? value : "";
  if (old == first || old.starts_with(first + ':')) return old;
  return old.empty() ? first : first + ':' + old;
}

bool has_nvml() { return dlopen("libnvidia-ml.so.1", RTLD_LAZY) != nullptr; }

}  // namespace

std::string library_folder() {
  std::string folder = report::normal_path(own_executable() + "/../../lib/warpgrind");
  if (access((folder + '/' + kLibrary).c_str(), R_OK) != 0) {
    throw Unsupported(folder + '/' + kLibrary +
                      " is missing: run `make`, or keep an installed tree's bin and lib together");
  }
  return folder;
}

bool confuses_loader(const std::string& folder) { return folder.find_first_of(":;$") != std::string::npos; }

LibraryFolder::LibraryFolder() : path(library_folder()), opened(open(path.c_str(), O_PATH | O_CLOEXEC)) {
  if (confuses_loader(path) || path.find(' ') != std::string::npos) path = report::shared_path(opened.get());
}

Variables preload_variables(const std::string& folder, const RunOptions& options,
                            const report::Destination& destination) {
  // LD_PRELOAD also splits at spaces, but a bare name is looked up in LD_LIBRARY_PATH, which does not.
  const auto [own_folder, name] = library_for(folder, options);
  const std::string library = folder.find(' ') == std::string::npos ? own_folder + '/' + name : name;
  const report::VariableNames names = options.on_gpu ? report::kGpuVariables : report::kCpuVariables;
  Variables variables{
      {"LD_PRELOAD", prepended("LD_PRELOAD", library)},
      {"LD_LIBRARY_PATH", prepended("LD_LIBRARY_PATH", own_folder)},
      // Its sitecustomize.py switches on the adapters for frameworks.
      {"PYTHONPATH", prepended("PYTHONPATH", folder + "/python")},
      // AddressSanitizer refuses to start behind a preloaded library, lest that one replace malloc. Ours does not.
      {"ASAN_OPTIONS", prepended("ASAN_OPTIONS", "verify_asan_link_order=0")},
      {names.options, report::encode(options)},
      {names.destination, report::encode(destination)}};
  // The driver's own NVML must not be hidden, since nvidia-smi works with no other.
  if (!options.on_gpu && !has_nvml())
    variables["LD_LIBRARY_PATH"] = prepended("LD_LIBRARY_PATH", folder + ':' + folder + "/nvml");
  if (options.on_gpu) variables.emplace(report::kGpuPtxVariable, options.checks_deeply() ? "1" : "0");
  if (!options.on_gpu) add_nvtx_variable(variables, folder, options);  // for the program's own pools
  return variables;
}

std::optional<report::Gap> missing_driver() {
  // Only loaded, and never started: that would take a second, and the program's own start tells the rest.
  if (dlopen("libcuda.so.1", RTLD_LAZY) != nullptr) return std::nullopt;
  return report::Gap{.message = "there is no GPU for `--on gpu`: NVIDIA's driver (libcuda.so.1) is not installed",
                     .help = "leave out `--on gpu`, and the program runs on the CPU with every check"};
}

void add_nvtx_variable(Variables& variables, const std::string& folder, const RunOptions& options) {
  const auto [own_folder, name] = library_for(folder, options);
  variables["NVTX_INJECTION64_PATH"] = own_folder + '/' + name;
}

}  // namespace wg::cli
