#pragma once

#include "preload/libraries/table.h"

namespace wg::preload::libraries::cublas {

/// cublasStatus_t.
enum StatusCode : int {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_ARCH_MISMATCH = 8,
  CUBLAS_STATUS_MAPPING_ERROR = 11,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
  CUBLAS_STATUS_INTERNAL_ERROR = 14,
  CUBLAS_STATUS_NOT_SUPPORTED = 15,
  CUBLAS_STATUS_LICENSE_ERROR = 16,
};

constexpr Status kNotInitialized = own_status(CUBLAS_STATUS_NOT_INITIALIZED),
                 kNotSupported = own_status(CUBLAS_STATUS_NOT_SUPPORTED);

struct StatusText {
  int code;
  const char* name;
  const char* meaning;
};

const StatusText& text_of(int code);
int status_code(Status status);
const char* status_name(Status status);

}  // namespace wg::preload::libraries::cublas
