#include "ptx/type.h"

#include <array>

namespace wg::ptx {
namespace {

struct TypeFacts {
  std::string_view name;
  unsigned bits;
};

// In the order of the enumeration.
constexpr std::array<TypeFacts, 32> kTypes = {{
    {"pred", 1}, {"b1", 1},     {"b8", 8},      {"b16", 16},    {"b32", 32},  {"b64", 64}, {"b128", 128},
    {"u2", 2},   {"u4", 4},     {"u8", 8},      {"u16", 16},    {"u32", 32},  {"u64", 64}, {"u16x2", 32},
    {"s2", 2},   {"s4", 4},     {"s8", 8},      {"s16", 16},    {"s32", 32},  {"s64", 64}, {"s16x2", 32},
    {"f16", 16}, {"f16x2", 32}, {"bf16", 16},   {"bf16x2", 32}, {"tf32", 32}, {"f32", 32}, {"f64", 64},
    {"e4m3", 8}, {"e5m2", 8},   {"e4m3x2", 16}, {"e5m2x2", 16},
}};

}  // namespace

std::optional<Type> parse_type(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (kTypes[i].name == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

std::string_view name_of(Type type) { return kTypes[static_cast<size_t>(type)].name; }

unsigned bits_of(Type type) { return kTypes[static_cast<size_t>(type)].bits; }

std::string_view name_of(Space space) {
  constexpr std::array<std::string_view, 7> kNames = {"generic",   "global",   "shared",  "local",
                                                      "parameter", "constant", "register"};
  return kNames[static_cast<size_t>(space)];
}

}  // namespace wg::ptx
