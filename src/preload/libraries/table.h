// The functions of a library that warpgrind stands in for, as a table of lambdas:
//
//   table.add("cufftDestroy", [](Call& call, int plan) { ... });
//
// cuBLAS has up to ten forms of one routine, so a lambda may capture what sets its form apart. For that, every function
// enters through one gate, which is told the entry and hands it the arguments. A name that nothing adds fails by name.
// A lambda whose last parameter is `Arguments&` takes the rest of them itself.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "device/model/call.h"
#include "device/model/status.h"
#include "preload/libraries/statuses.h"

namespace wg::preload::libraries {

using device::Call;
using device::deref;
using device::Error;
using device::require;
using device::Status;

/// A parameter that is an int, but an int64_t in the function's _64 form.
struct Size {
  int64_t value = 0;

  operator int64_t() const { return value; }
};

/// The arguments of a call, in order. All are integers or pointers.
class Arguments {
 public:
  /// `words` are the six registers, the return address, and then what the caller passed on the stack.
  Arguments(const uint64_t* words, bool wide) : words_(words), wide_(wide) {}

  /// Whether this is the function's _64 form.
  bool wide() const { return wide_; }

  template <class T>
  T take() {
    constexpr size_t kReturnAddress = 6;
    if (next_ == kReturnAddress) ++next_;
    const uint64_t word = words_[next_++];
    if constexpr (std::is_same_v<T, Size>) {
      return {wide_ ? static_cast<int64_t>(word) : static_cast<int32_t>(word)};
    } else if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(word);
    } else {
      return static_cast<T>(word);
    }
  }

  void skip(int count) {
    for (; count > 0; --count) take<uint64_t>();
  }

 private:
  const uint64_t* words_;
  size_t next_ = 0;
  bool wide_;
};

class Table;

/// To call it, jump to `gate` with the entry's address in %rax.
struct Entry {
  void (*gate)() = nullptr;
  const Table* table = nullptr;
  std::string name;  // as a program spells it: without _v2
  bool wide = false;
  std::function<void(Call&, Arguments&)> checked;
  std::function<uint64_t(Arguments&)> plain;
  const char* refusal = "this call is not supported on the CPU; it runs with `--on gpu`";  // if neither is set
};

class Table {
 public:
  /// These give a status of the model, or one of the library's own, as the library returns and spells it.
  Table(int (*status_code)(Status), const char* (*status_name)(Status))
      : status_code(status_code), status_name(status_name) {}

  template <class Body>
  void add(const std::string& name, const Body& body) {
    insert(name).checked = adapt(body, &Body::operator());
  }

  /// Adds the _64 form too.
  template <class Body>
  void add_both(const std::string& name, const Body& body) {
    add(name, body);
    widen(name);
  }

  /// For a function that returns no status.
  void add_plain(const std::string& name, std::function<uint64_t(Arguments&)> body) {
    insert(name).plain = std::move(body);
  }

  /// Leaves these to NVIDIA's library, whose answers need no GPU. That suits only a row with no VERSIONS.
  void keep(std::initializer_list<std::string_view> names);
  /// Returns whether the function is one of those, and if so remembers where it is.
  bool keeps(std::string_view name, uintptr_t address);
  /// A function that was kept, from the copy that was loaded last. Throws Unsupported if that copy lacks it.
  template <class Function>
  Function* kept(std::string_view name) const {
    return reinterpret_cast<Function*>(address_of_kept(name));
  }

  /// An entry that lasts for ever, whatever the name.
  const Entry& entry(std::string_view name);

  int (*const status_code)(Status);
  const char* (*const status_name)(Status);
  /// Why a function is refused if only its _v2 form was added.
  const char* superseded = nullptr;
  /// If set, it answers the functions that were not added, and they do not start CUDA.
  uint64_t (*otherwise)(const std::string& name) = nullptr;
  std::atomic<int> major = 0;  // in the soname of the copy that was loaded last; 0 if it is linked statically

 private:
  template <class Body, class... Parameters>
  static auto adapt(const Body& body, void (Body::* /*signature*/)(Call&, Parameters...) const) {
    return [body](Call& call, Arguments& arguments) {
      // Braces evaluate from left to right.
      std::apply(body, std::tuple<Call&, Parameters...>{call, parameter<Parameters>(arguments)...});
    };
  }

  template <class T>
  static T parameter(Arguments& arguments) {
    if constexpr (std::is_same_v<T, Arguments&>) {
      return arguments;
    } else {
      return arguments.take<T>();
    }
  }

  Entry& insert(std::string_view name);
  void widen(const std::string& name);
  uintptr_t address_of_kept(std::string_view name) const;

  std::map<std::string, Entry, std::less<>> entries_;
  std::map<std::string, uintptr_t, std::less<>> kept_;
};

using Version = std::array<int, 3>;

/// For cublasGetProperty and its like. `which` is a libraryPropertyType.
int version_part(int which, const Version& version);

/// What freeing a library's own device memory does.
void wait_for_device(Call& call);

}  // namespace wg::preload::libraries
