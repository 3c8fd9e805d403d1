// What the handles of all the libraries have in common: a stream, a pointer mode, and settings that change nothing.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "check/stream/command.h"
#include "device/model/handles.h"
#include "preload/libraries/table.h"

namespace wg::preload::libraries {

/// Where a routine runs.
struct Queue {
  const void* stream = nullptr;  // looked up only when a routine uses it
  bool scalars_on_device = false;
  std::shared_ptr<const check::StreamAdvice> advice;  // until the program chooses a stream
};

/// A library's handle derives from this, and gives its `kNoun`.
struct LibraryHandle : device::Object, Queue {
  static constexpr Status kBadHandle = Status::kNotInitialized;

  std::map<std::string_view, int> modes;  // those that are only remembered
};

/// A setting that only chooses among NVIDIA's kernels.
struct Mode {
  std::string_view name;  // after `Set` or `Get`
  int initial;
  bool (*allows)(int);
};

/// Adds the functions of one library's handle. Their names are `prefix`, then `Create` or the like, then `suffix`.
class HandleCalls {
 public:
  template <class Handle>
  static HandleCalls of(Table& table, std::string prefix, std::string suffix = {}) {
    return {table,
            std::move(prefix),
            std::move(suffix),
            Handle::kNoun,
            [](Call& call) -> LibraryHandle& { return call.handles.make<Handle>(); },
            [](Call& call, const void* handle) -> LibraryHandle& { return call.handles.get<Handle>(handle); }};
  }

  /// Create and Destroy. The second waits for the device if the handle `owns_memory`.
  void add_lifetime(bool owns_memory) const;
  void add_streams() const;
  void add_pointer_modes() const;
  /// These have no suffix. `modes` must last for ever.
  void add_modes(std::span<const Mode> modes) const;

  Table& table;
  std::string prefix, suffix;
  std::string_view noun;
  LibraryHandle& (*make)(Call&);
  LibraryHandle& (*find)(Call&, const void*);
};

}  // namespace wg::preload::libraries
