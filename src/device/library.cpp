#include "device/library.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "binary/elf.h"
#include "binary/fatbin.h"
#include "device/activity_observer.h"
#include "device/context.h"
#include "device/cubin.h"
#include "device/embedded_sources.h"
#include "device/executor.h"
#include "device/grid_sync.h"
#include "device/host_watch.h"
#include "device/images.h"
#include "device/launch.h"
#include "device/platform.h"
#include "report/activity.h"
#include "report/scope.h"
#include "support/demangle.h"
#include "support/frameworks.h"

namespace wg::device {
namespace {

using binary::FatbinEntry;

/// __fatBinC_Wrapper_t of fatbinary_section.h.
struct Wrapper {
  static constexpr uint32_t kMagic = 0x466243b1, kLinked = 2;

  uint32_t magic, version;
  const void* fatbin;
  const void* const* units;  // with kLinked: the fatbins that were linked, up to a null
};

constexpr uint32_t kAssumedRegisters = 32;

bool is_wrapper(const void* image) { return std::memcmp(image, &Wrapper::kMagic, sizeof Wrapper::kMagic) == 0; }

bool runs_on(const FatbinEntry& entry, int architecture) {
  if (entry.arch_specific) return entry.arch == architecture;
  return entry.arch <= architecture && (entry.kind == FatbinEntry::Kind::kPtx || entry.arch / 10 == architecture / 10);
}

const FatbinEntry* best_entry(const std::vector<FatbinEntry>& entries, FatbinEntry::Kind kind, int architecture) {
  const FatbinEntry* best = nullptr;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind != kind || !runs_on(entry, architecture)) continue;
    if (best == nullptr || std::pair(entry.arch, entry.arch_specific) > std::pair(best->arch, best->arch_specific))
      best = &entry;
  }
  return best;
}

std::string target_of(const FatbinEntry& entry) {
  return fmt::format("{}{}", entry.arch, entry.arch_specific ? "a" : "");
}

std::string gencode_for(const std::string& target) {
  return fmt::format("-gencode arch=compute_{0},code=compute_{0}", target);
}

/// Explains why none of `entries` can run.
[[noreturn]] void refuse(Call& call, const std::vector<FatbinEntry>& entries, const std::string& what) {
  const int architecture = call.platform.architecture.number;
  const FatbinEntry* cubin = best_entry(entries, FatbinEntry::Kind::kCubin, architecture);
  const auto other = std::ranges::find_if(entries, [](const FatbinEntry& entry) {
    return entry.kind == FatbinEntry::Kind::kPtx && find_architecture(fmt::format("sm_{}", entry.arch)) != nullptr;
  });
  if (cubin == nullptr && other != entries.end()) {
    throw Error(Status::kNoKernelImage,
                fmt::format("{} was built for sm_{}, and the GPU is sm_{}", what, target_of(*other), architecture),
                fmt::format("run with --arch sm_{}, or build for sm_{}", target_of(*other), architecture));
  }
  const bool has_ptx = std::ranges::count(entries, FatbinEntry::Kind::kPtx, &FatbinEntry::kind) != 0;
  const std::string flag = gencode_for(cubin != nullptr ? target_of(*cubin) : std::to_string(architecture));
  call.platform.sink.gap(
      {.message = fmt::format("{} has no PTX{}, and warpgrind cannot run machine code", what,
                              has_ptx ? fmt::format(" for sm_{} or earlier", architecture) : ""),
       .stack = call.stack().frames(),
       .help = fmt::format("rebuild with `{0}`; NVCC_APPEND_FLAGS='{0}' adds it to any build", flag)});
  throw Error::quiet(Status::kNoKernelImage);
}

[[noreturn]] void refuse_built_in(Call& call) {
  call.platform.sink.gap(
      {.message = "one of PyTorch's own kernels was launched, and they have no PTX",
       .stack = call.stack().frames(),
       .help = "warpgrind computes PyTorch's operators on the host, but only in a Python that heeds PYTHONPATH (no -E, "
               "-I or -S), and only those that go through the dispatcher"});
  throw Error::quiet(Status::kNoKernelImage);
}

}  // namespace

