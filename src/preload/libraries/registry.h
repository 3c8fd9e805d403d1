// The libraries that warpgrind stands in for. The rows are those of stand_ins.cmake.
#pragma once

#include <span>
#include <string_view>

#include "preload/libraries/table.h"

namespace wg::preload::libraries {

struct StandIn {
  std::string_view title;    // "cuBLAS"
  std::string_view library;  // its soname, up to the first dot
  std::string_view prefix;   // of its functions, after any two underscores
  bool may_be_static;        // programs can link it in
  bool is_fallback;          // NVIDIA's copy is left alone
  Table& (*table)();
  std::string_view functions;  // each between two spaces

  /// Whether the name is one that a release of the library might export.
  bool may_export(std::string_view function) const;
  bool is_known_to_export(std::string_view function) const;
};

std::span<const StandIn> stand_ins();

}  // namespace wg::preload::libraries
