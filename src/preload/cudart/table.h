// The runtime API as a table of entry points. Each family of calls adds its own, as lambdas that only adapt:
//
//   table.add("cudaFree", [](Call& call, void* pointer) { device::free_device(call, address_of(pointer)); });
//
// The _ptsz and _ptds forms come with it. A name in names.inc that nothing adds fails by name.
#pragma once

#include <array>
#include <string_view>
#include <unordered_map>

#include "device/model/call.h"
#include "device/model/status.h"

namespace wg::preload::cudart {

using device::Call;
using device::deref;
using device::require;
using device::Status;

/// Runs a call of the runtime API, and keeps its failure as the thread's last error. Returns a cudaError_t.
int run(const char* name, bool per_thread, FunctionRef<void(Call&)> body);

/// The same for the driver API, which shares many adapters. Returns a CUresult.
int run_for_driver(const char* name, bool per_thread, FunctionRef<void(Call&)> body);

/// Of the newest runtime in the process.
int runtime_major();
/// A status as the runtime that the program uses would return it.
int error_code(Status status);
const char* error_name(int code);
/// Its name, if there are no words for it.
const char* error_text(int code);

/// The function that stands for `name` in the runtime of CUDA `major`. Null if no runtime has that name.
void* find_entry(std::string_view name, int major);

class Table {
 public:
  struct Entry {
    void *legacy = nullptr, *per_thread = nullptr;
    std::array<void*, 2> driver{};  // the same two, as calls of the driver API
    const char** driver_name = nullptr;
  };

  /// For CUDA 12 and 13.
  template <class Body>
  void add(const char* name, Body body) {
    add(name, name, body);
  }

  /// For a call that has a different name in each, or null in the one that lacks it.
  template <class Body>
  void add(const char* name12, const char* name13, Body /*body*/) {
    using Adapter = Thunk<Body, decltype(&Body::operator())>;
    Adapter::name = name13 != nullptr ? name13 : name12;
    const Entry entry{reinterpret_cast<void*>(&Adapter::template call<false>),
                      reinterpret_cast<void*>(&Adapter::template call<true>),
                      {reinterpret_cast<void*>(&Adapter::template call<false, run_for_driver>),
                       reinterpret_cast<void*>(&Adapter::template call<true, run_for_driver>)},
                      &Adapter::driver_name};
    insert(name12, name13, entry);
  }

  /// For a function that returns no status, or must not take the device lock.
  template <class Function>
  void add_plain(const char* name, Function* function, Function* per_thread = nullptr) {
    insert(name, name, {reinterpret_cast<void*>(function), reinterpret_cast<void*>(per_thread)});
  }

  void* find(std::string_view name, int major) const;
  /// Null if nothing has added it.
  const Entry* entry(std::string_view name, int major) const;

 private:
  template <class Body, class Operator>
  struct Thunk;

  template <class Body, class... Arguments>
  struct Thunk<Body, void (Body::*)(Call&, Arguments...) const> {
    static inline const char *name = nullptr, *driver_name = nullptr;

    [[gnu::noinline]] static int enter(decltype(&run) api, bool per_thread, Arguments... arguments) {
      return api(api == run ? name : driver_name, per_thread, [&](Call& call) { Body{}(call, arguments...); });
    }
    template <bool PerThread, auto Api = run>
    static int call(Arguments... arguments) {
      return enter(Api, PerThread, arguments...);
    }
  };

  void insert(const char* name12, const char* name13, Entry entry);

  std::unordered_map<std::string_view, Entry> entries12_, entries13_;
};

const Table& runtime_table();

void add_copies(Table& table);
void add_devices(Table& table);
void add_errors(Table& table);
void add_execution(Table& table);
void add_graphs(Table& table);
void add_graph_nodes(Table& table);
void add_memory(Table& table);
void add_properties(Table& table);
void add_registration(Table& table);
void add_streams(Table& table);
void add_textures(Table& table);

}  // namespace wg::preload::cudart
