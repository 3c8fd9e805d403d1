#include "debugger/values/type.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "support/demangle.h"
#include "support/function_name.h"

namespace wg::debugger {
namespace {

using Kind = Type::Kind;

std::map<std::string, Type, std::less<>> make_builtins() {
  std::map<std::string, Type, std::less<>> types;
  const auto add = [&](Kind kind, uint64_t size, std::initializer_list<const char*> names) {
    for (const char* name : names) types[name] = {kind, name, size};
  };
  add(Kind::kOpaque, 0, {"void"});
  add(Kind::kBool, 1, {"bool"});
  add(Kind::kSigned, 1, {"char", "signed char", "int8_t"});
  add(Kind::kSigned, 2, {"short", "short int", "int16_t"});
  add(Kind::kSigned, 4, {"int", "signed", "signed int", "int32_t"});
  add(Kind::kSigned, 8, {"long", "long int", "long long", "long long int", "int64_t", "ptrdiff_t", "intptr_t"});
  add(Kind::kUnsigned, 1, {"unsigned char", "uint8_t"});
  add(Kind::kUnsigned, 2, {"unsigned short", "uint16_t"});
  add(Kind::kUnsigned, 4, {"unsigned", "unsigned int", "uint32_t"});
  add(Kind::kUnsigned, 8, {"unsigned long", "unsigned long long", "uint64_t", "size_t", "uintptr_t"});
  const auto add_floating = [&](const NumberFormat& format, std::string_view name) {
    types[std::string(name)] = {
        .kind = Kind::kFloat, .name = std::string(name), .size = format.bytes(), .format = &format};
  };
  // In the debug data the narrow ones are structs round an integer, and their names have no scope.
  for (const NumberFormat* format : formats::kAll) {
    for (const std::string_view name : format->cpp_names) {
      if (name.empty()) continue;
      add_floating(*format, name);
      add_floating(*format, name.substr(name.rfind(':') + 1));
    }
    if (format->is_floating() && format->bytes() == 1) add_floating(*format, format->name);
  }
  add_floating(formats::kF16, "half");
  add_floating(formats::kBf16, "bf16");
  add_floating(formats::kBf16, "nv_bfloat16");
  types["char"].character = true;
  for (const char* element : {"float", "double", "int", "half"}) {
    const Type* type = &types[element];
    for (const uint64_t count : {2, 3, 4}) {
      Type& vector = types[fmt::format("{}{}", element, count)];
      vector = {Kind::kStruct, fmt::format("{}{}", element, count), count * type->size};
      for (uint64_t at = 0; at < count; ++at) vector.members.push_back({{"xyzw"[at]}, type, at * type->size});
    }
  }
  Type& index = types["uint3"] = types["int3"];
  index.name = "uint3";
  for (Type::Member& member : index.members) member.type = &types["unsigned int"];
  return types;
}

/// Without qualifiers or blanks at its ends.
std::string_view bare(std::string_view name) {
  for (size_t before = 0; std::exchange(before, name.size()) != name.size();) {
    for (const std::string_view front : {" ", "const ", "volatile ", "struct "}) {
      if (name.starts_with(front)) name.remove_prefix(front.size());
    }
    for (const std::string_view back : {" ", " const", " volatile", " restrict"}) {
      if (name.ends_with(back)) name.remove_suffix(back.size());
    }
  }
  return name;
}

}  // namespace

std::string source_spelling(std::string_view name) {
  return name.starts_with("_Z") ? without_generated_namespaces(demangle(name)) : std::string(name);
}

const Type* builtin_type(std::string_view name) {
  static const auto types = make_builtins();
  const auto found = types.find(name);
  return found == types.end() ? nullptr : &found->second;
}

const Type* integer_type(uint64_t bytes, bool is_signed) {
  const char* name = bytes == 1 ? "char" : bytes == 2 ? "short" : bytes == 4 ? "int" : "long";
  return builtin_type(fmt::format("{}{}", !is_signed ? "unsigned " : bytes == 1 ? "signed " : "", name));
}

const Type* pointer_to(const Type* target) {
  static std::map<const Type*, Type> types;
  const std::string name = target->kind == Kind::kArray  ? fmt::format("({}) *", target->name)
                           : target->name.ends_with('*') ? target->name + '*'
                                                         : target->name + " *";
  return &types.try_emplace(target, Type{Kind::kPointer, name, 8, target}).first->second;
}

const Type* array_of(const Type* element, uint64_t count) {
  static std::map<std::pair<const Type*, uint64_t>, Type> types;
  const Type* innermost = element;
  while (innermost->kind == Kind::kArray) innermost = innermost->target;
  const size_t inner_extents = element->name.starts_with(innermost->name + ' ') ? innermost->name.size() + 1 : SIZE_MAX;
  const std::string name = fmt::format("{} [{}]{}", inner_extents != SIZE_MAX ? innermost->name : element->name,
                                       count != 0 ? std::to_string(count) : "",
                                       element->name.substr(std::min(inner_extents, element->name.size())));
  return &types.try_emplace({element, count}, Type{Kind::kArray, name, element->size * count, element, count})
              .first->second;
}

const Type* type_named(std::string_view name, const ptx::DebugInfo* info) {
  name = bare(name);
  if (name.ends_with('*')) {
    const Type* target = type_named(name.substr(0, name.size() - 1), info);
    return target != nullptr ? pointer_to(target) : nullptr;
  }
  if (const Type* builtin = builtin_type(name)) return builtin;
  if (info == nullptr) return nullptr;
  // The debug data's names have no scope, so two types may share one. Then neither is the answer.
  using ptx::dwarf::Tag;
  const Type* found = nullptr;
  for (const ptx::DebugInfo::Entry& entry : info->entries()) {
    const bool names_type = entry.tag == Tag::kStruct || entry.tag == Tag::kClass || entry.tag == Tag::kUnion ||
                            entry.tag == Tag::kEnumeration || entry.tag == Tag::kTypedef;
    if (!names_type || info->text(entry) != name) continue;
    const Type* type = type_from(*info, &entry);
    if (type->kind == Kind::kOpaque) continue;
    if (found != nullptr && (found->kind != type->kind || found->size != type->size)) return nullptr;
    found = type;
  }
  return found;
}

}  // namespace wg::debugger
