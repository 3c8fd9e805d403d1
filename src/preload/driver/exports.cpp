// The exported functions, each a jump to its entry in the table, and cuGetProcAddress.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "device/host/entry.h"
#include "preload/driver/table.h"
#include "support/error.h"

namespace wg::preload::driver {
namespace {

struct Export {
  const char* name;  // without the suffix of a per-thread twin
  int version;
  bool per_thread;
};

/// The version that brought per-thread default streams.
constexpr int kFirstPerThread = 7000;

constexpr Export kExports[] = {
#define WG_ONE(name, version) {#name, version, false},
#define WG_BOTH(name, version, suffix) WG_ONE(name, version){#name, std::max(version, kFirstPerThread), true},
#include "preload/driver/names.inc"
#undef WG_ONE
#undef WG_BOTH
};

[[gnu::used]] std::array<void*, std::size(kExports)> slots asm("wg_driver_slots");

/// The exported functions themselves, in the same order.
extern "C" [[gnu::visibility("hidden")]] void* const kFunctions[] asm("wg_driver_functions");

// One statement, so that the assembler counts the slots in the order above.
asm(".pushsection .data.rel.ro; .balign 8; wg_driver_functions: .popsection\n"
    ".pushsection .text; .set .Lwg_slot, 0\n"
#define WG_JUMP(name)                                                     \
  ".globl " name "; .type " name ", @function; " name                     \
  ": jmp *wg_driver_slots+.Lwg_slot(%rip); .set .Lwg_slot, .Lwg_slot+8\n" \
  ".pushsection .data.rel.ro; .quad " name "; .popsection\n"
#define WG_ONE(name, version) WG_JUMP(#name)
#define WG_BOTH(name, version, suffix) WG_JUMP(#name) WG_JUMP(#name #suffix)
#include "preload/driver/names.inc"
    ".popsection");

[[gnu::noinline]] int refuse(const char* name, const char* reason = "this call is not supported") {
  return result_of(device::run_call({name, device::Api::kDriver}, [&](Call&) { throw Unsupported(reason); }));
}

/// The table is never given. NVIDIA's compilers ask for it and do their whole job without it, so they leave no gap.
int refuse_export_table() {
  Dl_info caller{};
  dladdr(__builtin_return_address(0), &caller);
  const std::string_view path = caller.dli_fname != nullptr ? caller.dli_fname : "";
  const std::string_view file = path.substr(path.rfind('/') + 1);
  for (const std::string_view compiler : {"libnvrtc", "libnvJitLink", "libnvvm"}) {
    if (file.starts_with(compiler)) return result_of(Status::kNotSupported);
  }
  return refuse("cuGetExportTable",
                "a closed library, or a CUDA runtime without symbols, asks for the driver's private interface");
}

template <size_t Index>
int refuse_one() {
  return refuse(kExports[Index].name);
}

/// The numbers of CUdriverProcAddressQueryResult.
enum Found : uint8_t { kFound, kNoSuchName, kTooNew };

/// Gives the newest form that `version` knows. A name that is not found is an answer, and no failure.
int find_address(const char* name, void** function, int version, uint64_t flags, int* status) {
  constexpr uint64_t kPerThreadFlag = 2;
  // Callers pass the version of their headers, and any CUDA 13 program may run on a CUDA 13 driver.
  if (name == nullptr || function == nullptr || version / 1000 > kVersion / 1000 || flags > kPerThreadFlag)
    return result_of(Status::kInvalidValue);
  Found found = kNoSuchName;
  *function = nullptr;
  for (size_t index = 0; index < slots.size(); ++index) {
    const Export& candidate = kExports[index];
    if (plain_name(candidate.name) != name) continue;
    const bool has_twin = index + 1 < slots.size() && kExports[index + 1].per_thread;
    if (flags == kPerThreadFlag ? has_twin : candidate.per_thread) continue;
    if (candidate.version <= version) *function = kFunctions[index];
    found = *function != nullptr ? kFound : kTooNew;
  }
  if (status != nullptr) *status = found;
  return 0;
}

int find_address_or_fail(const char* name, void** function, int version, uint64_t flags) {
  const int result = find_address(name, function, version, flags, nullptr);
  return result == 0 && *function == nullptr ? result_of(Status::kNotFound) : result;
}

[[gnu::constructor]] void fill_slots() {
  static constexpr auto kRefusals = []<size_t... Index>(std::index_sequence<Index...>) {
    return std::array<int (*)(), sizeof...(Index)>{&refuse_one<Index>...};
  }(std::make_index_sequence<std::size(kExports)>());

  static auto* const table = new Table;  // it holds the names for messages
  for (const auto add : {add_contexts, add_copies, add_devices, add_errors, add_execution, add_graphs, add_memory,
                         add_modules, add_streams, add_tensor_maps, add_textures}) {
    add(*table);
  }
  table->add_plain("cuGetExportTable", refuse_export_table);
  table->add_plain("cuGetProcAddress", find_address_or_fail);
  table->add_plain("cuGetProcAddress_v2", find_address);
  for (size_t index = 0; index < slots.size(); ++index) {
    void* entry = table->find(kExports[index].name, kExports[index].per_thread);
    slots[index] = entry != nullptr ? entry : reinterpret_cast<void*>(kRefusals[index]);
  }
}

}  // namespace
}  // namespace wg::preload::driver
