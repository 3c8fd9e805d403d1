// The elements that the libraries take. Whatever the type, they are computed on as doubles, and rounded once.
#pragma once

#include <complex>
#include <cstdint>

#include "support/number_formats.h"

namespace wg::preload::libraries {

using Number = std::complex<double>;

/// 0 for a type that no stand-in computes with. Such a type counts as real, and cannot be loaded or stored.
int64_t bytes_of(DataType type);
bool is_complex(DataType type);
/// The type of a complex type's parts; a real type itself.
DataType real_of(DataType type);

/// A real type gives, and takes, only the real part.
Number load(DataType type, const void* element);
void store(DataType type, void* element, Number value);
/// The nearest value that the type holds.
Number rounded(DataType type, Number value);

}  // namespace wg::preload::libraries
