// The code behind the rows that are MODELLED in one mode. Each family of calls adds its own, and only adapts:
//
//   table.add("cudaFree", [](Call& call, Address at) { device::free_device(call, at); });
//   table.add({"cuCtxDestroy", "cuCtxDestroy_v2"}, [](HookedCall& hooked, CUcontext context) { ... });
//   table.add("cudaGetErrorName", error_name);
//
// If its first parameter is the mode's context (a Call on the CPU, a HookedCall on a GPU), the code runs under the
// device lock, and the call returns a status. Otherwise it is a plain function, and the call returns what that does.
// The other parameters are the call's own, and the last ones may be left out if
// tests/e2e/driver/test_call_table.py gives the reason. The _ptsz and _ptds forms come with each
// name.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string>
#include <type_traits>
#include <vector>

#include "device/model/process_life.h"
#include "preload/calls/gate.h"
#include "preload/calls/rows.h"

namespace wg::preload::calls {

struct Name {
  Name(const char* text) : text(text) {}  // NOLINT(google-explicit-constructor)

  const char* text;
  int major = 0;  // of the one runtime in which the name has this form; 0 if it has it in both
};
using Names = std::initializer_list<Name>;

/// For a name to which the runtimes of CUDA 12 and 13 give different parameters.
Name in_12(Name name);
Name in_13(Name name);

struct Implementation {
  /// `context` is null for a plain one.
  uint64_t call(const Invocation& invocation, void* context) const { return invoke(body, invocation, context); }

  void (*body)() = nullptr;
  uint64_t (*invoke)(void (*body)(), const Invocation& invocation, void* context) = nullptr;
  bool plain = false;
  uint8_t parameters = 0;  // how many of the call's own it takes
};

class Implementations {
 public:
  /// Null if there is none.
  const Implementation* find(const Invocation& invocation) const;
  /// For findings and the timeline.
  const char* shown_name(const Row& row) const { return of(row).shown_name.c_str(); }
  /// A line for each call that has code: its name, and how many parameters that takes in CUDA 12 and in 13.
  std::string parameter_counts() const;
  /// A line for each way in which the rows and the code disagree.
  const std::string& faults() const { return faults_; }

 protected:
  explicit Implementations(Handling Row::* mode) : mode_(mode), by_row_(rows().size()) {}

  void insert(Name name, Implementation implementation);
  /// Gives each SAME_AS row its code, and looks for faults.
  void complete();

 private:
  struct OfRow {
    std::array<Implementation, 2> by_major;  // 12, then 13
    std::string shown_name;
  };

  const OfRow& of(const Row& row) const { return by_row_[&row - rows().data()]; }
  OfRow& of(const Row& row) { return by_row_[&row - rows().data()]; }

  Handling Row::* mode_;
  std::vector<OfRow> by_row_;
  std::string faults_;
};

template <class Context>
class Table : public Implementations {
 public:
  Table(Handling Row::* mode, std::initializer_list<void (*)(Table&)> families) : Implementations(mode) {
    for (const auto add_family : families) add_family(*this);
    complete();
  }

  /// `body` is a function, or a lambda that captures nothing.
  template <class Body>
  void add(Names names, Body body) {
    for (const Name name : names) insert(name, implementation_of(+body));
  }

  template <class Body>
  void add(Name name, Body body) {
    insert(name, implementation_of(+body));
  }

 private:
  template <class T>
  static T parameter(Arguments& arguments, const Invocation& invocation, void* context) {
    if constexpr (std::is_same_v<T, Context&>) {
      return *static_cast<Context*>(context);
    } else if constexpr (std::is_same_v<T, const Invocation&>) {
      return invocation;  // NOLINT(bugprone-return-const-ref-from-parameter): it lasts until the call returns
    } else {
      return arguments.take<T>();
    }
  }

  /// Making one calls the body. Unlike the arguments of a function, those in braces are evaluated from left to right.
  template <class Result, class... Parameters>
  struct Called {
    Called(Result (*body)(Parameters...), void* place, Parameters... parameters) {
      if constexpr (std::is_void_v<Result>) {
        body(parameters...);
      } else {
        const Result result = body(parameters...);
        std::memcpy(place, &result, sizeof result);
      }
    }
  };

  template <class Result, class... Parameters>
  static uint64_t invoke(void (*body)(), const Invocation& invocation, [[maybe_unused]] void* context) {
    Arguments arguments(invocation);
    uint64_t word = 0;
    void* place = &word;
    if constexpr (std::is_class_v<Result>) {
      // The caller passes the address for a large structure first, and gets it back.
      static_assert(sizeof(Result) > 2 * sizeof word);
      word = arguments.take<uint64_t>();
      place = reinterpret_cast<void*>(word);
    }
    const Called<Result, Parameters...> called{reinterpret_cast<Result (*)(Parameters...)>(body), place,
                                               parameter<Parameters>(arguments, invocation, context)...};
    return word;
  }

  template <class Result, class... Parameters>
  static Implementation implementation_of(Result (*body)(Parameters...)) {
    return {reinterpret_cast<void (*)()>(body), &invoke<Result, Parameters...>,
            !(std::is_same_v<Parameters, Context&> || ...), (0 + ... + (std::is_reference_v<Parameters> ? 0 : 1))};
  }
};

/// What `make` returns, made on first use and never destroyed. Most processes that load warpgrind never need it. A
/// child that was forked while a plain static was half made would wait for it for ever.
template <class Make>
const auto& made_once(Make make) {
  using Made = decltype(make());
  static constinit std::atomic<const Made*> made = nullptr;
  if (made.load(std::memory_order_acquire) == nullptr) {
    const device::StartLock lock;
    if (made == nullptr) made = new Made(make());
  }
  return *made.load(std::memory_order_acquire);
}

}  // namespace wg::preload::calls