void Code::add_wrapper(const void* wrapper) {
  const auto& header = *static_cast<const Wrapper*>(wrapper);
  if (!is_wrapper(wrapper)) throw InputError("the registered device code does not start like a fatbin's wrapper");
  if (header.version != Wrapper::kLinked || header.units == nullptr)
    return fatbins.push_back(binary::fatbin_at(header.fatbin));
  for (const void* const* unit = header.units; *unit != nullptr; ++unit) {
    fatbins.push_back(binary::fatbin_at(is_wrapper(*unit) ? static_cast<const Wrapper*>(*unit)->fatbin : *unit));
  }
  linked = binary::fatbin_at(header.fatbin);
}

void Code::add_image(const void* image, size_t size) {
  require(image != nullptr, "the image is null");
  if (const std::optional<ImageParts> parts = parts_of(image, size)) {
    for (const binary::Bytes unit : parts->units) add_image(unit.data(), unit.size());
    cubin.assign(parts->cubin.begin(), parts->cubin.end());
    return;
  }
  const auto* text = static_cast<const char*>(image);
  const bool has_magic = size == 0 ? strnlen(text, 4) == 4 : size >= 4;
  if (has_magic && binary::Elf::is_elf({static_cast<const uint8_t*>(image), 4})) {
    const std::string target =
        target_of_cubin({static_cast<const uint8_t*>(image), size != 0 ? size : sizeof(Elf64_Ehdr)});
    throw Unsupported(
        fmt::format("the image is a cubin, which has no PTX, and warpgrind cannot run machine code: build it with "
                    "`-fatbin {}` in place of `-cubin`, or if NVRTC made it earlier, empty the cache that kept it",
                    gencode_for(target)));
  }
  const size_t first = fatbins.size();
  if (has_magic && is_wrapper(image)) {
    add_wrapper(image);
    linked = {};
  } else if (has_magic && binary::is_fatbin(image)) {
    fatbins.push_back(size == 0 ? binary::fatbin_at(image) : binary::Bytes(static_cast<const uint8_t*>(image), size));
  } else {
    ptx.emplace_back(text, size == 0 ? std::strlen(text) : strnlen(text, size));
  }
  for (binary::Bytes& fatbin : std::span(fatbins).subspan(first)) {
    const auto copy = std::make_shared<const std::vector<uint8_t>>(fatbin.begin(), fatbin.end());
    owners.push_back(copy);
    fatbin = *copy;
  }
}

void Code::add_embedded_fatbins(binary::Bytes file) {
  constexpr std::array<uint8_t, 8> kHeader = {0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0};
  for (auto found = std::ranges::search(file, kHeader); !found.empty(); found = std::ranges::search(file, kHeader)) {
    file = {found.begin(), file.end()};
    uint64_t size = UINT64_MAX;
    if (file.size() >= 16) std::memcpy(&size, &file[kHeader.size()], sizeof size);
    if (size == UINT64_MAX || size > file.size() - 16) throw InputError("a fatbin in the input has been cut short");
    add_image(file.data(), size + 16);
    file = file.subspan(size + 16);
  }
}

std::vector<std::string> Code::ptx_for(int architecture) const {
  std::vector<std::string> units = ptx;
  if (!ptx.empty()) add_grid_sync(units);
  for (const binary::Bytes fatbin : fatbins) {
    const std::vector<FatbinEntry> entries = binary::read_fatbin(fatbin);
    if (const FatbinEntry* best = best_entry(entries, FatbinEntry::Kind::kPtx, architecture))
      units.push_back(best->contents());
  }
  return units;
}

