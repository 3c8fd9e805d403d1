// wgmma.mma_async, dense and sparse. Each warp computes its own 16 rows, at once.
//
// A statement is an operation for each descriptor, which fetches the matrix into temporary fragments, and then the
// product.
#include <algorithm>
#include <cstring>

#include "engine/isa/matrix/fetch_plan.h"
#include "engine/isa/matrix/matrix.h"
#include "engine/isa/matrix/wide_product.h"
#include "engine/simt/access.h"

namespace wg::engine::matrix {
namespace {

constexpr MemoryOp kMatrixRead{.space = ptx::Space::kShared, .agent = Agent::kMatrix};

[[gnu::noinline]] void read_by_lanes(Context& context, Access& access, uint32_t base, const RowAddresses& rows) {
  std::array<uint64_t, kWarpSize> addresses;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    addresses[lane] = kSharedWindow + base + rows[lane / 4] + lane % 4 * 4;
  uint32_t* to = context.row<uint32_t>(access.loaded[0]);
  access_memory(context, access, addresses.data(), context.active, 4, [to](const Access& valid) {
    for (const unsigned lane : lanes_of(valid.lanes)) std::memcpy(&to[lane], valid.pointer(lane), 4);
  });
}

/// Returns whether that was enough. If not, some observer follows a value in them, and must see it reach its register.
bool announce_matrix(Context& context, Access access, uint32_t base, const FetchPlan& plan) {
  const auto count = static_cast<uint32_t>(plan.pieces.size());
  for (Observer& observer : observers_of(context, Event::kStaging)) observer.on_staging(count * plan.piece_bytes);
  access.issuers = kAllLanes;
  announce_pieces(context, access, base, plan, 0);
  for (const Observer& observer : observers_of(context, Event::kStaging)) {
    if (observer.follows_staged_bytes()) return false;
  }
  return true;
}

/// The source is a descriptor, and the results are fragments in the order of Operands.
const Instr* fetch_matrix(Context& context, const Instr* instr) {
  auto fetch = unpack<Fetch>(Imm{instr->imm});
  if (fetch.is_a) fetch.warp = context.warp->index % kWarpsInWarpgroup;
  uint32_t base = 0;
  const FetchPlan& plan = plan_fetch(context.value(instr->sources()[0], first_lane(context.active)), fetch, base);
  Access access;
  begin_access(access, instr, kMatrixRead, 4);
  Region region;
  const bool is_inside = context.active == kAllLanes && locate_shared(context, base + plan.lowest, access, region) &&
                         uint64_t{base} + plan.highest - region.start + kRowBytes <= region.size;
  const bool is_shown = is_inside && (context.watchers == 0 || announce_matrix(context, access, base, plan));
  const uint8_t* shared = context.block->shared_base() + base;
  const RowAddresses* core = plan.cores.data();
  for (const Row& result : instr->results()) {
    const RowAddresses& rows = *core++;
    if (!is_shown) [[unlikely]] {
      access.loaded = {&result, 1};
      read_by_lanes(context, access, base, rows);
      continue;
    }
    auto* to = context.row<uint8_t>(result);
#pragma GCC unroll 8
    for (size_t r = 0; r < std::tuple_size_v<RowAddresses>; ++r)
      std::memcpy(to + r * kRowBytes, shared + rows[r], kRowBytes);
  }
  return instr + 1;
}

/// The sources are scale-d, the metadata if it is sparse, then A, B and the accumulators, which are also the results.
template <void (*Multiply)(const Product&, const Operands&)>
const Instr* accumulate(Context& context, const Instr* instr) {
  static constexpr Fragment kZeros{};
  const Product product = product_of(instr);
  const Row* source = instr->sources().data();
  const bool adds = has_lane(context.predicate(*source++), first_lane(context.active));
  Operands operands;
  if (product.sparse) read_metadata(context, source, operands);

  alignas(64) std::array<Fragment, 4 + kMostFragments> transposed;
  Fragment* spare = transposed.data();
  const auto next_fragment = [&](bool transposes) -> const uint32_t* {
    const uint32_t* fragment = context.row<uint32_t>(*source++);
    if (!transposes) return fragment;
    transpose(fragment, spare->data());
    return spare++->data();
  };
  for (size_t i = 0; i < product.a_count(); ++i) operands.a[i] = next_fragment(product.transposes_a);
  for (size_t i = 0; i < product.b_count(); ++i) operands.b[i] = next_fragment(product.transposes_b);
  for (size_t i = 0; i < instr->result_count; ++i) {
    operands.d[i] = context.row<uint32_t>(instr->rows[i]);
    operands.c[i] = adds ? context.row<uint32_t>(source[i]) : kZeros.data();
  }
  Multiply(product, operands);
  return instr + 1;
}

Regs emit_fetch(Decoder& decoder, Reg descriptor, Fetch fetch) {
  Regs fragments(fetch.count);
  for (Reg& fragment : fragments) fragment = decoder.temporary(Width::k32);
  decoder.emit(&fetch_matrix, {Opcode::kOtherAccess, addressed_by(1), effect::kAsynchronous}, fragments, {descriptor},
               pack(fetch));
  return fragments;
}

/// Takes the literal scales and transpositions, which start at operand `next`.
void take_options(Decoder& decoder, Product& product, bool a_in_memory, size_t next) {
  const auto is = [&](int64_t yes, int64_t no) {
    const int64_t value = decoder.integer(next++);
    if (value != yes && value != no) decoder.reject("a scale must be 1 or -1, and a transposition 0 or 1");
    return value == yes;
  };
  if (product.d != Type::kS32) {
    const bool negates_a = is(-1, 1);
    product.negates = negates_a != is(-1, 1);
  }
  if (ptx::bits_of(product.a) == 16) {
    product.transposes_a = a_in_memory && is(1, 0);
    product.transposes_b = is(1, 0);
  }
  expect_operands(decoder, next);
}

void decode_mma_async(Decoder& decoder) {
  decoder.skip({"mma_async"});
  const Shape shape = take_shape(decoder);
  Product product{};
  product.sparse = decoder.take("sp");
  product.c = product.d = decoder.take_type();
  product.a = decoder.take_type();
  product.b = decoder.take_type();
  product.blocks = 1;
  complete_product(decoder, product, shape.k);
  if (shape.m != 64 || product.chunks != 2 || product.a == Type::kF64) decoder.reject("its shape");
  if (product.d != Type::kS32) decoder.declare(effect::kInexact);
  const bool a_in_memory = decoder.operand(1).kind != ptx::Operand::Kind::kVector;
  const size_t scale_d = product.sparse ? 5 : 3;
  take_options(decoder, product, a_in_memory, scale_d + 1);

  const unsigned tiles = shape.n / 8, per_tile = product.d == Type::kF16 ? 2 : 4;
  const Regs accumulators = matrix_results(decoder, 0, product.d, size_t{tiles} * per_tile);
  Regs shared_sources = product.sparse ? take_metadata(decoder, 3, product) : Regs();
  shared_sources.insert(shared_sources.begin(), decoder.source(scale_d, Type::kPred));
  const Regs a = a_in_memory ? emit_fetch(decoder, decoder.source(1, Type::kB64), {0, 2, 4, true, product.transposes_a})
                             : matrix_sources(decoder, 1, product.a, 4);
  shared_sources.insert(shared_sources.end(), a.begin(), a.end());

  // An operation has at most 255 sources, so the widest sparse products take two.
  const auto chunks = static_cast<uint8_t>(product.b_chunks());
  for (unsigned first = 0; first < tiles; first += product.tiles) {
    product.tiles = static_cast<uint8_t>(std::min<unsigned>(tiles - first, kMostFragments / chunks));
    const auto from = accumulators.begin() + ptrdiff_t{first} * per_tile;
    const Regs results(from, from + ptrdiff_t{product.tiles} * per_tile);
    const Fetch fetch = {static_cast<uint8_t>(first), chunks, static_cast<uint8_t>(product.b_count()), false,
                         product.transposes_b};
    const Regs b = emit_fetch(decoder, decoder.source(2, Type::kB64), fetch);
    Regs sources = shared_sources;
    sources.insert(sources.end(), b.begin(), b.end());
    sources.insert(sources.end(), results.begin(), results.end());
    const Flow flow = {Flow::Rule::kCustom, static_cast<uint8_t>(product.sparse ? 0b11 : 0b1)};
    const Handler wide = wide_product_handler(product);
    Operation& op = decoder.emit_collective(wide != nullptr ? wide : accumulate<multiply>,
                                            {Opcode::kMatrixProduct, flow, effect::kAsynchronous}, results, sources,
                                            whole_warp(decoder), pack(product));
    op.detail.set_types(product.d, product.a);
    op.first_held = static_cast<uint8_t>(shared_sources.size() - a.size());
    op.held_count = static_cast<uint8_t>(a_in_memory ? 0 : a.size());
    decoder.shadow(accumulate<multiply_shadows>);
  }
}

}  // namespace

void add_wgmma(InstructionTable& table) {
  table.add("wgmma", decode_mma_async, [](const Decoder& decoder) { return decoder.has("mma_async"); });
}

}  // namespace wg::engine::matrix
