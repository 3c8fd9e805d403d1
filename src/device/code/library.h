// Loaded device code, and its kernels. Nothing is decompressed or parsed until it is used.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "device/code/code.h"
#include "device/code/registers.h"
#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "engine/module.h"

namespace wg::device {

class Library;

/// A kernel in one context.
struct LoadedKernel {
  std::shared_ptr<engine::Module> module;
  const engine::Kernel* kernel = nullptr;
  uint64_t generation = 0;  // of the context
  Registers registers;
  Context::Buffers buffers;
  std::string binary;  // see Code::origin

  const engine::KernelInfo& info() const { return kernel->info(); }
  /// Whether it calls the device runtime.
  bool launches_grids() const;
};

/// What cudaFuncSetAttribute and cuFuncSetAttribute change.
struct FunctionSettings {
  int most_dynamic_shared = -1;  // -1: what the default 48 KiB leave
  int carveout = -1;
  Dim3 cluster = {0, 0, 0};
  bool large_clusters = false;
  int cluster_policy = 0;
};

/// A kernel, in whichever context is current: a CUkernel, CUfunction, cudaKernel_t or cudaFunction_t.
class Function : public Object {
 public:
  static constexpr std::string_view kNoun = "kernel";

  Function(Library& library, std::string name) : library(library), name(std::move(name)) {}

  /// Loads the library if need be. Throws kInvalidDeviceFunction if the PTX has no such kernel.
  std::shared_ptr<const LoadedKernel> in(Call& call, Context& context);
  FunctionSettings& settings(const Context& context);
  /// For the calls at which a GPU loads the kernel, even if we need not yet. See lazy_loading.h.
  void make_resident(Call& call, const Context& context);
  bool is_resident(const Context& context) { return state(context).resident; }

  Library& library;  // valid while the function has a handle
  const std::string name;

 private:
  struct PerContext {
    uint64_t generation = 0;
    std::shared_ptr<const LoadedKernel> kernel;
    FunctionSettings settings;
    bool resident = false;
  };

  PerContext& state(const Context& context);

  std::map<Handle, PerContext> contexts_;
};

/// A CUmodule, CUlibrary, cudaLibrary_t or registered fatbin. Make one with `call.handles.make<Library>(code)`.
class Library : public Object {
 public:
  static constexpr std::string_view kNoun = "module";

  /// Says whether any work, or any check of it, could still need the variables of code that has been unloaded.
  static inline bool (*memory_is_idle)() = [] { return false; };

  explicit Library(Code code) : code_(std::move(code)) {}

  /// Loads it if need be. Code with no PTX, or damaged code, is a gap, which is sent once, and a quiet Error.
  /// Given a `kernel` whose compile the build has put off, the module may hold that kernel alone.
  std::shared_ptr<engine::Module> in(Call& call, Context& context, const std::string& kernel = {});

  /// Loads nothing, and does not look whether the kernel exists.
  Function& function(Call& call, std::string_view name);
  /// Null if there is none.
  Function* find_function(Call& call, Context& context, std::string_view name);
  memory::Allocation* find_variable(Call& call, Context& context, std::string_view name);

  /// Names a __managed__ variable, of which all contexts must share one copy. Call it before the first load.
  void share_variable(std::string name) { shared_variables_.push_back(std::move(name)); }

  /// Ends its handle and those of its functions. Pending launches and graphs keep what they need.
  void unload(Call& call);

  const std::string& origin() const { return code_.origin; }
  /// Whether some of its units had to be left out for want of PTX.
  bool lacks_units() const { return lacks_units_; }
  Registers registers_of(const engine::Module& module, const engine::Kernel& kernel, int architecture) {
    return registers_.of(code_, module, kernel, architecture);
  }

 private:
  struct Loaded {
    uint64_t generation = 0;
    std::shared_ptr<engine::Module> module;
  };

  /// With a `kernel`, it may leave out the others, and then sets `is_partial`.
  std::shared_ptr<engine::Module> load(Call& call, Context& context, const std::string& kernel, bool& is_partial);
  std::string ptx_of(Call& call, const binary::FatbinEntry& entry, const std::string& kernel, bool& is_partial) const;

  Code code_;
  Status failure_ = Status::kSuccess;
  bool lacks_units_ = false;
  std::map<Handle, Loaded> contexts_;
  std::shared_ptr<engine::Module> managed_home_;  // holds the __managed__ variables, which all contexts share
  std::vector<std::string> shared_variables_;
  std::unordered_map<std::string, Function*> functions_;
  RegisterCounts registers_;
};

}  // namespace wg::device
