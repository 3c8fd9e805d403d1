// Types from the debug data.
#include <map>

#include "debugger/values/type.h"

namespace wg::debugger {
namespace {

using ptx::DebugInfo;
using ptx::dwarf::At;
using ptx::dwarf::Tag;
using Entry = DebugInfo::Entry;
using Kind = Type::Kind;

constexpr int kDeepestType = 256;

/// A pointer's target is filled in only once the pointer's owner is whole, so every other part is whole when it is
/// used.
class Converter {
 public:
  explicit Converter(const DebugInfo& info) : info_(info) {}

  const Type* convert_all(const Entry* entry) {
    const Type* type = convert(entry, 0);
    while (!pointers_.empty()) {
      const auto [pointer, target] = pointers_.back();
      pointers_.pop_back();
      pointer->target = convert(target, 0);
    }
    return type;
  }

 private:
  const Entry* type_of(const Entry& entry) const { return info_.referent(entry, At::kType); }

  std::string name_of(const Entry* entry, int depth = 0) const {
    if (entry == nullptr || depth > kDeepestType) return "void";
    const auto inner = [&] { return name_of(type_of(*entry), depth + 1); };
    switch (entry->tag) {
      case Tag::kPointer:
        return inner() + " *";
      case Tag::kReference:
      case Tag::kRvalueReference:
        return inner() + " &";
      case Tag::kConst:
        return type_of(*entry) != nullptr && type_of(*entry)->tag == Tag::kPointer ? inner() + " const"
                                                                                   : "const " + inner();
      case Tag::kVolatile:
      case Tag::kRestrict:
        return inner();
      case Tag::kArray:
        return inner() + " []";
      default:
        return info_.text(*entry).empty() ? "{...}" : source_spelling(info_.text(*entry));
    }
  }

  const Type* convert(const Entry* entry, int depth) {
    static std::map<std::pair<uint64_t, uint32_t>, Type> types;
    if (entry == nullptr || depth > kDeepestType) return builtin_type("void");
    const auto [slot, added] = types.try_emplace({info_.serial, entry->offset});
    if (added) slot->second = describe(*entry, slot->second, depth + 1);
    return &slot->second;
  }

  Type describe(const Entry& entry, Type& home, int depth) {
    Type type{.name = name_of(&entry), .size = info_.number(entry, At::kByteSize).value_or(0)};
    switch (entry.tag) {
      case Tag::kBase:
        describe_base(entry, type);
        return type;
      case Tag::kPointer:
      case Tag::kReference:
      case Tag::kRvalueReference:
        pointers_.emplace_back(&home, type_of(entry));
        return {entry.tag == Tag::kPointer ? Kind::kPointer : Kind::kReference, type.name, 8};
      case Tag::kTypedef:
      case Tag::kConst:
      case Tag::kVolatile:
      case Tag::kRestrict:
        return renamed(entry, home, type.name, depth);
      case Tag::kArray:
        return describe_array(entry, depth);
      case Tag::kEnumeration:
        describe_enumeration(entry, type, depth);
        return type;
      case Tag::kStruct:
      case Tag::kClass:
      case Tag::kUnion:
        describe_struct(entry, type, depth);
        return type;
      default:
        return type;
    }
  }

  void describe_base(const Entry& entry, Type& type) const {
    constexpr uint64_t kBoolean = 2, kFloating = 4, kSigned = 5, kSignedChar = 6;
    const uint64_t encoding = info_.number(entry, At::kEncoding).value_or(0);
    type.kind = encoding == kBoolean                             ? Kind::kBool
                : encoding == kFloating                          ? Kind::kFloat
                : encoding == kSigned || encoding == kSignedChar ? Kind::kSigned
                                                                 : Kind::kUnsigned;
    type.character = type.name == "char";
    for (const NumberFormat* format : {&formats::kF16, &formats::kF32, &formats::kF64}) {
      if (type.is_floating() && type.size == format->bytes()) type.format = format;
    }
    if (type.size == 0 || type.size > 8 || (type.is_floating() && type.format == nullptr)) type.kind = Kind::kOpaque;
  }

