// What nvcc's generated code tells the runtime as a program or library is loaded. A framework registers tens of
// thousands of kernels and uses a few, and a process may never go on to use CUDA, so this only takes notes.
#include <fmt/core.h>
#include <pthread.h>

#include <mutex>
#include <unordered_map>

#include "device/code/code.h"
#include "device/code/library.h"
#include "device/host/life_cycle.h"
#include "device/memory/allocations.h"
#include "device/model/handles.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/status.h"
#include "preload/cudart/convert.h"
#include "preload/loaded_object.h"
#include "support/process_table.h"

namespace wg::preload::cudart {
namespace {

/// The program gets its address as a handle.
struct Binary {
  const void* wrapper = nullptr;
  std::vector<std::pair<void**, const char*>> managed_variables;  // where the host keeps each one's address
  std::atomic<bool> unloaded = false;
  device::Library* library = nullptr;  // made on first use, under the device lock
};

struct Symbol {
  Binary* binary = nullptr;
  const char* name = nullptr;
  device::Function* function = nullptr;
};

class Registry {
 public:
  static Registry& instance() {
    static Registry registry;
    return registry;
  }

  Binary* add_binary(const void* wrapper) {
    const std::scoped_lock lock(mutex_);
    return binaries_.emplace_back(new Binary{.wrapper = wrapper});
  }

  std::vector<const void*> wrappers() {
    const std::scoped_lock lock(mutex_);
    std::vector<const void*> loaded;
    for (const Binary* binary : binaries_) {
      if (!binary->unloaded) loaded.push_back(binary->wrapper);
    }
    return loaded;
  }

  void add(bool is_kernel, const void* host, Symbol symbol) {
    const std::scoped_lock lock(mutex_);
    // A template's stub is shared by every unit that instantiates it. The first one's kernel is the one that runs.
    const auto [entry, added] = (is_kernel ? kernels_ : variables_).try_emplace(host, symbol);
    if (!added && entry->second.binary->unloaded) entry->second = symbol;
  }

  Symbol* find(bool is_kernel, const void* host) {
    const std::scoped_lock lock(mutex_);
    auto& symbols = is_kernel ? kernels_ : variables_;
    const auto found = symbols.find(host);
    return found == symbols.end() ? nullptr : &found->second;
  }

  std::unordered_map<device::Handle, const void*> stubs;  // of functions; under the device lock

 private:
  Registry() {
    device::registered_wrappers = [] { return instance().wrappers(); };
    pthread_atfork(nullptr, nullptr, [] { new (&instance().mutex_) std::mutex; });
  }

  std::mutex mutex_;
  std::vector<Binary*> binaries_;  // never freed
  std::unordered_map<const void*, Symbol> kernels_, variables_;
};

device::Library& library_of(Call& call, Binary& binary) {
  // As on a GPU, a destructor may find that the kernels it wants have gone before it.
  if (binary.unloaded) throw device::Error::quiet(Status::kUnloading);
  if (binary.library != nullptr) return *binary.library;
  device::Code code;
  const std::optional<LoadedObject> object = loaded_object_at(binary.wrapper);
  if (object) code.origin = *object->name != '\0' ? object->name : own_executable();
  code.add_wrapper(binary.wrapper);
  binary.library = &call.handles.make<device::Library>(std::move(code));
  for (const auto& [host, name] : binary.managed_variables) binary.library->share_variable(name);
  return *binary.library;
}

memory::Allocation& find_variable(Call& call, Binary& binary, const char* name) {
  memory::Allocation* variable = library_of(call, binary).find_variable(call, call.context(), name);
  if (variable == nullptr)
    throw device::Error(Status::kInvalidSymbol, fmt::format("the device code has no variable `{}`", name));
  return *variable;
}

Binary* register_binary(const void* wrapper) { return Registry::instance().add_binary(wrapper); }

void unregister_binary(Binary* binary) {
  binary->unloaded = true;
  if (!device::is_running() || device::DeviceLock::held()) return;
  run("__cudaUnregisterFatBinary", false, [&](Call& call) {
    if (binary->library != nullptr) std::exchange(binary->library, nullptr)->unload(call);
  });
}

void register_kernel(Binary* binary, const void* stub, char* /*unused*/, const char* name) {
  Registry::instance().add(true, stub, {binary, name});
}

void register_variable(Binary* binary, const void* shadow, char* /*unused*/, const char* name) {
  Registry::instance().add(false, shadow, {binary, name});
}

void register_managed_variable(Binary* binary, void** address, char* /*unused*/, const char* name) {
  binary->managed_variables.emplace_back(address, name);
  Registry::instance().add(false, static_cast<const void*>(address), {binary, name});
}

/// Called before host code first uses a __managed__ variable.
char initialize_module(Binary* binary) {
  return static_cast<char>(run("__cudaInitModule", false, [&](Call& call) {
                             for (const auto& [address, name] : binary->managed_variables) {
                               *address = pointer_to(find_variable(call, *binary, name).base);
                             }
                           }) == 0);
}

/// The stub serves as the handle, so that whatever is wrong with the kernel is told of its launch.
int get_kernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return 0;
}

}  // namespace

device::Function& function_of(Call& call, const void* pointer) {
  if (Symbol* symbol = Registry::instance().find(true, pointer)) {
    device::Library& library = library_of(call, *symbol->binary);
    if (symbol->function == nullptr) {
      symbol->function = &library.function(call, symbol->name);
      Registry::instance().stubs[symbol->function->handle()] = pointer;
    }
    return *symbol->function;
  }
  require(pointer != nullptr, "the kernel is null", Status::kInvalidDeviceFunction);
  auto* function = call.handles.find<device::Function>(pointer);
  require(function != nullptr, "the pointer is not to a __global__ function", Status::kInvalidHandle);
  return *function;
}

const void* pointer_of(const device::Function& function) {
  const auto& stubs = Registry::instance().stubs;
  const auto found = stubs.find(function.handle());
  return found == stubs.end() ? function.handle() : found->second;
}

memory::Allocation& variable_of(Call& call, const void* symbol) {
  if (const Symbol* found = Registry::instance().find(false, symbol))
    return find_variable(call, *found->binary, found->name);
  memory::Allocation* managed = device::allocation_at(call, address_of(symbol));
  if (managed != nullptr && managed->host_visible() && !managed->name.empty() && managed->base == address_of(symbol))
    return *managed;
  throw device::Error(Status::kInvalidSymbol, "the symbol is no __device__, __constant__ or __managed__ variable",
                      "pass the variable itself, not its address, an element of it or its name in quotes");
}

void add_registration(Table& table) {
  table.add("__cudaRegisterFatBinary", register_binary);
  table.add("__cudaUnregisterFatBinary", unregister_binary);
  table.add("__cudaRegisterFunction", register_kernel);
  table.add("__cudaRegisterVar", register_variable);
  table.add("__cudaRegisterManagedVar", register_managed_variable);
  table.add("__cudaInitModule", initialize_module);
  table.add("__cudaGetKernel", get_kernel);
}

}  // namespace wg::preload::cudart
