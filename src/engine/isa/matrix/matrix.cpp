#include "engine/isa/matrix/matrix.h"

#include <charconv>

#include "engine/isa/table.h"

namespace wg::engine {

void add_matrix(InstructionTable& table) {
  matrix::add_mma(table);
  matrix::add_fragment_moves(table);
  matrix::add_wgmma(table);
}

namespace matrix {
namespace {

Type register_type(Type element) { return element == Type::kF64 || element == Type::kF32 ? element : Type::kB32; }

Regs expect_count(const Decoder& decoder, Regs regs, size_t count) {
  if (regs.size() != count) decoder.reject("a matrix has the wrong number of registers");
  return regs;
}

/// The fragments that a row of `k` elements spans: 16 bytes each, or four elements of f64.
unsigned chunks_of(const Product& product, unsigned k) {
  return product.a == Type::kF64 ? k / 4 : k * product.bits_of(product.a) / 128;
}

bool are_valid(const Product& product) {
  const auto is_either = [](Type type, Type first, Type second) { return type == first || type == second; };
  const auto multiplies = [&](Type first, Type second) {
    return is_either(product.a, first, second) && is_either(product.b, first, second);
  };
  const auto accumulates = [&](Type first, Type second) {
    return is_either(product.c, first, second) && is_either(product.d, first, second);
  };
  if (product.padded || product.scales != 0) {
    const auto fits = [&](Type type) {
      return type >= (product.padded ? Type::kE4m3 : Type::kE2m1) && type <= Type::kE2m1;
    };
    return fits(product.a) && fits(product.b) && product.c == product.d &&
           accumulates(product.scales != 0 ? Type::kF32 : Type::kF16, Type::kF32);
  }
  if (multiplies(Type::kF16, Type::kF16) || multiplies(Type::kE4m3, Type::kE5m2)) {
    return accumulates(Type::kF16, Type::kF32);
  }
  if (multiplies(Type::kBf16, Type::kBf16) || multiplies(Type::kTf32, Type::kTf32)) {
    return accumulates(Type::kF32, Type::kF32);
  }
  if (multiplies(Type::kS8, Type::kU8) || multiplies(Type::kS4, Type::kU4)) return accumulates(Type::kS32, Type::kS32);
  if (multiplies(Type::kB1, Type::kB1)) return accumulates(Type::kS32, Type::kS32) && !product.sparse;
  return multiplies(Type::kF64, Type::kF64) && accumulates(Type::kF64, Type::kF64) && !product.sparse;
}

}  // namespace

Shape take_shape(Decoder& decoder) {
  decoder.skip({"sync", "aligned"});
  std::string_view text = decoder.take_prefixed("m").value_or("");
  const auto dimension = [&](char letter) {
    unsigned value = 0;
    if (text.starts_with(letter)) text = {std::from_chars(text.data() + 1, text.end(), value).ptr, text.end()};
    return value;
  };
  const Shape shape = {dimension('m'), dimension('n'), dimension('k')};
  if (!text.empty() || shape.m == 0 || shape.n == 0 || shape.m > 64 || shape.n > 256 || shape.k > 256 ||
      shape.m % 8 != 0 || shape.n % 8 != 0) {
    decoder.reject("its shape");
  }
  return shape;
}

bool take_layout(Decoder& decoder) {
  const std::optional<unsigned> layout = decoder.take_one_of({"row", "col"});
  if (!layout) decoder.reject("it needs .row or .col");
  return *layout == 1;
}

Regs matrix_sources(Decoder& decoder, size_t index, Type type, size_t count) {
  return expect_count(decoder, decoder.sources(decoder.operand(index), register_type(type)), count);
}

Regs matrix_results(Decoder& decoder, size_t index, Type type, size_t count) {
  return expect_count(decoder, decoder.results(decoder.operand(index), register_type(type)), count);
}

Regs take_metadata(Decoder& decoder, size_t index, Product& product) {
  const Reg metadata = decoder.source(index, Type::kB32);
  product.selector = decoder.integer(index + 1) & 3;
  return {arithmetic::emit_defined_copies(decoder, {metadata})[0], metadata};
}

void complete_product(Decoder& decoder, Product& product, unsigned k) {
  if (!are_valid(product)) decoder.reject("its types");
  const unsigned chunks = chunks_of(product, product.sparse ? k / 2 : k);
  if (!std::has_single_bit(k) || chunks == 0 || chunks > (product.a == Type::kF64 ? 4 : 2)) decoder.reject("its shape");
  if ((product.padded || product.scales != 0) && chunks != 2) decoder.reject("its shape");
  product.chunks = chunks;
  if (product.a == Type::kB1) {
    const std::optional<unsigned> logic = decoder.take_one_of({"and", "xor"});
    if (!logic || !decoder.take("popc")) decoder.reject("it needs .and.popc or .xor.popc");
    product.differences = *logic == 1;
  } else if (product.d == Type::kS32) {
    product.saturates = decoder.take("satfinite");
  } else if (product.d == Type::kF64) {
    product.rounding =
        static_cast<uint8_t>(arithmetic::take_rounding(decoder).value_or(arithmetic::Rounding::kNearest));
  }
}

}  // namespace matrix
}  // namespace wg::engine
