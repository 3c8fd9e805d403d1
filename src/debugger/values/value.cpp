#include "debugger/values/value.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace wg::debugger {
namespace {

using Kind = Type::Kind;

uint64_t low_bytes(const std::vector<uint8_t>& bytes) {
  uint64_t bits = 0;
  std::copy_n(bytes.begin(), std::min(bytes.size(), sizeof bits), reinterpret_cast<uint8_t*>(&bits));
  return bits;
}

Value part(const Value& whole, const Type* type, uint64_t offset) {
  Value value{.type = type, .home = whole.home, .missing = whole.missing};
  if (whole.address) value.address = *whole.address + offset;
  if (whole.bytes) value.bytes = whole.bytes->slice(offset, type->size);
  if (value.home) value.home->offset += offset;
  return value;
}

}  // namespace

Bytes Bytes::of(uint64_t bits, size_t size, uint64_t undefined_bits) {
  Bytes bytes{std::vector<uint8_t>(size), std::vector<uint8_t>(size)};
  for (size_t at = 0; at < std::min(size, sizeof bits); ++at) {
    bytes.data[at] = bits >> 8 * at;
    bytes.undefined[at] = undefined_bits >> 8 * at;
  }
  return bytes;
}

Bytes Bytes::slice(uint64_t offset, uint64_t size) const {
  if (offset > data.size() || size > data.size() - offset) throw InputError("that is outside the value");
  const auto cut = [&](const auto& all) { return std::vector(all.begin() + offset, all.begin() + offset + size); };
  return {cut(data), cut(undefined)};
}

uint64_t Bytes::bits() const { return low_bytes(data); }

uint64_t Bytes::undefined_bits() const { return low_bytes(undefined); }

Bytes contents(const Value& value, Scope& scope) {
  if (!value.missing.empty()) throw InputError("the value is " + value.missing);
  return value.bytes ? *value.bytes : scope.read(*value.address, value.type->size);
}

Value referent(const Value& value, Scope& scope) {
  if (value.type->kind != Kind::kReference) return value;
  if (!value.missing.empty()) return Value::absent(value.type->target, value.missing);
  const Bytes pointer = contents(value, scope);
  if (pointer.undefined_bits() != 0) return Value::absent(value.type->target, "behind an undefined reference");
  return Value::at(value.type->target, pointer.bits());
}

Value element(const Value& array, uint64_t index) {
  return part(array, array.type->target, index * array.type->target->size);
}

Value member(const Value& whole, const Type::Member& member, Scope& scope) {
  if (member.bits == 0 || !whole.missing.empty()) return part(whole, member.type, member.offset);
  const Bytes storage = contents(
      part(whole, array_of(integer_type(1, false), (member.first_bit + member.bits + 7) / 8), member.offset), scope);
  const uint32_t above = 64 - member.first_bit - member.bits, spare = 64 - member.bits;
  const uint64_t top = storage.bits() << above;
  const uint64_t bits = member.type->kind == Kind::kSigned ? static_cast<int64_t>(top) >> spare : top >> spare;
  return {.type = member.type, .bytes = Bytes::of(bits, member.type->size, storage.undefined_bits() << above >> spare)};
}

std::vector<Type::Member> flat_members(const Type& type) {
  std::vector<Type::Member> own;
  for (const Type::Member& each : type.members) {
    if (!each.name.empty()) own.push_back(each);
    if (!each.name.empty() || each.type == &type) continue;
    for (Type::Member inner : flat_members(*each.type)) {
      inner.offset += each.offset;
      own.push_back(std::move(inner));
    }
  }
  return own;
}

uint64_t integer_in(const Type& type, uint64_t bits) {
  const uint64_t spare = 64 - 8 * type.size;
  return type.kind == Kind::kSigned ? static_cast<int64_t>(bits << spare) >> spare : bits << spare >> spare;
}

double floating_in(const Type& type, uint64_t bits) { return type.format->decode(bits); }

uint64_t floating_bits(const Type& type, double number) { return type.format->encode(number); }

}  // namespace wg::debugger
