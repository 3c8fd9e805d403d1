// Modules, libraries and the linker. Their options tune a compiler, which there is not, so only the logs are written.
#include <fmt/core.h>

#include <algorithm>

#include "binary/mapped_file.h"
#include "device/code/code.h"
#include "device/code/images.h"
#include "device/code/library.h"
#include "device/model/context.h"
#include "device/model/handles.h"
#include "device/model/status.h"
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

void clear_logs(unsigned count, const CUjit_option* options, void** values) {
  require(count == 0 || (options != nullptr && values != nullptr), "the options or their values are null");
  for (unsigned index = 0; index < count; ++index) {
    if (options[index] == CU_JIT_WALL_TIME) values[index] = nullptr;
    if (options[index] != CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES && options[index] != CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      continue;
    const auto* buffer = std::find(options, options + count, options[index] - 1);  // each follows its buffer's number
    if (std::exchange(values[index], nullptr) != nullptr && buffer != options + count)
      set_optional(static_cast<char*>(values[buffer - options]), '\0');
  }
}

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
            [](Call& call, unsigned count, const CUjit_option* options, void** values, Handle* link) {
              call.context();
              clear_logs(count, options, values);
              deref(link);
              *link = call.handles.make<Linker>().handle();
            });
  table.add({"cuLinkAddData", "cuLinkAddData_v2"}, [](Call& call, Handle link, int type, const uint8_t* data,
                                                      size_t size) { add_input(call, link, type, {data, size}); });
  table.add({"cuLinkAddFile", "cuLinkAddFile_v2"}, [](Call& call, Handle link, int type, const char* path) {
    add_input(call, link, type, open_file(path)->bytes());
  });
  table.add("cuLinkComplete", [](Call& call, Handle link, void** image, size_t* size) {
    auto& linker = call.handles.get<Linker>(link);
    linker.output = device::linked_image(linker.inputs);
    deref(image) = linker.output.data();
    set_optional(size, linker.output.size());
  });
  table.add("cuLinkDestroy", [](Call& call, Handle link) { call.handles.remove(call.handles.get<Linker>(link)); });
}

/// A module is read at once, so that bad code fails here, and it ends with its context.
void load_module(Call& call, Handle* result, Code code) {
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
  table.add("cuModuleLoadDataEx", [](Call& call, Handle* module, const void* image, unsigned count,
                                     const CUjit_option* options, void** values) {
    clear_logs(count, options, values);
    load_module(call, module, code_of(image));
  });
  table.add("cuModuleUnload", [](Call& call, Handle module) { call.handles.get<Library>(module).unload(call); });
  table.add("cuModuleGetLoadingMode", [](Call&, int* mode) { deref(mode) = CU_MODULE_LAZY_LOADING; });
  table.add("cuModuleGetFunction", [](Call& call, Handle* function, Handle module, const char* name) {
    find_kernel(call, function, module, name);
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
  table.add("cuLibraryLoadData", [](Call& call, Handle* library, const void* image, const CUjit_option* options,
                                    void** values, unsigned count) {
    clear_logs(count, options, values);
    deref(library);
    *library = call.handles.make<Library>(code_of(image)).handle();
  });
  table.add("cuLibraryLoadFromFile", [](Call& call, Handle* library, const char* path, const CUjit_option* options,
                                        void** values, unsigned count) {
    clear_logs(count, options, values);
    deref(library);
    *library = call.handles.make<Library>(code_in_file(path)).handle();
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
