// The types of C++, as far as showing a value needs them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/debug_info.h"
#include "support/number_formats.h"

namespace wg::debugger {

/// Lasts for ever. Qualifiers and typedefs live on only in the name.
struct Type {
  enum class Kind : uint8_t {
    kOpaque,  // void, a function, or something that is only declared
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kPointer,
    kReference,
    kArray,
    kStruct,
  };

  struct Member {
    std::string name;  // empty for a base class or an anonymous union
    const Type* type = nullptr;
    uint64_t offset = 0;
    uint32_t first_bit = 0, bits = 0;  // of a bit field, from the lowest at `offset`
  };

  Kind kind = Kind::kOpaque;
  std::string name;
  uint64_t size = 0;
  const Type* target = nullptr;  // what it points to, or its elements
  uint64_t count = 0;            // of an array; 0 if unknown
  std::vector<Member> members;
  std::vector<std::pair<std::string, uint64_t>> enumerators;
  bool character = false;
  const NumberFormat* format = nullptr;  // of a kFloat

  bool is_integer() const { return kind >= Kind::kBool && kind <= Kind::kUnsigned; }
  bool is_floating() const { return kind == Kind::kFloat; }
  bool is_scalar() const { return kind >= Kind::kBool && kind <= Kind::kPointer; }
};

// None of these is thread-safe.

/// nvcc leaves some names in the debug data mangled.
std::string source_spelling(std::string_view name);

/// "unsigned long", "half", "uint32_t" and the like; null for any other name.
const Type* builtin_type(std::string_view name);
const Type* integer_type(uint64_t bytes, bool is_signed);
const Type* pointer_to(const Type* target);
const Type* array_of(const Type* element, uint64_t count);
/// `entry` is null for void.
const Type* type_from(const ptx::DebugInfo& info, const ptx::DebugInfo::Entry* entry);
/// As in a cast: "const float *". `info` may be null. Null if there is no such type.
const Type* type_named(std::string_view name, const ptx::DebugInfo* info);

}  // namespace wg::debugger
