#include <utility>

#include "device/model/error_log.h"
#include "device/model/host_thread.h"
#include "device/queue/runtime_table.h"
#include "preload/cudart/table.h"

namespace wg::preload::cudart {
namespace {

constexpr const char* kUnknown = "unrecognized error code";

constexpr std::pair<int, const char*> kErrorNames[] = {
#include "runtime_error_names.inc"
};

// Programs print these and match on them, so they are the runtime's own words, for every status that we return.
constexpr std::pair<int, const char*> kTexts[] = {
    {cudaSuccess, "no error"},
    {cudaErrorInvalidValue, "invalid argument"},
    {cudaErrorMemoryAllocation, "out of memory"},
    {cudaErrorInitializationError, "initialization error"},
    {cudaErrorCudartUnloading, "driver shutting down"},
    {cudaErrorInvalidConfiguration, "invalid configuration argument"},
    {cudaErrorInvalidPitchValue, "invalid pitch argument"},
    {cudaErrorInvalidSymbol, "invalid device symbol"},
    {cudaErrorInvalidChannelDescriptor, "invalid channel descriptor"},
    {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
    {cudaErrorInvalidFilterSetting, "linear filtering not supported for non-float type"},
    {cudaErrorInvalidNormSetting, "read as normalized float not supported for data type"},
    {cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"},
    {cudaErrorDevicesUnavailable, "CUDA-capable device(s) is/are busy or unavailable"},
    {cudaErrorInvalidDeviceFunction, "invalid device function"},
    {cudaErrorNoDevice, "no CUDA-capable device is detected"},
    {cudaErrorInvalidDevice, "invalid device ordinal"},
    {cudaErrorInvalidKernelImage, "device kernel image is invalid"},
    {cudaErrorDeviceUninitialized, "invalid device context"},
    {cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"},
    {cudaErrorUnsupportedLimit, "limit is not supported on this architecture"},
    {cudaErrorPeerAccessUnsupported, "peer access is not supported between these two devices"},
    {cudaErrorInvalidPtx, "a PTX JIT compilation failed"},
    {cudaErrorFileNotFound, "file not found"},
    {cudaErrorInvalidResourceHandle, "invalid resource handle"},
    {cudaErrorIllegalState, "the operation cannot be performed in the present state"},
    {cudaErrorLossyQuery, "attempted introspection would be semantically lossy"},
    {cudaErrorSymbolNotFound, "named symbol not found"},
    {cudaErrorNotReady, "device not ready"},
    {cudaErrorIllegalAddress, "an illegal memory access was encountered"},
    {cudaErrorLaunchOutOfResources, "too many resources requested for launch"},
    {cudaErrorLaunchTimeout, "the launch timed out and was terminated"},
    {cudaErrorPeerAccessAlreadyEnabled, "peer access is already enabled"},
    {cudaErrorPeerAccessNotEnabled, "peer access has not been enabled"},
    {cudaErrorContextIsDestroyed, "context is destroyed"},
    {cudaErrorAssert, "device-side assert triggered"},
    {cudaErrorHostMemoryAlreadyRegistered, "part or all of the requested memory range is already mapped"},
    {cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"},
    {cudaErrorHardwareStackError, "hardware stack error"},
    {cudaErrorIllegalInstruction, "an illegal instruction was encountered"},
    {cudaErrorMisalignedAddress, "misaligned address"},
    {cudaErrorLaunchFailure, "unspecified launch failure"},
    {cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"},
    {cudaErrorNotPermitted, "operation not permitted"},
    {cudaErrorNotSupported, "operation not supported"},
    {cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"},
    {cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"},
    {cudaErrorStreamCaptureMerge, "operation would result in a merge of separate capture sequences"},
    {cudaErrorStreamCaptureUnmatched, "capture was not ended in the same stream as it began"},
    {cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"},
    {cudaErrorStreamCaptureIsolation, "dependency created on uncaptured work in another stream"},
    {cudaErrorStreamCaptureImplicit, "operation would make the legacy stream depend on a capturing blocking stream"},
    {cudaErrorCapturedEvent, "operation not permitted on an event last recorded in a capturing stream"},
    {cudaErrorStreamCaptureWrongThread, "attempt to terminate a thread-local capture sequence from another thread"},
    {cudaErrorGraphExecUpdateFailure,
     "the graph update was not performed because it included changes which violated constraints specific to "
     "instantiated graph update"},
    {cudaErrorInvalidClusterSize, "a kernel launch error has occurred due to cluster misconfiguration"},
    {cudaErrorUnknown, "unknown error"},
};

template <size_t Count>
const char* look_up(const std::pair<int, const char*> (&table)[Count], int code, const char* otherwise) {
  for (const auto& [number, text] : table) {
    if (number == code) return text;
  }
  return otherwise;
}

int peek_at_last_error() { return error_code(device::HostThread::current().last_error()); }
int take_last_error() {
  return error_code(std::exchange(device::HostThread::current().last_error(), Status::kSuccess));
}

}  // namespace

const char* error_name(int code) { return look_up(kErrorNames, code, kUnknown); }
const char* error_text(int code) { return look_up(kTexts, code, error_name(code)); }

void add_errors(Table& table) {
  device::name_of_error = error_name;
  device::text_of_error = error_text;
  table.add("cudaLogsRegisterCallback", [](Call&, device::error_log::Callback callback, void* data, uint64_t* handle) {
    require(callback != nullptr, "the callback is null");
    const uint64_t made = device::error_log::subscribe(callback, data);
    if (handle != nullptr) *handle = made;
  });
  table.add("cudaLogsUnregisterCallback", [](Call&, uint64_t handle) {
    require(device::error_log::unsubscribe(handle), "the handle is not that of a registered callback");
  });
  table.add("cudaGetErrorName", error_name);
  table.add("cudaGetErrorString", error_text);
  table.add("cudaGetLastError", take_last_error);
  table.add("cudaPeekAtLastError", peek_at_last_error);
}

}  // namespace wg::preload::cudart
