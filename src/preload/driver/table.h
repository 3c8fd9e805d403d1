// The driver API as a table of entry points, by their exported names. A call whose arguments are laid out like those of
// a runtime call shares that one's adapter; the others have their own:
//
//   table.share({"cuStreamDestroy", "cuStreamDestroy_v2"}, "cudaStreamDestroy");
//   table.add({"cuCtxGetFlags"}, [](Call& call, unsigned* flags) { deref(flags) = call.context().flags; });
//
// The _ptsz and _ptds forms come with it. A name in names.inc that nothing adds fails by name.
#pragma once

#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "preload/cudart/table.h"

namespace wg::preload::driver {

using device::Call;
using device::deref;
using device::Handle;
using device::require;
using device::Status;

inline constexpr int kVersion = 13000;

/// Names that one function serves.
using Names = std::initializer_list<const char*>;

class Table {
 public:
  template <class Body>
  void add(Names names, Body body) {
    own_.add(*names.begin(), body);
    insert(names, own_.entry(*names.begin(), 13));
  }

  /// `major` chooses between the forms that the runtimes of CUDA 12 and 13 give one name.
  void share(Names names, std::string_view runtime_name, int major = 13);

  /// Shares each with the runtime call that has "cuda" in place of "cu".
  void share_alike(Names names, int major = 13);

  /// For a function that needs neither the device model nor cuInit.
  template <class Function>
  void add_plain(const char* name, Function* function) {
    entries_[name].driver = {reinterpret_cast<void*>(function), nullptr};
  }

  /// Null if nothing has added it.
  void* find(std::string_view name, bool per_thread) const;

 private:
  void insert(Names names, const cudart::Table::Entry* entry);

  cudart::Table own_;
  std::unordered_map<std::string_view, cudart::Table::Entry> entries_;
  std::deque<std::string> plain_names_;
};

/// A name without its _v2 or the like.
std::string_view plain_name(std::string_view name);
/// A status as a CUresult.
int result_of(Status status);
/// Null if it is no CUresult.
const char* result_name(int result);
/// Until then, calls fail with kNotInitialized.
void note_initialised();

void add_contexts(Table& table);
void add_copies(Table& table);
void add_devices(Table& table);
void add_errors(Table& table);
void add_execution(Table& table);
void add_graphs(Table& table);
void add_memory(Table& table);
void add_modules(Table& table);
void add_streams(Table& table);
void add_tensor_maps(Table& table);
void add_textures(Table& table);

}  // namespace wg::preload::driver
