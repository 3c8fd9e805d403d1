#include "ptx/type.h"

#include <array>

#include "support/number_formats.h"

namespace wg::ptx {
namespace {

struct TypeFacts {
  std::string_view name;
  unsigned bits;
};

constexpr TypeFacts scalar(const NumberFormat& format) { return {format.name, format.bits}; }

// In the order of the enumeration.
// clang-format off
constexpr auto kTypes = [] {
  using namespace formats;
  return std::to_array<TypeFacts>({
      {"pred", 1},
      {"b1", 1}, {"b8", 8}, {"b16", 16}, {"b32", 32}, {"b64", 64}, {"b128", 128},
      {"u2", 2}, {"u4", 4}, scalar(kU8), scalar(kU16), scalar(kU32), scalar(kU64), {"u16x2", 32},
      {"s2", 2}, {"s4", 4}, scalar(kS8), scalar(kS16), scalar(kS32), scalar(kS64), {"s16x2", 32},
      scalar(kF16), {"f16x2", 32}, scalar(kBf16), {"bf16x2", 32}, scalar(kTf32), scalar(kF32), {"f32x2", 64},
      scalar(kF64),
      scalar(kE4m3), scalar(kE5m2), {"e3m2", 6}, {"e2m3", 6}, {"e2m1", 4}, {"ue8m0", 8}, {"ue4m3", 8},
      {"e4m3x2", 16}, {"e5m2x2", 16}, {"e3m2x2", 16}, {"e2m3x2", 16}, {"e2m1x2", 8}, {"ue8m0x2", 16}, {"s2f6x2", 16},
      {"e4m3x4", 32}, {"e5m2x4", 32}, {"e3m2x4", 32}, {"e2m3x4", 32}, {"e2m1x4", 16},
  });
}();
// clang-format on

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
