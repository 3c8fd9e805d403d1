// A value in a stopped program, and the place that it can be read from and written to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "debugger/values/type.h"
#include "engine/simt/threads.h"
#include "support/error.h"

namespace wg::debugger {

struct Bytes {
  std::vector<uint8_t> data, undefined;  // a mask for each byte

  /// The low bytes of two numbers.
  static Bytes of(uint64_t bits, size_t size, uint64_t undefined_bits = 0);
  Bytes slice(uint64_t offset, uint64_t size) const;
  /// Of the first eight bytes.
  uint64_t bits() const;
  uint64_t undefined_bits() const;
};

constexpr const char* kNotSet = "not set yet";

/// An expression needs a variable that the thread has not assigned yet.
class NotSetError : public InputError {
 public:
  using InputError::InputError;
};

struct RegisterPlace {
  engine::Frame* frame = nullptr;
  engine::Row row;
  uint32_t offset = 0;  // in bytes, within the lane's value
};

struct Value {
  const Type* type = nullptr;
  std::optional<uint64_t> address;  // generic. The memory is read only when it is needed
  std::optional<Bytes> bytes;       // if it has no address
  std::optional<RegisterPlace> home;
  std::string missing;  // why there is no value: "not set yet"

  static Value at(const Type* type, uint64_t address) { return {type, address}; }
  static Value of(const Type* type, uint64_t bits) { return {.type = type, .bytes = Bytes::of(bits, type->size)}; }
  static Value absent(const Type* type, std::string why) { return {.type = type, .missing = std::move(why)}; }
};

/// What an expression can see. Each call throws InputError with a message for the user.
class Scope {
 public:
  virtual ~Scope() = default;

  virtual Value variable(std::string_view name) = 0;
  virtual const Type* type(std::string_view name) = 0;
  virtual Bytes read(uint64_t address, uint64_t size) = 0;
  virtual void write(const Value& place, const Bytes& bytes) = 0;
  /// "tile+16", or empty.
  virtual std::string describe(uint64_t address) = 0;
};

// These throw InputError too.

Bytes contents(const Value& value, Scope& scope);
/// A reference gives what it refers to, and anything else itself.
Value referent(const Value& value, Scope& scope);
Value element(const Value& array, uint64_t index);
Value member(const Value& whole, const Type::Member& member, Scope& scope);
/// The named members, with those of base classes and anonymous unions in their places.
std::vector<Type::Member> flat_members(const Type& type);

/// A scalar's number. An integer is extended by its sign.
uint64_t integer_in(const Type& type, uint64_t bits);
double floating_in(const Type& type, uint64_t bits);
uint64_t floating_bits(const Type& type, double number);

}  // namespace wg::debugger