std::shared_ptr<engine::Module> Library::load(Call& call, Context& context) {
  const int architecture = call.platform.architecture.number;
  const std::string what =
      code_.origin.empty() ? "the device code" : fmt::format("the device code in {}", code_.origin);
  try {
    std::vector<std::string> units = code_.ptx;
    for (std::string& unit : units) place_sources(unit, [&] { return call.stack().frames(); });
    std::vector<FatbinEntry> unusable;
    for (const binary::Bytes fatbin : code_.fatbins) {
      const std::vector<FatbinEntry> entries = binary::read_fatbin(fatbin);
      const FatbinEntry* ptx = best_entry(entries, FatbinEntry::Kind::kPtx, architecture);
      const FatbinEntry* cubin = best_entry(entries, FatbinEntry::Kind::kCubin, architecture);
      // CuPy's wheel has PTX only for its newest GPU. Its sorts and scans ask which they got, and are not the user's
      // code.
      if (ptx == nullptr && cubin != nullptr && framework_of(code_.origin) == Framework::kCuPy)
        ptx = best_entry(entries, FatbinEntry::Kind::kPtx, INT_MAX);
      if (ptx == nullptr) {
        unusable.insert(unusable.end(), entries.begin(), entries.end());
        continue;
      }
      units.push_back(ptx->contents());
      if (cubin != nullptr && (cubin->arch > ptx->arch || (cubin->arch_specific && !ptx->arch_specific))) {
        call.platform.sink.note(fmt::format(
            "{} ran from its PTX for compute_{}, but a GPU would run its code for sm_{}; build with `{}` to check that",
            what, target_of(*ptx), target_of(*cubin), gencode_for(target_of(*cubin))));
      }
    }
    if (units.empty() && framework_of(code_.origin) == Framework::kPyTorch) refuse_built_in(call);
    if (units.empty()) refuse(call, unusable, what);
    lacks_units_ = !unusable.empty();
    if (ActivityObserver::installed != nullptr) ActivityObserver::installed->loaded(units);
    if (!code_.ptx.empty()) add_grid_sync(units);
    return std::make_shared<engine::Module>(std::move(units), call.platform.memory, context.device.ordinal);
  } catch (const Error& error) {
    if (!error.reportable) failure_ = error.status;
    throw;
  } catch (const InputError& error) {
    call.platform.sink.gap(
        {.message = fmt::format("{} cannot be read: {}", what, error.what()), .stack = call.stack().frames()});
    failure_ = code_.fatbins.empty() ? Status::kInvalidPtx : Status::kInvalidImage;
    throw Error::quiet(failure_);
  }
}

const std::shared_ptr<engine::Module>& Library::in(Call& call, Context& context) {
  // Under a test runner the load is tried again, so that each test that needs it hears why it fails.
  if (failure_ != Status::kSuccess && !report::in_scope()) throw Error::quiet(failure_);
  Loaded& loaded = contexts_[context.handle()];
  if (loaded.module && loaded.generation == context.generation) return loaded.module;
  if (call.platform.executor->idle() && call.platform.host_watch->idle()) call.platform.unloaded.clear();
  loaded = {context.generation, load(call, context)};
  if (!managed_home_ && !shared_variables_.empty()) managed_home_ = loaded.module;
  for (const std::string& name : shared_variables_) {
    memory::Allocation* variable = managed_home_->variable(name);
    if (variable == nullptr) continue;
    if (managed_home_ != loaded.module) loaded.module->bind_variable(name, *variable);
    call.platform.host_watch->note_reachable(*variable);
  }
  return loaded.module;
}

Function& Library::function(Call& call, std::string_view name) {
  Function*& function = functions_[std::string(name)];
  if (function == nullptr) function = &call.handles.make<Function>(*this, std::string(name));
  return *function;
}

Function* Library::find_function(Call& call, Context& context, std::string_view name) {
  return in(call, context)->kernel(name) != nullptr ? &function(call, name) : nullptr;
}

memory::Allocation* Library::find_variable(Call& call, Context& context, std::string_view name) {
  return in(call, context)->variable(name);
}

void Library::unload(Call& call) {
  for (const auto& [name, function] : functions_) call.handles.remove(*function);
  for (const auto& [context, loaded] : contexts_) call.platform.unloaded.push_back(loaded.module);
  call.platform.unloaded.push_back(managed_home_);
  call.handles.remove(*this);
}

uint32_t Library::registers_of(const std::string& kernel, int architecture) {
  if (!registers_) {
    registers_ = std::make_unique<std::unordered_map<std::string, uint32_t>>();
    try {
      if (!code_.cubin.empty()) read_register_counts(code_.cubin, *registers_);
    } catch (const InputError&) {
      registers_->clear();
    }
    for (const binary::Bytes fatbin : code_.linked.empty() ? code_.fatbins : std::vector{code_.linked}) try {
        const std::vector<FatbinEntry> entries = binary::read_fatbin(fatbin);
        const FatbinEntry* cubin = best_entry(entries, FatbinEntry::Kind::kCubin, architecture);
        if (cubin == nullptr) continue;
        const std::string bytes = cubin->contents();
        read_register_counts({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}, *registers_);
      } catch (const InputError&) {
        continue;  // only the PTX is run, so a cubin in a form that we do not know is no obstacle
      }
  }
  const auto found = registers_->find(kernel);
  return found == registers_->end() ? 0 : found->second;
}

Function::PerContext& Function::state(const Context& context) {
  PerContext& state = contexts_[context.handle()];
  if (state.generation != context.generation) state = {.generation = context.generation};
  return state;
}

