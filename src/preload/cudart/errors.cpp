#include <utility>

#include "device/model/error_log.h"
#include "device/model/host_thread.h"
#include "preload/cudart/table.h"

namespace wg::preload::cudart {
namespace {

constexpr const char* kUnknown = "unrecognized error code";

constexpr std::pair<int, const char*> kErrorNames[] = {
#include "runtime_error_names.inc"
};

// Programs print these and match on them, so they are the runtime's own words, for every status that we return.
constexpr std::pair<int, const char*> kTexts[] = {
    {0, "no error"},
    {1, "invalid argument"},
    {2, "out of memory"},
    {3, "initialization error"},
    {4, "driver shutting down"},
    {9, "invalid configuration argument"},
    {12, "invalid pitch argument"},
    {13, "invalid device symbol"},
    {20, "invalid channel descriptor"},
    {21, "invalid copy direction for memcpy"},
    {26, "linear filtering not supported for non-float type"},
    {27, "read as normalized float not supported for data type"},
    {35, "CUDA driver version is insufficient for CUDA runtime version"},
    {46, "CUDA-capable device(s) is/are busy or unavailable"},
    {98, "invalid device function"},
    {100, "no CUDA-capable device is detected"},
    {101, "invalid device ordinal"},
    {200, "device kernel image is invalid"},
    {201, "invalid device context"},
    {209, "no kernel image is available for execution on the device"},
    {215, "limit is not supported on this architecture"},
    {217, "peer access is not supported between these two devices"},
    {218, "a PTX JIT compilation failed"},
    {301, "file not found"},
    {400, "invalid resource handle"},
    {401, "the operation cannot be performed in the present state"},
    {402, "attempted introspection would be semantically lossy"},
    {500, "named symbol not found"},
    {600, "device not ready"},
    {700, "an illegal memory access was encountered"},
    {701, "too many resources requested for launch"},
    {702, "the launch timed out and was terminated"},
    {704, "peer access is already enabled"},
    {705, "peer access has not been enabled"},
    {709, "context is destroyed"},
    {710, "device-side assert triggered"},
    {712, "part or all of the requested memory range is already mapped"},
    {713, "pointer does not correspond to a registered memory region"},
    {714, "hardware stack error"},
    {715, "an illegal instruction was encountered"},
    {716, "misaligned address"},
    {719, "unspecified launch failure"},
    {720, "too many blocks in cooperative launch"},
    {800, "operation not permitted"},
    {801, "operation not supported"},
    {900, "operation not permitted when stream is capturing"},
    {901, "operation failed due to a previous error during capture"},
    {902, "operation would result in a merge of separate capture sequences"},
    {903, "capture was not ended in the same stream as it began"},
    {904, "capturing stream has unjoined work"},
    {905, "dependency created on uncaptured work in another stream"},
    {906, "operation would make the legacy stream depend on a capturing blocking stream"},
    {907, "operation not permitted on an event last recorded in a capturing stream"},
    {908, "attempt to terminate a thread-local capture sequence from another thread"},
    {910,
     "the graph update was not performed because it included changes which violated constraints specific to "
     "instantiated graph update"},
    {912, "a kernel launch error has occurred due to cluster misconfiguration"},
    {999, "unknown error"},
};

template <size_t Count>
const char* look_up(const std::pair<int, const char*> (&table)[Count], int code, const char* otherwise) {
  for (const auto& [number, text] : table) {
    if (number == code) return text;
  }
  return otherwise;
}

int peek_at_last_error() { return error_code(device::HostThread::current().last_error); }
int take_last_error() { return error_code(std::exchange(device::HostThread::current().last_error, Status::kSuccess)); }

}  // namespace

const char* error_name(int code) { return look_up(kErrorNames, code, kUnknown); }
const char* error_text(int code) { return look_up(kTexts, code, error_name(code)); }

void add_errors(Table& table) {
  table.add("cudaLogsRegisterCallback", [](Call&, device::error_log::Callback callback, void* data, uint64_t* handle) {
    require(callback != nullptr, "the callback is null");
    const uint64_t made = device::error_log::subscribe(callback, data);
    if (handle != nullptr) *handle = made;
  });
  table.add("cudaLogsUnregisterCallback", [](Call&, uint64_t handle) {
    require(device::error_log::unsubscribe(handle), "the handle is not that of a registered callback");
  });
  table.add_plain("cudaGetErrorName", error_name);
  table.add_plain("cudaGetErrorString", error_text);
  table.add_plain("cudaGetLastError", take_last_error);
  table.add_plain("cudaPeekAtLastError", peek_at_last_error);
}

}  // namespace wg::preload::cudart