  Type renamed(const Entry& entry, Type& home, const std::string& name, int depth) {
    Type type = *convert(type_of(entry), depth);
    if (type.kind != Kind::kArray) type.name = name;
    if ((type.kind == Kind::kPointer || type.kind == Kind::kReference) && type.target == nullptr) {
      const Entry* pointer = &entry;
      while (pointer->tag != Tag::kPointer && pointer->tag != Tag::kReference && pointer->tag != Tag::kRvalueReference)
        pointer = type_of(*pointer);
      pointers_.emplace_back(&home, type_of(*pointer));
    }
    return type;
  }

  Type describe_array(const Entry& entry, int depth) {
    const Type* type = convert(type_of(entry), depth);
    const std::vector<const Entry*> extents = info_.children(entry);
    for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
      const std::optional<uint64_t> last = info_.number(**extent, At::kUpperBound);
      const uint64_t count = info_.number(**extent, At::kCount).value_or(last ? *last + 1 : 0);
      type = array_of(type, count <= UINT32_MAX ? count : 0);
    }
    return extents.empty() ? *array_of(type, 0) : *type;
  }

  void describe_enumeration(const Entry& entry, Type& type, int depth) {
    const Type* base = convert(type_of(entry), depth);
    if (type.size == 0) type.size = base->size;
    if (type.size == 0 || type.size > 8) return;
    type.kind = base->kind == Kind::kUnsigned ? Kind::kUnsigned : Kind::kSigned;
    for (const Entry* child : info_.children(entry))
      type.enumerators.emplace_back(source_spelling(info_.text(*child)),
                                    info_.number(*child, At::kConstValue).value_or(0));
  }

  void describe_struct(const Entry& entry, Type& type, int depth) {
    if (const Type* small = builtin_type(type.name);
        small != nullptr && small->is_floating() && small->size == type.size) {
      type.kind = small->kind;
      type.format = small->format;
      return;
    }
    if (info_.number(entry, At::kDeclaration).value_or(0) != 0 && type.size == 0) return;
    type.kind = Kind::kStruct;
    for (const Entry* child : info_.children(entry)) {
      const bool is_static = info_.number(*child, At::kDeclaration).value_or(0) != 0;
      if ((child->tag != Tag::kMember && child->tag != Tag::kInheritance) || is_static) continue;
      // nvcc describes a base class as a member with a made-up name.
      const bool is_base = child->tag == Tag::kInheritance || info_.text(*child).starts_with("__b_");
      Type::Member member{is_base ? "" : std::string(info_.text(*child)), convert(type_of(*child), depth)};
      if (place(*child, member) && member.offset + (member.bits != 0 ? 1 : member.type->size) <= type.size)
        type.members.push_back(std::move(member));
    }
  }

  /// False for a virtual base, whose place is known only at run time.
  bool place(const Entry& entry, Type::Member& member) const {
    if (const DebugInfo::Attribute* location = info_.attribute(entry, At::kMemberLocation)) {
      member.offset = location->number;
      for (ptx::dwarf::Reader reader(location->bytes); !reader.finished();) {
        const ptx::dwarf::Step step = read_step(reader);
        if (step.kind != ptx::dwarf::Step::Kind::kAdd) return false;
        member.offset += step.value;
      }
    }
    member.bits = info_.number(entry, At::kBitSize).value_or(0);
    if (member.bits == 0) return true;
    // DWARF 2 counts from the highest bit of the field's storage.
    const uint64_t storage = 8 * info_.number(entry, At::kByteSize).value_or(member.type->size);
    const uint64_t first = info_.number(entry, At::kDataBitOffset)
                               .value_or(storage - info_.number(entry, At::kBitOffset).value_or(0) - member.bits);
    member.offset += first / 8;
    member.first_bit = first % 8;
    return member.type->is_integer() && member.first_bit + member.bits <= 64;
  }

  const DebugInfo& info_;
  std::vector<std::pair<Type*, const Entry*>> pointers_;  // whose targets are still to come
};

}  // namespace

const Type* type_from(const DebugInfo& info, const Entry* entry) { return Converter(info).convert_all(entry); }

}  // namespace wg::debugger
