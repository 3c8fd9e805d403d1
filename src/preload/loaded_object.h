#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace wg::preload {

/// The executable or a library, as it is loaded.
struct LoadedObject {
  size_t position = 0;    // in the loader's list
  const char* name = "";  // empty for the executable
  uintptr_t bias = 0;
  std::span<const Elf64_Phdr> segments;

  /// The loaded segment that holds `address`, or null.
  const Elf64_Phdr* segment_at(uintptr_t address) const;
  /// An entry of its dynamic section, and the table that one points to.
  std::optional<uint64_t> dynamic_value(int64_t tag) const;
  template <class Entry>
  Entry* dynamic_table(int64_t tag) const {
    const uintptr_t address = dynamic_value(tag).value_or(0);
    // The loader relocates only a writable dynamic section.
    return reinterpret_cast<Entry*>(segment_at(address) != nullptr ? address : address + bias);
  }
  /// Whether the text is among the names that it imports, exports or needs. A name ends with a zero byte.
  bool mentions(std::string_view text) const;
  /// Empty if it has none.
  std::string_view soname() const;
  /// Where its file can be opened, and what to call it in a message.
  std::string path() const;
  std::string shown_name() const;
  /// Every copy of the CUDA runtime imports dlvsym, and little else does, so most files need not be opened.
  bool may_hold_runtime() const;
};

std::vector<LoadedObject> loaded_objects();
std::optional<LoadedObject> loaded_object_at(const void* address);

/// For the hook that each object calls before its constructors, from `caller`: runs ours first. `-z initfirst` does
/// that too, but the loader grants it to only one object, and before glibc 2.34 that is libpthread.
void start_before(const void* caller);

}  // namespace wg::preload
