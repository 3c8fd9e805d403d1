// wgmma.mma_async, dense and sparse. Each warp computes its own 16 rows, at once.
//
// A statement is an operation for each descriptor, which fetches the matrix into temporary fragments, and then the
// product. A core matrix in shared memory, 8 rows of 16 bytes, is one fragment as it stands.
#include <algorithm>
#include <cstring>

#include "engine/isa/matrix/matrix.h"
#include "engine/simt/access.h"

namespace wg::engine::matrix {
namespace {

constexpr uint32_t kRowBytes = 16;
constexpr MemoryOp kMatrixRead{.space = ptx::Space::kShared, .agent = Agent::kMatrix};

/// PTX ISA, "Matrix Descriptor Format" and "Shared Memory Matrix Layout".
class Descriptor {
 public:
  Descriptor(uint64_t bits, bool transposed)
      : start_(offset(bits)),
        leading_(offset(bits >> 16)),
        stride_(offset(bits >> 32)),
        base_(bits >> 49 & 7),
        log_width_(-(bits >> 62) & 3),
        transposed_(transposed) {}

  /// Where the core matrix for 8 rows of A or columns of B, and one fragment along K, would start without swizzling.
  uint32_t core_matrix(uint32_t tile, uint32_t chunk) const {
    if (log_width_ == 0) return start_ + tile * stride_ + chunk * leading_;
    const uint32_t along = transposed_ ? tile : chunk, across = transposed_ ? chunk : tile;
    return start_ + across * stride_ + (along & width_mask()) * kRowBytes + (along >> log_width_) * leading_;
  }

  uint32_t row(uint32_t core_matrix, uint32_t index) const {
    const uint32_t plain = core_matrix + (index * kRowBytes << log_width_);
    return (plain ^ (((plain >> 7) - base_) & width_mask()) * kRowBytes) & kAddressMask;
  }

 private:
  static constexpr uint32_t kAddressMask = 0x3ffff;

  static uint32_t offset(uint64_t field) { return (field << 4) & kAddressMask; }
  uint32_t width_mask() const { return (1U << log_width_) - 1; }

  uint32_t start_, leading_, stride_, base_;
  uint32_t log_width_;  // of the swizzle, in units of 16 bytes
  bool transposed_;
};

struct Fetch {
  uint8_t first_tile, chunks;
  bool is_a, transposed;
};

using RowAddresses = std::array<uint32_t, 8>;

[[gnu::noinline]] void read_by_lanes(Context& context, Access& access, const RowAddresses& rows) {
  std::array<uint64_t, kWarpSize> addresses;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = kSharedWindow + rows[lane / 4] + lane % 4 * 4;
  uint32_t* to = context.row<uint32_t>(access.loaded[0]);
  access_memory(context, access, addresses.data(), context.active, 4, [to](const Access& valid) {
    for (const unsigned lane : lanes_of(valid.lanes)) std::memcpy(&to[lane], valid.pointer(lane), 4);
  });
}

/// The rows of one fetch, to be shown to the observers as a few long pieces and not as one access for each register.
class RowSet {
 public:
  static constexpr uint32_t kMostBytes = 1 << 18;

  /// The rows lie from `lowest` to `highest`.
  RowSet(std::span<const RowAddresses> cores, uint32_t lowest, uint32_t highest)
      : first_(lowest / kWordBytes), end_(highest / kWordBytes + 1) {
    std::fill(&bits_[first_], &bits_[end_], 0);
    for (const RowAddresses& rows : cores) {
      const auto bit_of = [](uint32_t row) { return uint64_t{1} << row / kRowBytes % 64; };
      // Its rows rise, and mostly lie in one word.
      if (rows.front() / kWordBytes == rows.back() / kWordBytes) {
        uint64_t all = 0;
        for (const uint32_t row : rows) all |= bit_of(row);
        bits_[rows.front() / kWordBytes] |= all;
      } else {
        for (const uint32_t row : rows) bits_[row / kWordBytes] |= bit_of(row);
      }
    }
  }

  /// Returns whether that was enough. If not, some observer follows a value in them, and must see it reach its
  /// register.
  bool announce_pieces(Context& context, Access access) const {
    const unsigned rows = rows_in_piece();
    uint32_t total = 0;
    for (uint32_t word = first_; word < end_; ++word) total += std::popcount(bits_[word]) * kRowBytes;
    for (Observer& observer : observers_of(context, Event::kStaging)) observer.on_staging(total);
    begin_access(access, access.instr, access.op, rows * kRowBytes);
    access.issuers = kAllLanes;
    access.contiguous = false;
    access.staged_at = 0;
    access.offsets = {};
    unsigned count = 0;
    const auto flush = [&] {
      access.lanes = kAllLanes >> (kWarpSize - count);
      announce(context, access);
      access.staged_at += std::exchange(count, 0) * access.bytes;
    };
    const uint64_t starts = rows == 64 ? 1 : ~uint64_t{0} / ((uint64_t{1} << rows) - 1);
    for (uint32_t word = first_; word < end_; ++word) {
      for (uint64_t left = bits_[word] & starts; left != 0; left &= left - 1) {
        access.offsets[count++] = word * kWordBytes + std::countr_zero(left) * kRowBytes;
        if (count == kWarpSize) flush();
      }
    }
    if (count != 0) flush();
    for (const Observer& observer : observers_of(context, Event::kStaging)) {
      if (observer.follows_staged_bytes()) return false;
    }
    return true;
  }

