// The program's own MPI, which does all the communicating.
//
// Open MPI's handles are pointers and MPICH's are integers, but each argument of either fits one word. So a call is an
// array of words, and no header of an MPI is needed.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

#include "device/model/call.h"
#include "support/function_ref.h"

namespace wg::preload::mpi {

using Word = uint64_t;
/// As many as MPI_Rget_accumulate has. Those beyond a function's own hold garbage.
using Words = std::array<Word, 13>;

constexpr int kSuccess = 0, kBadBuffer = 1;  // MPI_SUCCESS and MPI_ERR_BUFFER

/// What differs between the two families, and the functions that we call ourselves.
struct Library {
  bool is_open_mpi = false;
  int (*comm_rank)(Word, int*) = nullptr;
  int (*comm_size)(Word, int*) = nullptr;
  int (*comm_test_inter)(Word, int*) = nullptr;
  int (*comm_call_errhandler)(Word, int) = nullptr;
  int (*type_size)(Word, int64_t*) = nullptr;
  int (*type_get_extent)(Word, int64_t*, int64_t*) = nullptr;
  int (*type_get_true_extent)(Word, int64_t*, int64_t*) = nullptr;
  int (*unpack)(const void*, int, int*, Word, int, Word, Word) = nullptr;

  int proc_null() const { return is_open_mpi ? -2 : -1; }
  Word in_place() const { return is_open_mpi ? 1 : ~Word{0}; }
  size_t handle_bytes() const { return is_open_mpi ? sizeof(void*) : sizeof(int); }
};

inline constinit Library library;

/// A function of the library that we stand in front of.
struct Function {
  std::string name;
  /// What runs in its place, once the process has used CUDA.
  std::function<int(const Function&, Words&)> ours;
  int (*theirs)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word) = nullptr;

  int pass(const Words& words) const { return std::apply(theirs, words); }
  /// Runs `body` in the device model, as a call of this name. Returns whether it succeeded. It must not call MPI,
  /// which may call CUDA.
  bool in_model(FunctionRef<void(device::Call&)> body) const;
};

inline int int_of(Word word) { return static_cast<int>(word); }

}  // namespace wg::preload::mpi
