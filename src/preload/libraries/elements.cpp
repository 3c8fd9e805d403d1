#include "preload/libraries/elements.h"

#include <array>
#include <cstring>

namespace wg::preload::libraries {
namespace {

struct ElementType {
  int64_t bytes = 0;
  DataType part{};
  Number (*load)(const char* element) = nullptr;
  void (*store)(char* element, Number value) = nullptr;
};

/// The format is a constant here, so that its conversions are inlined.
template <DataType kType>
constexpr ElementType element_type() {
  constexpr bool kComplex = format_of(kType)->complex_type == kType;
  constexpr size_t kPartBytes = format_of(kType)->bytes();
  const auto load = [](const char* element) {
    constexpr auto kDecode = format_of(kType)->decode;
    uint64_t real = 0, imaginary = 0;
    std::memcpy(&real, element, kPartBytes);
    if (kComplex) std::memcpy(&imaginary, element + kPartBytes, kPartBytes);
    return Number(kDecode(real), kComplex ? kDecode(imaginary) : 0);
  };
  const auto store = [](char* element, Number value) {
    constexpr auto kEncode = format_of(kType)->encode;
    const uint64_t real = kEncode(value.real()), imaginary = kComplex ? kEncode(value.imag()) : 0;
    std::memcpy(element, &real, kPartBytes);
    if (kComplex) std::memcpy(element + kPartBytes, &imaginary, kPartBytes);
  };
  return {kComplex ? 2 * kPartBytes : kPartBytes, *format_of(kType)->real_type, load, store};
}

template <DataType... kTypes>
constexpr auto by_number() {
  std::array<ElementType, static_cast<size_t>(std::max({kTypes...})) + 1> types{};
  ((types[static_cast<size_t>(kTypes)] = element_type<kTypes>()), ...);
  return types;
}

constexpr auto kElementTypes = [] {
  using enum DataType;
  return by_number<CUDA_R_16F, CUDA_C_16F, CUDA_R_16BF, CUDA_C_16BF, CUDA_R_32F, CUDA_C_32F, CUDA_R_64F, CUDA_C_64F,
                   CUDA_R_8I, CUDA_C_8I, CUDA_R_8U, CUDA_R_32I, CUDA_R_64I, CUDA_R_8F_E4M3, CUDA_R_8F_E5M2>();
}();

const ElementType& row_of(DataType type) {
  static constexpr ElementType kUnknown;
  return static_cast<size_t>(type) < kElementTypes.size() ? kElementTypes[static_cast<size_t>(type)] : kUnknown;
}

}  // namespace

int64_t bytes_of(DataType type) { return row_of(type).bytes; }

bool is_complex(DataType type) { return real_of(type) != type; }

DataType real_of(DataType type) { return bytes_of(type) != 0 ? row_of(type).part : type; }

Number load(DataType type, const void* element) { return row_of(type).load(static_cast<const char*>(element)); }

void store(DataType type, void* element, Number value) { row_of(type).store(static_cast<char*>(element), value); }

Number rounded(DataType type, Number value) {
  Number element;  // as large as any
  store(type, &element, value);
  return load(type, &element);
}

}  // namespace wg::preload::libraries