 private:
  static constexpr uint32_t kWordBytes = 64 * kRowBytes;

  /// The largest power of two for which every aligned group of so many rows is whole or absent.
  unsigned rows_in_piece() const {
    uint64_t edges = 0;
    for (uint32_t word = first_; word < end_; ++word) edges |= bits_[word] ^ bits_[word] << 1;
    unsigned rows = 64;
    for (edges &= ~uint64_t{1}; edges != 0; edges &= edges - 1)
      rows = std::min(rows, 1U << std::countr_zero(static_cast<unsigned>(std::countr_zero(edges))));
    return rows;
  }

  uint32_t first_, end_;
  std::array<uint64_t, kMostBytes / kWordBytes + 1> bits_;
};

/// The source is a descriptor, and the results are fragments in the order of Operands.
struct FetchMatrix {
  template <Simd>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto fetch = unpack<Fetch>(Imm{instr->imm});
    const Descriptor descriptor(context.value(instr->sources()[0], first_lane(context.active)), fetch.transposed);
    const auto log_chunks = static_cast<unsigned>(std::countr_zero(fetch.chunks));
    std::array<RowAddresses, kMostFragments> storage;
    const std::span cores = std::span(storage).first(instr->result_count);
    uint32_t lowest = UINT32_MAX, highest = 0;
    for (uint32_t i = 0; i < cores.size(); ++i) {
      const uint32_t core = fetch.is_a
                                ? descriptor.core_matrix(context.warp->index % 4 * 2 + i % 2, i / 2)
                                : descriptor.core_matrix(fetch.first_tile + (i >> log_chunks), i & (fetch.chunks - 1U));
      for (uint32_t r = 0; r < cores[i].size(); ++r) cores[i][r] = descriptor.row(core, r);
    }
    for (const uint32_t row : std::span(cores[0].data(), cores.size() * cores[0].size())) {
      lowest = std::min(lowest, row);
      highest = std::max(highest, row);
    }
    Access access;
    begin_access(access, instr, kMatrixRead, 4);
    Region region;
    const bool is_inside = context.active == kAllLanes && locate_shared(context, lowest, access, region) &&
                           uint64_t{highest} - region.start + kRowBytes <= region.size;
    const bool is_shown =
        is_inside && (context.watchers == 0 || RowSet(cores, lowest, highest).announce_pieces(context, access));
    const uint8_t* shared = context.block->shared_base();
    for (uint32_t i = 0; i < cores.size(); ++i) {
      if (!is_shown) [[unlikely]] {
        access.loaded = instr->results().subspan(i, 1);
        read_by_lanes(context, access, cores[i]);
        continue;
      }
      auto* to = context.row<uint8_t>(instr->rows[i]);
      const size_t rows = cores[i].size();
#pragma GCC unroll 8
      for (size_t r = 0; r < rows; ++r) std::memcpy(to + r * kRowBytes, shared + cores[i][r], kRowBytes);
    }
    return instr + 1;
  }
};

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

Regs emit_fetch(Decoder& decoder, Reg descriptor, Fetch fetch, size_t count) {
  Regs fragments(count);
  for (Reg& fragment : fragments) fragment = decoder.temporary(Width::k32);
  decoder.emit(simd_handler<FetchMatrix>(), {Opcode::kOtherAccess, addressed_by(1), effect::kAsynchronous}, fragments,
               {descriptor}, pack(fetch));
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
  const Regs a = a_in_memory ? emit_fetch(decoder, decoder.source(1, Type::kB64), {0, 2, true, product.transposes_a}, 4)
                             : matrix_sources(decoder, 1, product.a, 4);
  shared_sources.insert(shared_sources.end(), a.begin(), a.end());

  // An operation has at most 255 sources, so the widest sparse products take two.
  const auto chunks = static_cast<uint8_t>(product.b_chunks());
  for (unsigned first = 0; first < tiles; first += product.tiles) {
    product.tiles = static_cast<uint8_t>(std::min<unsigned>(tiles - first, kMostFragments / chunks));
    const auto from = accumulators.begin() + ptrdiff_t{first} * per_tile;
    const Regs results(from, from + ptrdiff_t{product.tiles} * per_tile);
    const Fetch fetch = {static_cast<uint8_t>(first), chunks, false, product.transposes_b};
    const Regs b = emit_fetch(decoder, decoder.source(2, Type::kB64), fetch, product.b_count());
    Regs sources = shared_sources;
    sources.insert(sources.end(), b.begin(), b.end());
    sources.insert(sources.end(), results.begin(), results.end());
    const Flow flow = {Flow::Rule::kCustom, static_cast<uint8_t>(product.sparse ? 0b11 : 0b1)};
    Operation& op = decoder.emit_collective(accumulate<multiply>, {Opcode::kMatrixProduct, flow, effect::kAsynchronous},
                                            results, sources, whole_warp(decoder), pack(product));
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
