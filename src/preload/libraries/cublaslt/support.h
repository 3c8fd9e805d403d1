// Which products NVIDIA's library has a kernel for. The rules are the manual's, and the statuses those of an H100.
#pragma once

#include <span>

#include "device/model/status.h"
#include "preload/libraries/cublaslt/epilogue.h"

namespace wg::preload::libraries::cublaslt {

/// The descriptors make sense, but no kernel fits them.
class NoKernel : public device::Error {
 public:
  using Error::Error;
};

/// The only type that a bias may have. `arrays` are by Slot, and need to hold only the matrices.
DataType bias_type(std::span<const Array> arrays);

/// Throws NoKernel.
void check_support(const Recipe& recipe, DataType scale, std::span<const Array> arrays);

}  // namespace wg::preload::libraries::cublaslt
