#include "preload/libraries/cublas/status.h"

#include <algorithm>

namespace wg::preload::libraries::cublas {
namespace {

constexpr StatusText kStatuses[] = {
    {CUBLAS_STATUS_SUCCESS, "CUBLAS_STATUS_SUCCESS", "success"},
    {CUBLAS_STATUS_NOT_INITIALIZED, "CUBLAS_STATUS_NOT_INITIALIZED", "the handle or the device is not initialised"},
    {CUBLAS_STATUS_ALLOC_FAILED, "CUBLAS_STATUS_ALLOC_FAILED", "an allocation failed"},
    {CUBLAS_STATUS_INVALID_VALUE, "CUBLAS_STATUS_INVALID_VALUE", "an argument is invalid"},
    {CUBLAS_STATUS_ARCH_MISMATCH, "CUBLAS_STATUS_ARCH_MISMATCH", "the device lacks a feature"},
    {CUBLAS_STATUS_MAPPING_ERROR, "CUBLAS_STATUS_MAPPING_ERROR", "device memory could not be accessed"},
    {CUBLAS_STATUS_EXECUTION_FAILED, "CUBLAS_STATUS_EXECUTION_FAILED", "the routine could not be run"},
    {CUBLAS_STATUS_INTERNAL_ERROR, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal error"},
    {CUBLAS_STATUS_NOT_SUPPORTED, "CUBLAS_STATUS_NOT_SUPPORTED", "the operation is not supported"},
    {CUBLAS_STATUS_LICENSE_ERROR, "CUBLAS_STATUS_LICENSE_ERROR", "a licence is missing"},
};

}  // namespace

const StatusText& text_of(int code) {
  static constexpr StatusText kUnknown{-1, "<unknown>", "<unknown>"};
  const auto* found = std::ranges::find(kStatuses, code, &StatusText::code);
  return found != std::end(kStatuses) ? *found : kUnknown;
}

int status_code(Status status) {
  if (const std::optional<int> code = own_code(status)) return *code;
  switch (status) {
    case Status::kSuccess:
      return CUBLAS_STATUS_SUCCESS;
    case Status::kNotInitialized:
    case Status::kNoDevice:
      return CUBLAS_STATUS_NOT_INITIALIZED;
    case Status::kOutOfMemory:
      return CUBLAS_STATUS_ALLOC_FAILED;
    case Status::kInvalidValue:
    case Status::kInvalidPitch:
      return CUBLAS_STATUS_INVALID_VALUE;
    case Status::kUnknown:
    case Status::kCaptureUnsupported:
      return CUBLAS_STATUS_INTERNAL_ERROR;
    case Status::kNotSupported:
      return CUBLAS_STATUS_NOT_SUPPORTED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

const char* status_name(Status status) { return text_of(status_code(status)).name; }

}  // namespace wg::preload::libraries::cublas
