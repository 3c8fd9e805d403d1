// NVRTC compiles with line tables. Its PTX is given the source, and its cubin is given the PTX.
#include "device/code/embedded_sources.h"
#include "device/code/images.h"
#include "preload/compilers/interpose.h"
#include "preload/compilers/results.h"

namespace wg::preload::compilers {
namespace {

struct Nvrtc {
  int (*create)(void**, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  int (*destroy)(void**) = nullptr;
  int (*compile)(void*, int, const char* const*) = nullptr;
  Getter ptx, cubin, lto_ir;
};

struct Program {
  std::vector<device::NamedSource> sources;
  std::string ptx, cubin;  // as they are handed out
};

using Programs = States<Program>;

int create_program(const Nvrtc& nvrtc, void** handle, const char* source, const char* name, int header_count,
                   const char* const* headers, const char* const* header_names) {
  const int result = nvrtc.create(handle, source, name, header_count, headers, header_names);
  if (result != 0) return result;
  const std::shared_ptr<Program> program = Programs::open(*handle);
  const auto keep = [&](const char* called, const char* text) {
    if (called != nullptr && text != nullptr) program->sources.push_back({called, text});
  };
  keep(name != nullptr && *name != '\0' ? name : "default_program", source);
  for (int index = 0; index < header_count; ++index) keep(header_names[index], headers[index]);
  return 0;
}

int destroy_program(const Nvrtc& nvrtc, void** handle) {
  if (handle != nullptr) Programs::close(*handle);
  return nvrtc.destroy(handle);
}

int compile(const Nvrtc& nvrtc, void* handle, int count, const char* const* options) {
  if (count < 0 || (count > 0 && options == nullptr) || is_for_closed_library())
    return nvrtc.compile(handle, count, options);
  const std::shared_ptr<Program> program = Programs::of(handle);
  program->ptx = program->cubin = "";
  const std::vector<const char*> all = with_line_info({options, static_cast<size_t>(count)});
  const int result = nvrtc.compile(handle, static_cast<int>(all.size()), all.data());
  if (result != 0) return result;
  if (const std::string lto_ir = nvrtc.lto_ir.read(handle); !lto_ir.empty()) remember_sources(lto_ir, program->sources);
  std::string ptx = nvrtc.ptx.read_text(handle);
  if (ptx.empty()) return 0;
  device::embed_sources(ptx, program->sources);
  program->ptx = ptx + '\0';
  if (const std::string cubin = nvrtc.cubin.read(handle); !cubin.empty())
    program->cubin = device::carrier_image(bytes_of(cubin), {.ptx = {std::move(ptx)}});
  return 0;
}

}  // namespace

void replace_nvrtc(Exports& exports, size_t copy) {
  Nvrtc nvrtc;
  const bool complete =
      exports.get(nvrtc.create, "nvrtcCreateProgram") && exports.get(nvrtc.destroy, "nvrtcDestroyProgram") &&
      exports.get(nvrtc.compile, "nvrtcCompileProgram") && exports.get(nvrtc.ptx.size, "nvrtcGetPTXSize") &&
      exports.get(nvrtc.ptx.data, "nvrtcGetPTX") && exports.get(nvrtc.cubin.size, "nvrtcGetCUBINSize") &&
      exports.get(nvrtc.cubin.data, "nvrtcGetCUBIN");
  if (!complete) return;
  exports.get(nvrtc.lto_ir.size, "nvrtcGetLTOIRSize");
  exports.get(nvrtc.lto_ir.data, "nvrtcGetLTOIR");
  Copies<Nvrtc>::apis[copy] = nvrtc;
  exports.replace<create_program>("nvrtcCreateProgram", copy);
  exports.replace<destroy_program>("nvrtcDestroyProgram", copy);
  exports.replace<compile>("nvrtcCompileProgram", copy);
  replace_result<&Nvrtc::ptx, &Program::ptx>(exports, "nvrtcGetPTX", copy);
  replace_result<&Nvrtc::cubin, &Program::cubin>(exports, "nvrtcGetCUBIN", copy);
}

}  // namespace wg::preload::compilers
