#include "timeline/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "memory/description.h"
#include "support/function_name.h"
#include "support/number_formats.h"

namespace wg::timeline {
namespace {

using Bytes = std::span<const uint8_t>;

constexpr size_t kMostShownWords = 16;

uint64_t unsigned_of(Bytes bytes) {
  uint64_t value = 0;
  std::memcpy(&value, bytes.data(), std::min(bytes.size(), sizeof value));
  return value;
}

int64_t signed_of(Bytes bytes) {
  const size_t unused = 64 - 8 * bytes.size();
  return static_cast<int64_t>(unsigned_of(bytes) << unused) >> unused;
}

float float_of(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

bool is_pointer(uint64_t bits, const memory::AddressSpace& memory) { return memory.find(bits) != nullptr; }

/// Up to 8 bytes of unknown type. Bits that would be a subnormal or a NaN are surely an integer.
std::string untyped(Bytes bytes, const memory::AddressSpace& memory) {
  const uint64_t bits = unsigned_of(bytes);
  if (bytes.size() == 8 && is_pointer(bits, memory)) return describe_address(bits, memory);
  if (bytes.size() == 4 && std::isnormal(float_of(bits)))
    return fmt::format("{:#x} ({} as float)", bits, float_of(bits));
  if (bytes.size() == 8 && std::isnormal(std::bit_cast<double>(bits)))
    return fmt::format("{:#x} ({} as double)", bits, std::bit_cast<double>(bits));
  return std::to_string(signed_of(bytes));
}

/// A struct, as 32-bit words, but for those that pair up to a pointer.
std::string words_of(Bytes bytes, const memory::AddressSpace& memory) {
  std::string text = "{";
  size_t at = 0;
  for (size_t shown = 0; at < bytes.size() && shown < kMostShownWords; ++shown) {
    const Bytes rest = bytes.subspan(at);
    const bool pointer = at % 8 == 0 && rest.size() >= 8 && is_pointer(unsigned_of(rest), memory);
    const Bytes word = rest.first(pointer ? 8 : std::min<size_t>(4, rest.size()));
    text += (at == 0 ? "" : ", ") + untyped(word, memory);
    at += word.size();
  }
  return text + (at < bytes.size() ? fmt::format(", and {} more bytes}}", bytes.size() - at) : "}");
}

std::string value_of(std::string_view type, Bytes bytes, const memory::AddressSpace& memory) {
  constexpr auto kSigned =
      std::to_array<std::string_view>({"char", "signed char", "short", "int", "long", "long long"});
  if (bytes.empty() || bytes.size() > 8) return words_of(bytes, memory);
  const uint64_t bits = unsigned_of(bytes);
  if (type.empty()) return untyped(bytes, memory);
  if (type.ends_with('*') || type.ends_with('&') || type.ends_with(" restrict")) return describe_address(bits, memory);
  if (type == "bool") return bits != 0 ? "true" : "false";
  if (const NumberFormat* format = format_of_cpp_type(type)) {
    const double value = format->decode(bits);
    return format == &formats::kF64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
  }
  if (type.starts_with("unsigned ")) return std::to_string(bits);
  if (std::ranges::find(kSigned, type) != kSigned.end()) return std::to_string(signed_of(bytes));
  return words_of(bytes, memory);
}

}  // namespace

std::string describe_address(memory::Address at, const memory::AddressSpace& memory) {
  if (at == 0) return "null";
  const memory::Allocation* allocation = memory.find(at);
  if (allocation == nullptr) {
    return fmt::format("{:#x} ({})", at,
                       memory::AddressSpace::is_device_address(at) ? "in no allocation" : "pageable host memory");
  }
  return fmt::format("{:#x} ({}{}{})", at,
                     at == allocation->base ? "" : fmt::format("byte {} of ", at - allocation->base),
                     memory::describe(*allocation), allocation->live ? "" : ", freed");
}

std::vector<report::activity::Detail> describe_arguments(const engine::KernelInfo& kernel, Bytes bytes,
                                                         const memory::AddressSpace& memory) {
  std::vector<std::string_view> types = parameter_types(kernel.plain_name);
  if (types.size() != kernel.parameters.size()) types.assign(kernel.parameters.size(), "");
  std::vector<report::activity::Detail> arguments;
  for (const auto& [offset, size] : kernel.parameters) {
    const std::string_view type = types[arguments.size()];
    arguments.push_back({type.empty() ? fmt::format("{}-byte", size) : std::string(type),
                         value_of(type, bytes.subspan(offset, size), memory)});
  }
  return arguments;
}

}  // namespace wg::timeline
