#include "device/code/library.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/code/deferred.h"
#include "device/code/embedded_sources.h"
#include "device/code/grid_sync.h"
#include "device/code/lazy_loading.h"
#include "device/code/ptx_choice.h"
#include "device/model/architecture.h"
#include "device/model/context.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "device/model/run.h"
#include "device/model/status.h"
#include "engine/ir/program.h"
#include "frameworks/owners.h"
#include "ptx/linker.h"
#include "ptx/target_rules.h"
#include "report/activity.h"
#include "report/scope.h"
#include "support/demangle.h"

namespace wg::device {
namespace {

using binary::FatbinEntry;

/// Kept until no pending work can need their variables.
std::vector<std::shared_ptr<const void>>& unloaded_modules() {
  static auto* const modules = new std::vector<std::shared_ptr<const void>>;
  return *modules;
}

/// The oldest machine code, if even that is for a newer GPU. `warpgrind build --ptx` adds older PTX to such code.
const FatbinEntry* only_newer_cubin(const std::vector<FatbinEntry>& entries, int architecture) {
  const FatbinEntry* oldest = nullptr;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind == FatbinEntry::Kind::kCubin && (oldest == nullptr || is_later(oldest->arch, entry.arch)))
      oldest = &entry;
  }
  return oldest != nullptr && oldest->arch.number > architecture ? oldest : nullptr;
}

/// Whether the kernel, or a function that it can reach, calls one of these functions of the driver.
bool can_call(const LoadedKernel& loaded, std::initializer_list<std::string_view> names) {
  for (const engine::Function& function : loaded.kernel->program().functions) {
    const ptx::Definition* source = loaded.module->linker().find(function.name);
    const std::string_view body =
        source != nullptr && source->function != nullptr ? source->function->body.value_or("") : "";
    for (const std::string_view name : names) {
      for (size_t at = body.find(name); at != std::string_view::npos; at = body.find(name, at + 1)) {
        // A callee stands before the comma that leads to its arguments.
        if (body.substr(at + name.size()).starts_with(',') && (body[at - 1] <= ' ' || body[at - 1] == ',')) return true;
      }
    }
  }
  return false;
}

Error built_for_other_gpu(Status status, const std::string& what, Arch target) {
  const int architecture = posed_architecture().number;
  const std::string rebuild = fmt::format("build for sm_{}", architecture);
  return {status, fmt::format("{} was built for sm_{}, and the GPU is sm_{}", what, target.text(), architecture),
          is_posable(target) ? fmt::format("run with --arch sm_{}, or {}", target.text(), rebuild) : rebuild};
}

/// What the driver's compiler would say of PTX that comes as text, or with the cubin that was made from it.
void check_targets(const Code& code, const std::string& what) {
  for (const std::string& unit : code.ptx) {
    const std::optional<Arch> target = ptx::target_of(unit);
    if (!target) continue;  // reading the unit says so
    if (!ptx_runs_on(*target, posed_architecture().number))
      throw built_for_other_gpu(code.cubin.empty() ? Status::kInvalidPtx : Status::kNoKernelImage, what, *target);
    if (const auto lacking = code.cubin.empty() ? ptx::find_lacking_feature(unit, *target) : std::nullopt)
      throw Error(Status::kInvalidPtx, fmt::format("{} has the target sm_{}, but {}", what, target->text(), *lacking));
  }
}

