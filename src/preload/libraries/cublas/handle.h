// cuBLAS's handles, and the table of its functions.
#pragma once

#include "preload/libraries/handle.h"

namespace wg::preload::libraries::cublas {

struct Handle : LibraryHandle {
  static constexpr std::string_view kNoun = "cuBLAS handle";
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
void add_triangles(Table& table);
void add_factorisations(Table& table);

}  // namespace wg::preload::libraries::cublas
