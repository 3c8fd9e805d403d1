#include "preload/libraries/cublas/handle.h"

#include "preload/libraries/cublas/status.h"

namespace wg::preload::libraries::cublas {
namespace {

void add_handles(Table& table) {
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
  const auto handles = HandleCalls::of<Handle>(table, "cublas", "_v2");
  handles.add_lifetime(/*owns_memory=*/true);
  handles.add_streams();
  handles.add_pointer_modes();
  handles.add_modes(kModes);
  table.add("cublasSetWorkspace_v2", [](Call& call, const void* handle) { call.handles.get<Handle>(handle); });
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
  table.add_plain("cublasGetStatusName", [](Arguments& arguments) {
    return reinterpret_cast<uint64_t>(text_of(kStatuses, arguments.take<int>()).name);
  });
  table.add_plain("cublasGetStatusString", [](Arguments& arguments) {
    return reinterpret_cast<uint64_t>(text_of(kStatuses, arguments.take<int>()).meaning);
  });
}

}  // namespace

Table& table() {
  static Table* const all = [] {
    auto* made = new Table(status_code<kStatuses>, status_name<kStatuses>);
    made->superseded = "the legacy API of cublas.h is not supported; include cublas_v2.h";
    for (const auto add : {add_handles, add_descriptions, add_transfers, add_vectors, add_rotations, add_matrices,
                           add_gemm, add_triangles, add_factorisations}) {
      add(*made);
    }
    return made;
  }();
  return *all;
}

}  // namespace wg::preload::libraries::cublas