/// Explains why none of `entries` can run.
[[noreturn]] void refuse(Call& call, const std::vector<FatbinEntry>& entries, const std::string& what,
                         std::string_view prebuilt_help) {
  const int architecture = posed_architecture().number;
  const FatbinEntry* cubin = best_entry(entries, FatbinEntry::Kind::kCubin, architecture);
  const auto other = std::ranges::find_if(entries, [](const FatbinEntry& entry) {
    return entry.kind == FatbinEntry::Kind::kPtx && is_posable(entry.arch);
  });
  if (cubin == nullptr && other != entries.end()) throw built_for_other_gpu(Status::kNoKernelImage, what, other->arch);
  const bool has_ptx = std::ranges::count(entries, FatbinEntry::Kind::kPtx, &FatbinEntry::kind) != 0;
  const std::string flag = gencode_for(cubin != nullptr ? cubin->arch.text() : std::to_string(architecture));
  report_refusal({.message = fmt::format("{} has no PTX{}, and warpgrind cannot run machine code", what,
                                         has_ptx ? fmt::format(" for sm_{} or earlier", architecture) : ""),
                  .stack = call.stack().frames(),
                  .help = !prebuilt_help.empty()
                              ? std::string(prebuilt_help)
                              : fmt::format("rebuild with `{0}`; NVCC_APPEND_FLAGS='{0}' adds it to any build", flag)});
  throw Error::quiet(Status::kNoKernelImage);
}

}  // namespace

bool LoadedKernel::launches_grids() const { return kernel->program().effects.has(engine::effect::kDeviceRuntime); }

std::string Library::ptx_of(Call& call, const FatbinEntry& entry, const std::string& kernel, bool& is_partial) const {
  if (entry.deferred_id().empty()) return entry.contents();
  DeferredAnswer answer = deferred_ptx(code_.origin, entry.deferred_id(), kernel);
  if (answer.kind == DeferredAnswer::Kind::kFailure) {
    if (answer.gap.stack.empty()) answer.gap.stack = call.stack().frames();
    report_refusal(std::move(answer.gap));
    throw Error::quiet(Status::kInvalidPtx);
  }
  is_partial = answer.kind == DeferredAnswer::Kind::kKernel;
  return std::move(answer.text);
}

std::shared_ptr<engine::Module> Library::load(Call& call, Context& context, const std::string& kernel,
                                              bool& is_partial) {
  const int architecture = posed_architecture().number;
  const frameworks::Framework& owner = frameworks::owner_of(code_.origin);
  const std::string what =
      code_.origin.empty() ? "the device code" : fmt::format("the device code in {}", code_.origin);
  try {
    check_targets(code_, what);
    std::vector<std::string> units = code_.ptx;
    for (std::string& unit : units) place_sources(unit, [&] { return call.stack().frames(); });
    std::vector<FatbinEntry> unusable;
    const bool may_use_later = units.empty() && owner.no_ptx_help.empty();
    for (const PtxChoice& choice : choose_ptx(code_.fatbins, architecture, may_use_later)) {
      const std::vector<FatbinEntry>& entries = choice.entries;
      const FatbinEntry *ptx = choice.entry, *cubin = choice.cubin;
      units.insert(units.end(), choice.of_cubin.begin(), choice.of_cubin.end());
      if (!choice.of_cubin.empty()) continue;
      if (ptx == nullptr) {
        unusable.insert(unusable.end(), entries.begin(), entries.end());
        continue;
      }
      units.push_back(ptx_of(call, *ptx, kernel, is_partial));
      if (choice.is_for_later_gpu) {
        run_sink().note(
            fmt::format("{} ran from its PTX for compute_{}, having none for sm_{}; what the source does only for "
                        "the earlier GPU went unchecked",
                        what, ptx->arch.text(), architecture));
        continue;
      }
      if (const FatbinEntry* newer = only_newer_cubin(entries, architecture)) {
        run_sink().note(
            fmt::format("{} ran from its PTX for compute_{}, but its machine code is for sm_{}; what the source does "
                        "only for that GPU went unchecked",
                        what, ptx->arch.text(), newer->arch.text()));
      }
      if (cubin != nullptr && is_later(cubin->arch, ptx->arch)) {
        run_sink().note(fmt::format(
            "{} ran from its PTX for compute_{}, but a GPU would run its code for sm_{}; build with `{}` to check that",
            what, ptx->arch.text(), cubin->arch.text(), gencode_for(cubin->arch.text())));
      }
    }
    if (units.empty()) refuse(call, unusable, what, frameworks::help_for_prebuilt(code_.origin));
    lacks_units_ = !unusable.empty();
    notify(&Listener::loaded, units);
    if (!code_.ptx.empty()) add_grid_sync(units);
    return std::make_shared<engine::Module>(std::move(units), address_space(), context.device.ordinal);
  } catch (const Error& error) {
    if (!error.reportable) failure_ = error.status;
    throw;
  } catch (const InputError& error) {
    report_refusal(
        {.message = fmt::format("{} cannot be read: {}", what, error.what()), .stack = call.stack().frames()});
    failure_ = code_.fatbins.empty() ? Status::kInvalidPtx : Status::kInvalidImage;
    throw Error::quiet(failure_);
  }
}

