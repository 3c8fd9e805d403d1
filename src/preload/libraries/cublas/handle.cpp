#include "preload/libraries/cublas/handle.h"

#include <fmt/core.h>

namespace wg::preload::libraries::cublas {
namespace {

enum PointerMode : int { CUBLAS_POINTER_MODE_HOST = 0, CUBLAS_POINTER_MODE_DEVICE = 1 };

Handle& handle_of(Call& call, const void* handle) { return call.handles.get<Handle>(handle); }

void add_handles(Table& table) {
  table.add("cublasCreate_v2", [](Call& call, void** handle) {
    void*& variable = deref(handle);
    call.context();
    variable = call.handles.make<Handle>().handle();
  });
  table.add("cublasDestroy_v2", [](Call& call, const void* handle) {
    call.handles.remove(handle_of(call, handle));
    wait_for_device(call);
  });
  // The stream is looked up only when a routine uses it.
  table.add("cublasSetStream_v2", [](Call& call, const void* number, const void* stream) {
    Handle& handle = handle_of(call, number);
    handle.stream = stream;
    handle.was_given_stream = true;
  });
  table.add("cublasGetStream_v2", [](Call& call, const void* handle, const void** stream) {
    deref(stream) = handle_of(call, handle).stream;
  });
  table.add("cublasSetPointerMode_v2", [](Call& call, const void* number, int mode) {
    Handle& handle = handle_of(call, number);
    require(mode == CUBLAS_POINTER_MODE_HOST || mode == CUBLAS_POINTER_MODE_DEVICE,
            "the mode is no cublasPointerMode_t");
    handle.scalars_on_device = mode == CUBLAS_POINTER_MODE_DEVICE;
  });
  table.add("cublasGetPointerMode_v2", [](Call& call, const void* handle, int* mode) {
    deref(mode) = handle_of(call, handle).scalars_on_device ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST;
  });
  table.add("cublasSetWorkspace_v2", [](Call& call, const void* handle) { handle_of(call, handle); });
}

/// What only chooses among NVIDIA's kernels.
void add_modes(Table& table) {
  struct Mode {
    std::string_view name;
    int initial;
    bool (*allows)(int);
  };
  constexpr auto kAny = [](int) { return true; };
  constexpr auto kNotNegative = [](int value) { return value >= 0; };
  static constexpr Mode kModes[] = {
      {"AtomicsMode", 0, [](int value) { return value == 0 || value == 1; }},
      // Bits 3 and 4 are flags.
      {"MathMode", 0, [](int value) { return value >= 0 && (value & ~0x18) <= 4; }},
      {"SmCountTarget", 0, kNotNegative},
      {"EmulationStrategy", 0, [](int value) { return value >= 0 && value <= 2; }},
      {"EmulationSpecialValuesSupport", 0xffff, kAny},
      {"FixedPointEmulationMantissaControl", 0, [](int value) { return value == 0 || value == 1; }},
      {"FixedPointEmulationMaxMantissaBitCount", 0, kNotNegative},
      {"FixedPointEmulationMantissaBitOffset", 0, kAny},
  };
  for (const Mode& mode : kModes) {
    table.add(fmt::format("cublasSet{}", mode.name), [&mode](Call& call, const void* number, int value) {
      Handle& handle = handle_of(call, number);
      if (!mode.allows(value)) throw Error(Status::kInvalidValue, fmt::format("{} is no valid setting", value));
      handle.modes[mode.name] = value;
    });
    table.add(fmt::format("cublasGet{}", mode.name), [&mode](Call& call, const void* handle, int* value) {
      deref(value) = handle_of(call, handle).modes.try_emplace(mode.name, mode.initial).first->second;
    });
  }
}

void add_descriptions(Table& table) {
  // Those of CUDA 12.8 and 13.0.
  const auto version = [&table] { return table.major == 12 ? Version{12, 8, 4} : Version{13, 1}; };
  // Its handle may be null.
  table.add("cublasGetVersion_v2", [version](Call&, const void* /*handle*/, int* number) {
    deref(number) = version()[0] * 10000 + version()[1] * 100 + version()[2];
  });
  table.add("cublasGetProperty",
            [version](Call&, int which, int* value) { deref(value) = version_part(which, version()); });
  table.add_plain("cublasGetCudartVersion", [&table](Arguments&) { return table.major == 12 ? 12080 : 13000; });
  table.add_plain("cublasGetStatusName",
                  [](Arguments& arguments) { return reinterpret_cast<uint64_t>(text_of(arguments.take<int>()).name); });
  table.add_plain("cublasGetStatusString", [](Arguments& arguments) {
    return reinterpret_cast<uint64_t>(text_of(arguments.take<int>()).meaning);
  });
}

}  // namespace

Table& table() {
  static Table* const all = [] {
    auto* made = new Table(status_code, status_name);
    made->superseded = "the legacy API of cublas.h is not supported; include cublas_v2.h";
    for (const auto add : {add_handles, add_modes, add_descriptions, add_transfers, add_vectors, add_rotations,
                           add_matrices, add_gemm}) {
      add(*made);
    }
    return made;
  }();
  return *all;
}

}  // namespace wg::preload::libraries::cublas
