// The table of calls, as data. rows.inc has its rows, and says what their columns mean.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "device/model/call.h"

namespace wg::preload::calls {

/// The release of CUDA that the driver on the CPU poses as. The rows of later ones are gaps there.
inline constexpr int kPosedVersion = 13000;

/// What one mode does with a call.
struct Handling {
  enum class Kind : uint8_t { kModelled, kSameAs, kHarmless, kGap };

  /// What to tell the user of a call that has no code. A build with old headers lacks that of some modelled ones.
  const char* gap_reason() const { return kind == Kind::kGap ? text : "this call is not supported"; }

  Kind kind = Kind::kGap;
  const char* text = "";  // the reason, or the runtime call that it is the same as
  int major = 13;         // of the runtime that has that call
};

struct Row {
  std::string_view name;  // as it is exported, and followed by a null
  std::string_view twin;  // the suffix of the form whose null stream is the thread's own; empty if there is none
  device::Api api = device::Api::kDriver;
  int version = 0;  // of the driver that brought this form
  Handling cpu, gpu;
};

/// Sorted by name.
std::span<const Row> rows();
/// Null if there is none.
const Row* find_row(std::string_view name);

struct Symbol {
  const Row* row = nullptr;  // null if it has none
  bool per_thread = false;
};
/// By an exported name, which may be a twin's.
Symbol find_symbol(std::string_view name);

/// A name as a program spells it: without the underscores of nvcc's own calls, and without _v2 or the like.
std::string_view plain_name(std::string_view name);
/// The driver's rows that have this plain name, the oldest first.
std::vector<const Row*> driver_forms_of(std::string_view name);

}  // namespace wg::preload::calls