std::shared_ptr<engine::Module> Library::in(Call& call, Context& context, const std::string& kernel) {
  // Under a test runner the load is tried again, so that each test that needs it hears why it fails.
  if (failure_ != Status::kSuccess && !report::in_scope()) throw Error::quiet(failure_);
  Loaded& loaded = contexts_[context.handle()];
  if (loaded.module && loaded.generation == context.generation) return loaded.module;
  if (memory_is_idle()) unloaded_modules().clear();
  bool is_partial = false;
  std::shared_ptr<engine::Module> module = load(call, context, kernel, is_partial);
  // Such a kernel uses none of the library's variables, and its Function keeps the module.
  if (is_partial) return module;
  loaded = {context.generation, std::move(module)};
  if (!managed_home_ && !shared_variables_.empty()) managed_home_ = loaded.module;
  for (const std::string& name : shared_variables_) {
    memory::Allocation* variable = managed_home_->variable(name);
    if (variable == nullptr) continue;
    if (managed_home_ != loaded.module) loaded.module->bind_variable(name, *variable);
    notify(&Listener::allocated, *variable);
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
  for (const auto& [context, loaded] : contexts_) unloaded_modules().push_back(loaded.module);
  unloaded_modules().push_back(managed_home_);
  call.handles.remove(*this);
}

Function::PerContext& Function::state(const Context& context) {
  PerContext& state = contexts_[context.handle()];
  if (state.generation != context.generation) state = {.generation = context.generation};
  return state;
}

FunctionSettings& Function::settings(const Context& context) { return state(context).settings; }

void Function::make_resident(Call& call, const Context& context) {
  if (!std::exchange(state(context).resident, true)) note_lazy_load(call, context, name);
}

std::shared_ptr<const LoadedKernel> Function::in(Call& call, Context& context) {
  PerContext& known = state(context);
  if (known.kernel) return known.kernel;
  LoadedKernel loaded{
      .module = library.in(call, context, name), .generation = context.generation, .binary = library.origin()};
  loaded.kernel = loaded.module->kernel(name);
  if (loaded.kernel == nullptr && library.lacks_units()) {
    throw Unsupported(fmt::format("`{}` is in a unit with no PTX; rebuild every unit with `{}`", demangle(name),
                                  gencode_for(std::to_string(context.gpu.arch))));
  }
  if (loaded.kernel == nullptr) {
    throw Error(Status::kInvalidDeviceFunction, fmt::format("the device code has no kernel `{}`", demangle(name)));
  }
  loaded.registers = library.registers_of(*loaded.module, *loaded.kernel, context.gpu.arch);
  loaded.buffers = {.heap = can_call(loaded, {"malloc", "free", "__nv_aligned_device_malloc_impl", "__cudaCDP2Malloc",
                                              "__cudaCDP2Free"}),
                    .printf = can_call(loaded, {"vprintf", "__assertfail"})};
  make_resident(call, context);
  // So that the collector can tell whether they have changed since.
  report::activity::send({report::activity::KernelSources{loaded.binary, loaded.kernel->source_files()}});
  return known.kernel = std::make_shared<const LoadedKernel>(std::move(loaded));
}

}  // namespace wg::device
