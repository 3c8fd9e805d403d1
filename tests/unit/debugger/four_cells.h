// A stopped program for expressions to look at.
#pragma once

#include <algorithm>

#include "debugger/values/value.h"

namespace wg::debugger {

/// `cells` is four ints, of which the last is undefined. `whole` is a struct over the same bytes.
class FourCells final : public Scope {
 public:
  static constexpr uint64_t kAddress = 0x1000;

  FourCells() {
    for (int cell = 0; cell < 4; ++cell) memory_.data[4 * cell] = 10 + cell;
    std::fill_n(&memory_.undefined[12], 4, 0xff);
  }

  Value variable(std::string_view name) override {
    static const Type whole{
        .kind = Type::Kind::kStruct,
        .name = "Whole",
        .size = 16,
        .members = {
            {"next", pointer_to(&whole), 0}, {"bits", builtin_type("int"), 8, 1, 3}, {"x", builtin_type("half"), 12}}};
    if (name == "whole") return Value::at(&whole, kAddress);
    if (name != "cells") throw InputError("no such variable");
    return Value::at(array_of(builtin_type("int"), 4), kAddress);
  }
  const Type* type(std::string_view name) override {
    if (const Type* found = type_named(name, nullptr)) return found;
    throw InputError("no such type");
  }
  Bytes read(uint64_t address, uint64_t size) override { return memory_.slice(address - kAddress, size); }
  void write(const Value& place, const Bytes& bytes) override {
    read(*place.address, bytes.data.size());
    std::ranges::copy(bytes.data, memory_.data.data() + (*place.address - kAddress));
  }
  std::string describe(uint64_t /*address*/) override { return ""; }

 private:
  Bytes memory_ = Bytes::of(0, 16);
};

}  // namespace wg::debugger
