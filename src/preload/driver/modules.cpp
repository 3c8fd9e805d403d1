// Modules, libraries and the linker.
#include <fmt/core.h>

#include <algorithm>

#include "binary/mapped_file.h"
#include "device/code/code.h"
#include "device/code/images.h"
#include "device/code/jit_options.h"
#include "device/code/library.h"
#include "device/model/context.h"
#include "device/model/environment.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/queue/module_loads.h"
#include "preload/driver/convert.h"
#include "support/error.h"

namespace wg::preload::driver {
namespace {

using device::Code;
using device::Function;
using device::Library;

class Linker : public device::Object {
 public:
  static constexpr std::string_view kNoun = "link";

  Code inputs;
  std::string output;
};

/// `size` is 0 if it is not known.
Code code_of(const void* image, size_t size = 0) {
  Code code;
  code.add_image(image, size);
  return code;
}

std::unique_ptr<binary::MappedFile> open_file(const char* path) {
  try {
    return std::make_unique<binary::MappedFile>(&deref(path));
  } catch (const InputError& error) {
    throw device::Error(Status::kFileNotFound, error.what());
  }
}

Code code_in_file(const char* path) {
  const auto file = open_file(path);
  require(!file->bytes().empty(), "the file is empty", Status::kInvalidImage);
  Code code = code_of(file->bytes().data(), file->bytes().size());
  code.origin = path;
  return code;
}

Code with_options(Code code, unsigned count, const int* options, void** values) {
  apply_jit_options(code, count, options, values);
  return code;
}

void add_input(Call& call, Handle link, int type, binary::Bytes input) {
  Code& code = call.handles.get<Linker>(link).inputs;
  require(input.data() != nullptr && !input.empty(), "the input is empty");
  require(type >= CU_JIT_INPUT_CUBIN && type <= CU_JIT_INPUT_NVVM, "there is no such type of input");
  if (type == CU_JIT_INPUT_NVVM) throw Unsupported("LTO-IR cannot be run: compile without -dlto, to PTX");
  if (type == CU_JIT_INPUT_OBJECT || type == CU_JIT_INPUT_LIBRARY) return code.add_embedded_fatbins(input);
  code.add_image(input.data(), input.size());
}

void add_linker(Table& table) {
  table.add({"cuLinkCreate", "cuLinkCreate_v2"},
            [](Call& call, unsigned count, const int* options, void** values, Handle* link) {
              call.context();
              deref(link);
              Code code;
              apply_jit_options(code, count, options, values);
              auto& linker = call.handles.make<Linker>();
              linker.inputs = std::move(code);
              *link = linker.handle();
            });
  table.add({"cuLinkAddData", "cuLinkAddData_v2"},
            [](Call& call, Handle link, int type, const uint8_t* data, size_t size, const char* /*name*/,
               unsigned count, const int* options, void** values) {
              apply_jit_options(call.handles.get<Linker>(link).inputs, count, options, values);
              add_input(call, link, type, {data, size});
            });
  table.add({"cuLinkAddFile", "cuLinkAddFile_v2"},
            [](Call& call, Handle link, int type, const char* path, unsigned count, const int* options, void** values) {
              apply_jit_options(call.handles.get<Linker>(link).inputs, count, options, values);
              add_input(call, link, type, open_file(path)->bytes());
            });
  table.add("cuLinkComplete", [](Call& call, Handle link, void** image, size_t* size) {
    auto& linker = call.handles.get<Linker>(link);
    // The image is all that the later load gets, so a comment carries the limit.
    if (const uint32_t most = std::exchange(linker.inputs.most_registers, 0); most != 0) {
      for (std::string& unit : linker.inputs.ptx)
        unit += fmt::format("\n// {}={}\n", device::kRegisterLimitOption, most);
    }
    linker.output = device::linked_image(linker.inputs);
    deref(image) = linker.output.data();
    set_optional(size, linker.output.size());
  });
  table.add("cuLinkDestroy", [](Call& call, Handle link) { call.handles.remove(call.handles.get<Linker>(link)); });
}

/// A module is read at once, so that bad code fails here, and it ends with its context.
void load_module(Call& call, Handle* result, Code code) {
  device::wait_for_running_kernels(call);
  device::Context& context = call.context();
  deref(result);
  auto& library = call.handles.make<Library>(std::move(code));
  try {
    library.in(call, context);
  } catch (...) {
    library.unload(call);
    throw;
  }
  context.clean_ups.emplace_back([handle = library.handle()](Call& ending) {
    if (auto* loaded = ending.handles.find<Library>(handle)) loaded->unload(ending);
  });
  *result = library.handle();
}

void find_kernel(Call& call, Handle* result, Handle library, const char* name) {
  const Function* function = call.handles.get<Library>(library).find_function(call, any_context(call), &deref(name));
  if (function == nullptr) throw device::Error(Status::kNotFound, fmt::format("the code has no kernel `{}`", name));
  deref(result) = function->handle();
}

std::vector<std::string> kernel_names(Call& call, Handle library) {
  return call.handles.get<Library>(library).in(call, any_context(call))->kernel_names();
}

void list_kernels(Call& call, Handle* kernels, unsigned room, Handle library) {
  const std::vector<std::string> names = kernel_names(call, library);
  for (size_t index = 0; index < std::min<size_t>(room, names.size()); ++index)
    (&deref(kernels))[index] = call.handles.get<Library>(library).function(call, names[index]).handle();
}

void add_module_calls(Table& table) {
  table.add("cuModuleLoad",
            [](Call& call, Handle* module, const char* path) { load_module(call, module, code_in_file(path)); });
  table.add("cuModuleLoadData",
            [](Call& call, Handle* module, const void* image) { load_module(call, module, code_of(image)); });
  table.add("cuModuleLoadFatBinary",
            [](Call& call, Handle* module, const void* image) { load_module(call, module, code_of(image)); });
  table.add("cuModuleLoadDataEx",
            [](Call& call, Handle* module, const void* image, unsigned count, const int* options, void** values) {
              load_module(call, module, with_options(code_of(image), count, options, values));
            });
  table.add("cuModuleUnload", [](Call& call, Handle module) {
    device::wait_for_running_kernels(call);
    call.handles.get<Library>(module).unload(call);
  });
  table.add("cuModuleGetLoadingMode", [](Call&, int* mode) {
    deref(mode) = device::loads_lazily() ? CU_MODULE_LAZY_LOADING : CU_MODULE_EAGER_LOADING;
  });
  table.add("cuModuleGetFunction", [](Call& call, Handle* function, Handle module, const char* name) {
    find_kernel(call, function, module, name);
    call.handles.get<Function>(*function).make_resident(call, any_context(call));
  });
  table.add("cuModuleGetFunctionCount",
            [](Call& call, unsigned* count, Handle module) { deref(count) = kernel_names(call, module).size(); });
  table.add("cuModuleEnumerateFunctions", [](Call& call, Handle* functions, unsigned room, Handle module) {
    list_kernels(call, functions, room, module);
  });
  table.add("cuModuleGetGlobal_v2", [](Call& call, Address* at, size_t* bytes, Handle module, const char* name) {
    const memory::Allocation* variable =
        call.handles.get<Library>(module).find_variable(call, call.context(), &deref(name));
    if (variable == nullptr)
      throw device::Error(Status::kNotFound, fmt::format("the module has no variable `{}`", name));
    set_optional(at, variable->base);
    set_optional(bytes, variable->size);
  });
}

/// A library is its own module in every context, and a kernel its own function.
void add_library_calls(Table& table) {
  table.add("cuLibraryLoadData",
            [](Call& call, Handle* library, const void* image, const int* options, void** values, unsigned count) {
              deref(library);
              *library = call.handles.make<Library>(with_options(code_of(image), count, options, values)).handle();
            });
  table.add("cuLibraryLoadFromFile",
            [](Call& call, Handle* library, const char* path, const int* options, void** values, unsigned count) {
              deref(library);
              *library = call.handles.make<Library>(with_options(code_in_file(path), count, options, values)).handle();
            });
  table.add("cuLibraryGetKernel", [](Call& call, Handle* kernel, Handle library, const char* name) {
    find_kernel(call, kernel, library, name);
  });
  table.add("cuLibraryGetKernelCount",
            [](Call& call, unsigned* count, Handle library) { deref(count) = kernel_names(call, library).size(); });
  table.add("cuLibraryEnumerateKernels", [](Call& call, Handle* kernels, unsigned room, Handle library) {
    list_kernels(call, kernels, room, library);
  });
  table.add("cuLibraryGetModule", [](Call& call, Handle* module, Handle library) {
    call.handles.get<Library>(library).in(call, call.context());
    deref(module) = library;
  });
}

}  // namespace

void add_modules(Table& table) {
  add_linker(table);
  add_module_calls(table);
  add_library_calls(table);
}

}  // namespace wg::preload::driver
