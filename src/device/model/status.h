// How a call fails.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "device/model/cuda_enums.h"

namespace wg::device {

/// The numbers of cudaError_t. CUresult has the same ones, but for those marked, which the driver API must translate.
enum class Status : int {
  kSuccess = cudaSuccess,
  kInvalidValue = cudaErrorInvalidValue,
  kOutOfMemory = cudaErrorMemoryAllocation,
  kNotInitialized = cudaErrorInitializationError,
  kUnloading = cudaErrorCudartUnloading,
  kInvalidConfiguration = cudaErrorInvalidConfiguration,           // runtime only
  kInvalidPitch = cudaErrorInvalidPitchValue,                      // runtime only
  kInvalidSymbol = cudaErrorInvalidSymbol,                         // runtime only
  kInvalidChannel = cudaErrorInvalidChannelDescriptor,             // runtime only
  kInvalidDirection = cudaErrorInvalidMemcpyDirection,             // runtime only
  kPendingLaunchesExceeded = cudaErrorLaunchPendingCountExceeded,  // device runtime only
  kInvalidDeviceFunction = cudaErrorInvalidDeviceFunction,         // runtime only
  kNoDevice = cudaErrorNoDevice,
  kInvalidDevice = cudaErrorInvalidDevice,
  kInvalidImage = cudaErrorInvalidKernelImage,
  kInvalidContext = cudaErrorDeviceUninitialized,
  kMapFailed = cudaErrorMapBufferObjectFailed,
  kNoKernelImage = cudaErrorNoKernelImageForDevice,
  kUnsupportedLimit = cudaErrorUnsupportedLimit,
  kPeerAccessUnsupported = cudaErrorPeerAccessUnsupported,
  kInvalidPtx = cudaErrorInvalidPtx,
  kFileNotFound = cudaErrorFileNotFound,
  kInvalidHandle = cudaErrorInvalidResourceHandle,
  kIllegalState = cudaErrorIllegalState,
  kLossyQuery = cudaErrorLossyQuery,
  kNotFound = cudaErrorSymbolNotFound,
  kNotReady = cudaErrorNotReady,
  kIllegalAddress = cudaErrorIllegalAddress,
  kLaunchOutOfResources = cudaErrorLaunchOutOfResources,
  kLaunchTimeout = cudaErrorLaunchTimeout,
  kPeerAccessAlreadyEnabled = cudaErrorPeerAccessAlreadyEnabled,
  kPeerAccessNotEnabled = cudaErrorPeerAccessNotEnabled,
  kContextIsDestroyed = cudaErrorContextIsDestroyed,
  kAssert = cudaErrorAssert,
  kAlreadyRegistered = cudaErrorHostMemoryAlreadyRegistered,
  kNotRegistered = cudaErrorHostMemoryNotRegistered,
  kHardwareStackError = cudaErrorHardwareStackError,
  kIllegalInstruction = cudaErrorIllegalInstruction,
  kMisalignedAddress = cudaErrorMisalignedAddress,
  kLaunchFailure = cudaErrorLaunchFailure,
  kCooperativeLaunchTooLarge = cudaErrorCooperativeLaunchTooLarge,
  kNotPermitted = cudaErrorNotPermitted,
  kNotSupported = cudaErrorNotSupported,
  kCaptureUnsupported = cudaErrorStreamCaptureUnsupported,
  kCaptureInvalidated = cudaErrorStreamCaptureInvalidated,
  kCaptureMerge = cudaErrorStreamCaptureMerge,
  kCaptureUnmatched = cudaErrorStreamCaptureUnmatched,
  kCaptureUnjoined = cudaErrorStreamCaptureUnjoined,
  kCaptureIsolation = cudaErrorStreamCaptureIsolation,
  kCaptureImplicit = cudaErrorStreamCaptureImplicit,
  kCapturedEvent = cudaErrorCapturedEvent,
  kCaptureWrongThread = cudaErrorStreamCaptureWrongThread,
  kGraphUpdateFailure = cudaErrorGraphExecUpdateFailure,
  kInvalidClusterSize = cudaErrorInvalidClusterSize,
  kUnknown = cudaErrorUnknown,
};

/// The program's call is refused, as the real one would be. It becomes an `api-error` finding, which reads
/// "`CALL` failed with STATUS: REASON". What warpgrind lacks is not this, but wg::Unsupported.
class Error : public std::runtime_error {
 public:
  Error(Status status, const std::string& reason, std::string help = {})
      : std::runtime_error(reason), status(status), help(std::move(help)) {}

  /// A failure that is no finding: an answer that programs ask for, or one whose cause has been reported already.
  static Error quiet(Status status) {
    Error error(status, {});
    error.reportable = false;
    return error;
  }

  Status status;
  std::string help;
  std::string subject;  // what failed, if the call's name does not say it: "the launch of `scale`"
  bool reportable = true;
};

inline void require(bool holds, std::string_view reason, Status status = Status::kInvalidValue) {
  if (!holds) throw Error(status, std::string(reason));
}

/// What a pointer argument points to. Throws if it is null.
template <class T>
T& deref(T* argument) {
  require(argument != nullptr, "a pointer argument is null");
  return *argument;
}

}  // namespace wg::device
