// cuBLAS's handles, and the table of its functions.
#pragma once

#include <map>
#include <string_view>

#include "device/model/handles.h"
#include "preload/libraries/cublas/status.h"
#include "preload/libraries/table.h"

namespace wg::preload::libraries::cublas {

struct Handle : device::Object {
  static constexpr std::string_view kNoun = "cuBLAS handle";
  static constexpr Status kBadHandle = kNotInitialized;

  const void* stream = nullptr;
  bool was_given_stream = false;
  bool scalars_on_device = false;         // CUBLAS_POINTER_MODE_DEVICE
  std::map<std::string_view, int> modes;  // those that are only remembered
};

inline Handle& take_handle(Call& call, Arguments& arguments) {
  return call.handles.get<Handle>(arguments.take<const void*>());
}

Table& table();

// Each is defined in the file of its name.
void add_transfers(Table& table);
void add_vectors(Table& table);
void add_rotations(Table& table);
void add_matrices(Table& table);
void add_gemm(Table& table);

}  // namespace wg::preload::libraries::cublas
