// nvJitLink links as ever, so its errors are the real ones, and its cubin is given the PTX of the inputs. Inputs of
// LTO-IR have none: a second link of those alone, with -ptx, makes it.
#include <fmt/core.h>

#include "binary/fatbin.h"
#include "binary/mapped_file.h"
#include "device/code/code.h"
#include "device/code/embedded_sources.h"
#include "device/code/image_parts.h"
#include "device/code/images.h"
#include "preload/compilers/interpose.h"
#include "preload/compilers/results.h"
#include "report/channel.h"

namespace wg::preload::compilers {
namespace {

struct NvJitLink {
  int (*create)(void**, uint32_t, const char* const*) = nullptr;
  int (*destroy)(void**) = nullptr;
  int (*add_data)(void*, int, const void*, size_t, const char*) = nullptr;
  int (*add_file)(void*, int, const char*) = nullptr;
  int (*complete)(void*) = nullptr;
  Getter ptx, cubin;
};

/// Some numbers of nvJitLinkInputType.
enum InputType : uint8_t { kCubin = 1, kPtx, kLtoIr, kFatbin, kObject, kLibrary, kAny = 10 };

struct Input {
  int type;
  std::string name, bytes;
};

struct Link {
  std::vector<std::string> options;
  std::vector<Input> inputs;
  std::string ptx, cubin;  // as they are handed out
};

using Links = States<Link>;

int type_of(const Input& input) {
  if (input.type != kAny) return input.type;
  const std::string& bytes = input.bytes;
  if (bytes.starts_with("\xed\x43\x4e\x7f")) return kLtoIr;
  if (bytes.starts_with("!<arch>")) return kLibrary;
  if (!bytes.starts_with(ELFMAG) || bytes.size() < sizeof(Elf64_Ehdr)) return kPtx;  // or a fatbin, which is read alike
  return binary::load<Elf64_Ehdr>(bytes_of(bytes), 0, "the input").e_machine == EM_CUDA ? kCubin : kObject;
}

bool has_entry(const device::Code& code, binary::FatbinEntry::Kind kind) {
  return std::ranges::any_of(code.fatbins, [&](binary::Bytes fatbin) {
    return std::ranges::count(binary::read_fatbin(fatbin), kind, &binary::FatbinEntry::kind) != 0;
  });
}

/// Adds the input's PTX. Returns false if it has LTO-IR instead.
bool add_ptx(device::Code& code, const Input& input) {
  const int type = type_of(input);
  if (type == kLtoIr) return false;
  const auto add_to = [&](device::Code& target) {
    if (type == kObject || type == kLibrary) return target.add_embedded_fatbins(bytes_of(input.bytes));
    target.add_image(input.bytes.data(), input.bytes.size());
  };
  device::Code own;
  add_to(own);
  using Kind = binary::FatbinEntry::Kind;
  if (!has_entry(own, Kind::kPtx) && has_entry(own, Kind::kOther)) return false;
  add_to(code);
  return true;
}

void add_remembered_sources(std::string& ptx, const Link& link) {
  std::vector<device::NamedSource> sources;
  for (const Input& input : link.inputs)
    std::ranges::move(remembered_sources(input.bytes), std::back_inserter(sources));
  device::embed_sources(ptx, sources);
}

std::string ptx_of_lto_ir(const NvJitLink& api, const Link& link, const std::vector<const Input*>& inputs) {
  std::vector<const char*> options = {"-ptx"};
  for (const std::string& option : link.options) options.push_back(option.c_str());
  void* handle = nullptr;
  bool works = api.create(&handle, options.size(), options.data()) == 0;
  for (const Input* input : inputs)
    works =
        works && api.add_data(handle, input->type, input->bytes.data(), input->bytes.size(), input->name.c_str()) == 0;
  std::string ptx = works && api.complete(handle) == 0 ? api.ptx.read_text(handle) : "";
  if (handle != nullptr) api.destroy(&handle);
  if (ptx.empty()) throw Unsupported("nvJitLink makes no PTX of the LTO-IR alone: compile without -dlto");
  add_remembered_sources(ptx, link);
  return ptx;
}

/// Empty where an input has no PTX. The plain cubin is then refused if it is ever loaded.
std::string carrier_of(const NvJitLink& api, const Link& link, std::string_view cubin) try {
  device::Code code;
  std::vector<const Input*> lto_ir;
  for (const Input& input : link.inputs) {
    if (!add_ptx(code, input)) lto_ir.push_back(&input);
  }
  if (!lto_ir.empty()) code.ptx.push_back(ptx_of_lto_ir(api, link, lto_ir));
  return device::carrier_image(bytes_of(cubin), code);
} catch (const std::exception& error) {
  report::process_sink().note(fmt::format("a cubin that nvJitLink made has no PTX, because {}", error.what()));
  return {};
}

int create(const NvJitLink& api, void** handle, uint32_t count, const char* const* options) {
  if (options == nullptr || std::count(options, options + count, nullptr) != 0 || is_for_closed_library())
    return api.create(handle, count, options);
  const std::vector<const char*> all = with_line_info({options, count});
  const int result = api.create(handle, all.size(), all.data());
  if (result == 0) Links::open(*handle)->options.assign(all.begin(), all.end());
  return result;
}

int destroy(const NvJitLink& api, void** handle) {
  if (handle != nullptr) Links::close(*handle);
  return api.destroy(handle);
}

/// How much of an input the library is to see.
size_t own_size(const void* data, size_t size) try {
  const std::optional<device::ImageParts> parts =
      data != nullptr && size != 0 ? device::parts_of(data, size) : std::nullopt;
  return parts && !parts->cubin.empty() ? parts->cubin.size() : size;
} catch (const InputError&) {
  return size;
}

int add_data(const NvJitLink& api, void* handle, int type, const void* data, size_t size, const char* name) {
  const int result = api.add_data(handle, type, data, own_size(data, size), name);
  if (result == 0)
    Links::of(handle)->inputs.push_back({type, name != nullptr ? name : "", {static_cast<const char*>(data), size}});
  return result;
}

int add_file(const NvJitLink& api, void* handle, int type, const char* path) {
  const int result = api.add_file(handle, type, path);
  if (result != 0) return result;
  try {
    const binary::MappedFile file(path);
    Links::of(handle)->inputs.push_back({type, path, {file.bytes().begin(), file.bytes().end()}});
  } catch (const InputError&) {
    Links::close(handle);  // its results stay as the library gives them
  }
  return 0;
}

int complete(const NvJitLink& api, void* handle) {
  const int result = api.complete(handle);
  if (result != 0) return result;
  const std::shared_ptr<Link> link = Links::of(handle);
  if (link->inputs.empty() || is_for_closed_library()) return 0;
  if (std::ranges::count(link->options, "-ptx") != 0) {
    link->ptx = api.ptx.read_text(handle);
    add_remembered_sources(link->ptx, *link);
    if (!link->ptx.empty()) link->ptx += '\0';
  } else if (const std::string cubin = api.cubin.read(handle); !cubin.empty()) {
    link->cubin = carrier_of(api, *link, cubin);
  }
  return 0;
}

}  // namespace

void replace_nvjitlink(Exports& exports, size_t copy) {
  NvJitLink api;
  const bool has_all = exports.get(api.create, "nvJitLinkCreate") && exports.get(api.destroy, "nvJitLinkDestroy") &&
                       exports.get(api.add_data, "nvJitLinkAddData") && exports.get(api.add_file, "nvJitLinkAddFile") &&
                       exports.get(api.complete, "nvJitLinkComplete") &&
                       exports.get(api.ptx.size, "nvJitLinkGetLinkedPtxSize") &&
                       exports.get(api.ptx.data, "nvJitLinkGetLinkedPtx") &&
                       exports.get(api.cubin.size, "nvJitLinkGetLinkedCubinSize") &&
                       exports.get(api.cubin.data, "nvJitLinkGetLinkedCubin");
  if (!has_all) return;
  Copies<NvJitLink>::apis[copy] = api;
  exports.replace<create>("nvJitLinkCreate", copy);
  exports.replace<destroy>("nvJitLinkDestroy", copy);
  exports.replace<add_data>("nvJitLinkAddData", copy);
  exports.replace<add_file>("nvJitLinkAddFile", copy);
  exports.replace<complete>("nvJitLinkComplete", copy);
  replace_result<&NvJitLink::ptx, &Link::ptx>(exports, "nvJitLinkGetLinkedPtx", copy);
  replace_result<&NvJitLink::cubin, &Link::cubin>(exports, "nvJitLinkGetLinkedCubin", copy);
}

}  // namespace wg::preload::compilers