FunctionSettings& Function::settings(const Context& context) { return state(context).settings; }

std::shared_ptr<const LoadedKernel> Function::in(Call& call, Context& context) {
  PerContext& known = state(context);
  if (known.kernel) return known.kernel;
  LoadedKernel loaded{
      .module = library.in(call, context), .generation = context.generation, .binary = library.origin()};
  loaded.kernel = loaded.module->kernel(name);
  if (loaded.kernel == nullptr && library.lacks_units()) {
    throw Unsupported(fmt::format("`{}` is in a unit with no PTX; rebuild every unit with `{}`", demangle(name),
                                  gencode_for(std::to_string(context.gpu.arch))));
  }
  if (loaded.kernel == nullptr) {
    throw Error(Status::kInvalidDeviceFunction, fmt::format("the device code has no kernel `{}`", demangle(name)));
  }
  loaded.registers = library.registers_of(name, context.gpu.arch);
  if (loaded.registers == 0) {
    const uint32_t most = loaded.info().max_registers;
    loaded.registers = most == 0 ? kAssumedRegisters : std::min(kAssumedRegisters, most);
  }
  // So that the collector can tell whether they have changed since.
  report::activity::send({report::activity::KernelSources{loaded.binary, loaded.kernel->source_files()}});
  return known.kernel = std::make_shared<const LoadedKernel>(std::move(loaded));
}

namespace {

enum FunctionAttribute : uint8_t {
  kMostThreads,
  kSharedBytes,
  kConstBytes,
  kLocalBytes,
  kRegisters,
  kPtxVersion,
  kBinaryVersion,
  kCacheMode,
  kMostDynamicShared,
  kCarveout,
  kNeedsCluster,
  kClusterWidth,
  kClusterHeight,
  kClusterDepth,
  kLargeClusters,
  kClusterPolicy,
};

}  // namespace

int Function::attribute(Call& call, Context& context, int which) {
  const std::shared_ptr<const LoadedKernel> kernel = in(call, context);
  const engine::KernelInfo& info = kernel->info();
  const FunctionSettings& set = settings(context);
  const Dim3 cluster = info.required_cluster.value_or(set.cluster);
  const std::array<int64_t, kClusterPolicy + 1> values = {most_threads(*kernel),
                                                          info.static_shared_bytes,
                                                          info.constant_bytes,
                                                          info.local_bytes,
                                                          kernel->registers,
                                                          info.target,
                                                          context.gpu.arch,
                                                          0,
                                                          most_dynamic_shared(*kernel, set),
                                                          set.carveout,
                                                          info.explicit_cluster || info.required_cluster,
                                                          cluster.x,
                                                          cluster.y,
                                                          cluster.z,
                                                          set.large_clusters,
                                                          set.cluster_policy};
  require(which >= 0 && which <= kClusterPolicy, "there is no such attribute");
  return static_cast<int>(values[which]);
}

void Function::set_attribute(Call& call, Context& context, int which, int value) {
  const std::shared_ptr<const LoadedKernel> kernel = in(call, context);
  const engine::KernelInfo& info = kernel->info();
  FunctionSettings& set = settings(context);
  if (which == kMostDynamicShared) {
    const int64_t most = int64_t{call.platform.architecture.most_shared_per_block()} - info.static_shared_bytes;
    if (value < 0 || value > most) {
      throw Error(Status::kInvalidValue,
                  fmt::format("it asks for {} bytes of dynamic shared memory, and on sm_{} `{}` can have {}", value,
                              context.gpu.arch, info.plain_name, most));
    }
    set.most_dynamic_shared = value;
  } else if (which == kCarveout) {
    require(value >= -1 && value <= 100, "the carve-out is a percentage, or -1");
    set.carveout = value;
  } else if (which >= kClusterWidth && which <= kClusterDepth) {
    require(!info.required_cluster, "the kernel's cluster shape was fixed when it was compiled", Status::kNotPermitted);
    require(value >= 0, "the cluster's extent is negative");
    (which == kClusterWidth ? set.cluster.x : which == kClusterHeight ? set.cluster.y : set.cluster.z) = value;
  } else if (which == kLargeClusters) {
    set.large_clusters = value != 0;
  } else {
    require(which == kClusterPolicy && value >= 0 && value <= 2, "the attribute cannot be set to that");
    set.cluster_policy = value;
  }
}

}  // namespace wg::device
