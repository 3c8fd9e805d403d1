// cublasStatus_t, which cuBLASLt returns too.
#pragma once

#include "preload/libraries/table.h"

namespace wg::preload::libraries::cublas {

inline constexpr StatusText kStatuses[] = {
    {0, "CUBLAS_STATUS_SUCCESS", Status::kSuccess, "success"},
    {1, "CUBLAS_STATUS_NOT_INITIALIZED", Status::kNotInitialized, "the handle or the device is not initialised"},
    {3, "CUBLAS_STATUS_ALLOC_FAILED", Status::kOutOfMemory, "an allocation failed"},
    {7, "CUBLAS_STATUS_INVALID_VALUE", Status::kInvalidValue, "an argument is invalid"},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH", {}, "the device lacks a feature"},
    {11, "CUBLAS_STATUS_MAPPING_ERROR", {}, "device memory could not be accessed"},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED", Status::kLaunchFailure, "the routine could not be run"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", Status::kUnknown, "an internal error"},
    {15, "CUBLAS_STATUS_NOT_SUPPORTED", Status::kNotSupported, "the operation is not supported"},
    {16, "CUBLAS_STATUS_LICENSE_ERROR", {}, "a licence is missing"},
};

}  // namespace wg::preload::libraries::cublas
