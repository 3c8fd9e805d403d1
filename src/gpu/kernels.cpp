#include "gpu/kernels.h"

#include <dlfcn.h>

#include <algorithm>

#include "binary/mapped_file.h"
#include "check/launch_filter.h"
#include "device/code/code.h"
#include "device/code/embedded_sources.h"
#include "support/demangle.h"
#include "support/error.h"
#include "support/function_name.h"
#include "support/process_table.h"

namespace wg::gpu {
namespace {

using GetName = CUresult (*)(const char**, void*);
using GetParameter = CUresult (*)(void*, size_t, size_t*, size_t*);

bool points_to_const(std::string_view type) {
  if (type.ends_with(" restrict")) type.remove_suffix(std::string_view(" restrict").size());
  return type.ends_with(" const*");
}

}  // namespace

Image::Image(const void* data) {
  if (Dl_info object{}; dladdr(data, &object) != 0 && object.dli_fname != nullptr) {
    lasting_ = data;
    // The loader knows the executable only by the name that it was started with.
    origin =
        std::string_view(object.dli_fname).find(".so") != std::string_view::npos ? object.dli_fname : own_executable();
    return;
  }
  try {
    code_.add_image(data);
  } catch (const std::runtime_error&) {
    code_ = {};  // machine code alone
  }
}

std::vector<std::string> Image::read(int architecture) try {
  device::Code code = code_;
  if (lasting_ != nullptr) code.add_image(lasting_);
  if (!path_.empty()) {
    const binary::MappedFile file(path_);
    code.add_image(file.bytes().data(), file.bytes().size());
  }
  return code.ptx_for(engine_architecture(architecture));
} catch (const std::runtime_error&) {
  return {};
}

const ptx::Linker* Image::linker(int architecture) {
  if (linker_) return linker_->get();
  linker_.emplace();
  try {
    if (std::vector<std::string> texts = read(architecture); !texts.empty())
      *linker_ = std::make_unique<ptx::Linker>(std::move(texts));
  } catch (const std::runtime_error&) {
    linker_->reset();
  }
  return linker_->get();
}

Image::Units Image::units(int architecture, binary::HostStack caller) {
  if (units_ || linker(architecture) == nullptr) return units_;
  std::vector<std::string> texts;
  for (const auto& unit : linker(architecture)->units())
    device::place_sources(texts.emplace_back(unit->text()), [&] { return caller.frames(); });
  return units_ = std::make_shared<const std::vector<std::string>>(std::move(texts));
}

const ptx::Definition* Kernel::definition() const {
  const ptx::Linker* linker = image ? image->linker(architecture) : nullptr;
  const ptx::Definition* found = linker != nullptr ? linker->find(info.name) : nullptr;
  return found != nullptr && found->function != nullptr && found->function->kernel ? found : nullptr;
}

bool Kernel::has_own_ptx() const {
  const ptx::Definition* found = definition();
  return found != nullptr && (ptx_architecture == 0 || found->unit->target().number == ptx_architecture);
}

size_t Kernel::parameter_at(uint32_t offset) const {
  return std::ranges::upper_bound(info.parameters, offset, {}, &engine::Parameter::offset) - info.parameters.begin() -
         1;
}

std::string_view Kernel::type_of(size_t parameter) const {
  const std::vector<std::string_view> types = parameter_types(info.plain_name);
  return types.size() == info.parameters.size() ? types[parameter] : "";
}

engine::Effects Kernel::effects() {
  if (effects_) return *effects_;
  try {
    const ptx::Definition* found = definition();
    return effects_.emplace(found != nullptr ? engine::effects_of(*image->linker(architecture), *found)
                                             : engine::Effects());
  } catch (const InputError&) {
    return effects_.emplace();  // the engine says why, if it is asked to run it
  }
}

engine::PointerUse Kernel::use_at(uint32_t parameter_offset) {
  const auto [entry, added] = uses_.try_emplace(parameter_offset, engine::PointerUse::kUnknown);
  engine::PointerUse& use = entry->second;
  if (!added) return use;
  const size_t parameter = parameter_at(parameter_offset);
  try {
    if (const ptx::Definition* found = definition())
      use = engine::use_of_pointer(*image->linker(architecture), *found, parameter,
                                   parameter_offset - info.parameters[parameter].offset);
  } catch (const InputError&) {
    use = engine::PointerUse::kUnknown;
  }
  if (use == engine::PointerUse::kUnknown && points_to_const(type_of(parameter))) use = engine::PointerUse::kRead;
  return use;
}

Kernel* Kernels::find(CUfunction handle, int architecture) {
  Kernel*& known = quick_[Likeness() << reinterpret_cast<uintptr_t>(handle)];
  if (known != nullptr) return known;
  if (const auto found = by_handle_.find(handle); found != by_handle_.end()) return known = found->second;
  KernelPtr kernel = handle != nullptr ? describe(handle, architecture) : nullptr;
  return known = kernel ? by_handle_[handle] = all_.emplace_back(std::move(kernel)).get() : nullptr;
}

KernelPtr Kernels::describe(CUfunction handle, int architecture) {
  // A launch takes either kind of handle, and each has its own queries.
  const char* name = nullptr;
  const bool in_library = reinterpret_cast<GetName>(driver_function("cuFuncGetName"))(&name, handle) != CUDA_SUCCESS;
  if (in_library && reinterpret_cast<GetName>(driver_function("cuKernelGetName"))(&name, handle) != CUDA_SUCCESS)
    return nullptr;
  auto kernel = std::make_shared<Kernel>();
  kernel->id = ++count_;
  kernel->architecture = architecture;
  kernel->in_library = in_library;
  engine::KernelInfo& info = kernel->info;
  info.name = name;
  info.plain_name = demangle(name);
  const auto get_parameter =
      reinterpret_cast<GetParameter>(driver_function(in_library ? "cuKernelGetParamInfo" : "cuFuncGetParamInfo"));
  for (size_t offset = 0, size = 0; get_parameter(handle, info.parameters.size(), &offset, &size) == CUDA_SUCCESS;) {
    info.parameters.push_back({static_cast<uint32_t>(offset), static_cast<uint32_t>(size)});
    info.parameter_bytes = std::max(info.parameter_bytes, static_cast<uint32_t>(offset + size));
  }
  kernel->launches = &launches_[check::LaunchFilter::short_name(info)];

  void* owner = nullptr;
  const auto find_library = [&](void* of) { WG_DRIVER_AS("cuKernelGetLibrary", void**, void*)(&owner, of); };
  if (in_library) {
    find_library(handle);
  } else if (WG_DRIVER_AS("cuFuncGetModule", void**, void*)(&owner, handle); !images_.contains(owner)) {
    if (const auto instance = instances_.find(handle); instance != instances_.end()) find_library(instance->second);
  }
  if (const auto image = images_.find(owner); image != images_.end()) kernel->image = image->second;
  return kernel;
}

void Kernels::is_part_of(CUmodule module, CUlibrary library) {
  if (const auto found = images_.find(library); found != images_.end()) loaded(module, found->second);
}

void Kernels::unloaded(const void* handle) {
  const auto found = images_.find(handle);
  const std::shared_ptr<Image> image = found != images_.end() ? found->second : nullptr;
  std::erase_if(instances_, [&](const auto& entry) {
    const auto known = by_handle_.find(entry.first);
    return known != by_handle_.end() && known->second->image == image;
  });
  std::erase_if(by_handle_, [&](const auto& entry) { return entry.second->image == image; });
  quick_ = {};
  if (!image) return;
  std::erase_if(images_, [&](const auto& entry) { return entry.second == image; });
  image->unload();
}

}  // namespace wg::gpu
