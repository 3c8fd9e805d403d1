// tcgen05.mma in all its forms: dense and sparse, block-scaled, weight-stationary, and for pairs of blocks.
//
// One lane issues the whole product. B is widened once, and each quarter of each block then works alone: it takes its
// rows of A, and its metadata and scales from its own lanes of tensor memory.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "engine/isa/small_floats.h"
#include "engine/isa/tensor_memory/sums.h"

namespace wg::engine::tensor_memory {
namespace {

/// The sources of the operation. Those that a statement lacks are 0.
enum Source : uint8_t { kD, kA, kB, kDescriptor, kMetadata, kScalesA, kScalesB, kAdds, kZeroColumns, kDisabledLanes };

constexpr uint32_t kMostScales = 6, kMostColumns = 256;

struct Scratch {
  alignas(64) std::array<float, kMostDepth * kWarpSize> a, stored_a, scaled_a;
  alignas(64) std::array<float, kMostDepth * kColumnsInPlane> b, scaled_b;
  std::array<std::array<float, kWarpSize>, kMostScales> a_scales;
  std::array<std::array<float, kMostColumns>, kMostScales> b_scales;
  std::array<LaneMask, kMostDepth> present;  // the rows of a sparse A that have an element at each step
  std::array<Strip, 16> words;
};

/// Some bits of a cell.
struct Field {
  TensorCell cell;
  uint32_t shift, bits;

  uint32_t in(TensorMemory& memory) const { return (memory.at(cell) & mask()) >> shift; }
  uint32_t mask() const { return UINT32_MAX >> (32 - bits) << shift; }
};

class Product {
 public:
  Product(const Issue& issue, const ProductForm& form)
      : issue_(issue), form_(form), d_(issue.source(kD)), zero_columns_(issue.source(kZeroColumns)) {}

  void run(std::span<Block> blocks) {
    if (!has_valid_operands()) return;
    const SharedMatrix::Form a_form = form_.shared_form(true, form_.block_rows());
    const SharedMatrix::Form b_form = form_.shared_form(false, b_rows());
    if ((!form_.op.a_in_tensor_memory && !SharedMatrix::is_valid(issue_, issue_.source(kA), a_form)) ||
        !SharedMatrix::is_valid(issue_, issue_.source(kB), b_form))
      return;
    const uint32_t block_bytes = a_form.bytes() + b_form.bytes();
    begin_staging(issue_, form_.op.group * block_bytes);
    for (uint32_t index = 0; index < blocks.size(); ++index) {
      b_[index] = {issue_, blocks[index], issue_.source(kB), b_form, index * block_bytes};
      if (!form_.op.a_in_tensor_memory)
        a_[index] = {issue_, blocks[index], issue_.source(kA), a_form, index * block_bytes + b_form.bytes()};
    }
    widen_b();
    for (uint32_t index = 0; index < blocks.size(); ++index) run_block(blocks[index], index);
  }

 private:
  static Scratch& thread_scratch() {
    thread_local const auto kScratch = std::make_unique<Scratch>();
    return *kScratch;
  }

  /// That each block holds.
  uint32_t b_rows() const { return form_.n / form_.op.group + zero_columns_.shift(); }
  uint32_t column_of(Source source) const { return Address(issue_.source(source)).column; }
  bool accumulates() const { return issue_.source(kAdds) != 0; }
  QuarterPart part_of(uint32_t quarter) const { return form_.part(quarter, d_.lane); }
  LaneMask enabled_lanes(uint32_t block, uint32_t quarter) const {
    const size_t disabled = kDisabledLanes + block * kQuarters + quarter;
    return part_of(quarter).lanes() & ~(disabled < issue_.instr->source_count ? issue_.source(disabled) : 0);
  }

  bool has_valid_operands() const {
    const auto starts_with_d = [&](bool is_used, Source source) {
      return !is_used || Address(issue_.source(source)).lane == d_.lane;
    };
    if (d_.lane != 0 && (d_.lane != 16 || !form_.uses_half_the_lanes())) {
      issue_.report({.kind = report::Kind::kMisaligned,
                     .text = fmt::format("the accumulator of a product with {} rows starts at lane {} of tensor memory",
                                         form_.m, d_.lane)});
    } else if (!starts_with_d(form_.op.a_in_tensor_memory, kA) || !starts_with_d(form_.op.is_sparse, kMetadata)) {
      issue_.report(
          {.kind = report::Kind::kMisaligned,
           .text = "a product's A or its metadata starts at another lane of tensor memory than its accumulator"});
    } else if (zero_columns_.shift() > (form_.m == 32 ? 16 : 32)) {
      issue_.fail(fmt::format("a product shifts the columns of B by {}, which is too far", zero_columns_.shift()));
    } else {
      return true;
    }
    return false;
  }

  /// The scale for one part of K, of a row of A or a column of B. `index` counts from the first that the quarter can
  /// use. Each 32 have a column, and the scales beyond the fourth byte lie behind those of all.
  Field scale_field(bool is_a, uint32_t quarter, uint32_t index, uint32_t scale) const {
    const uint32_t byte = (is_a ? form_.a_scale_byte : form_.b_scale_byte) + scale;
    const uint32_t step = !is_a && part_of(quarter).columns > 128 ? 8 : 4;
    const uint32_t column = column_of(is_a ? kScalesA : kScalesB) + index / kWarpSize + byte / 4 * step;
    return {{quarter, column, index % kWarpSize}, byte % 4 * 8, 8};
  }

  /// One half of a lane's metadata. For wide elements, a cell has the same half of two rows that are 8 apart.
  Field metadata_field(uint32_t quarter, unsigned lane, uint32_t half) const {
    const uint32_t column = column_of(kMetadata) + form_.selector;
    if (form_.element_bits() <= 8) return {{quarter, column + half, lane}, 0, 32};
    return {{quarter, column, (lane & ~8U) | half << 3}, (lane & 8) * 2, 16};
  }

  void add_scale_areas(Areas& areas, bool is_a, uint32_t quarter, uint32_t first, uint32_t count) const {
    const auto column = [&](uint32_t index, uint32_t scale) {
      return scale_field(is_a, quarter, index, scale).cell.column;
    };
    for (const uint32_t scale : {0U, form_.scales - 1}) {
      if (scale != 0 && column(first, scale) == column(first, 0)) break;
      areas.add({quarter, kAllLanes >> (kWarpSize - std::min(count, kWarpSize)), column(first, scale),
                 column(first + count - 1, scale) + 1});
    }
  }

  Areas areas_of(uint32_t block) const {
    Areas areas;
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
      const QuarterPart part = part_of(quarter);
      if (form_.op.a_in_tensor_memory)
        areas.add({quarter, part.lanes(), column_of(kA), column_of(kA) + form_.a_words()});
      if (form_.op.is_sparse) {
        areas.add({quarter, part.lanes(), metadata_field(quarter, 0, 0).cell.column,
                   metadata_field(quarter, 0, 1).cell.column + 1});
      }
      if (form_.scales != 0) {
        add_scale_areas(areas, true, quarter, part.first_row, part.rows);
        add_scale_areas(areas, false, quarter, 0, part.columns);
      }
      areas.add({quarter, enabled_lanes(block, quarter), d_.column, d_.column + part.columns,
                 accumulates() ? Use::kAtomic : Use::kWrite});
    }
    return areas;
  }

  void widen_b() {
    for (uint32_t block = 0; block < form_.op.group; ++block) {
      for (uint32_t first = 0; first < b_rows(); first += kWarpSize) {
        b_[block].read(first, std::min(b_rows() - first, kWarpSize), 0, scratch_.words.data());
        widen(form_, form_.b, scratch_.words.data(), form_.b_words(), &scratch_.b[block * b_rows() + first],
              kColumnsInPlane);
      }
    }
    for (uint32_t column = 0; column < form_.n && zero_columns_.any(); ++column) {
      for (size_t step = 0; step < form_.depth && zero_columns_.has(form_, column); ++step)
        scratch_.b[step * kColumnsInPlane + zero_columns_.shift() + column] = 0;
    }
  }

  void run_block(Block& block, uint32_t index) {
    const Areas areas = areas_of(index);
    if (!issue_.is_allocated(block, areas.all())) return;
    const uint64_t chain = uint64_t{static_cast<uint32_t>(issue_.source(kD))} << 32 | form_.m << 20 | form_.n << 8 |
                           static_cast<uint32_t>(form_.op.kind);
    issue_.announce({.instr = issue_.instr,
                     .action = TensorAction::kProduct,
                     .agent = Agent::kTensorCore,
                     .owner = &block,
                     .issuers = issue_.lanes,
                     .areas = areas.all(),
                     .reads_staged = true,
                     .chain = chain,
                     .follow = [&](MarkStore& marks) { follow(marks, index); }});
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) run_quarter(block, index, quarter);
    if (form_.op.shifts_a) shift_down(issue_, block, column_of(kA));
  }

  void widen_a(TensorMemory& memory, uint32_t block, uint32_t quarter) {
    const QuarterPart part = part_of(quarter);
    const Strip* words = scratch_.words.data();
    if (form_.op.a_in_tensor_memory) {
      words = &memory.strips[quarter][column_of(kA)];
    } else {
      a_[block].read(part.first_row, part.rows, part.first_lane, scratch_.words.data());
    }
    widen(form_, form_.a, words, form_.a_words(), (form_.op.is_sparse ? scratch_.stored_a : scratch_.a).data(),
          kWarpSize);
    if (form_.op.is_sparse) spread_sparse_a(memory, quarter);
    for (float& element : std::span(scratch_.a).first(form_.negates ? form_.depth * kWarpSize : 0)) element = -element;
  }

  /// Two bits of metadata say where among four units a stored one belongs. A unit is a pair of 4-bit elements, half a
  /// tf32, or else one element (PTX ISA, "Sparse Matrices").
  void spread_sparse_a(TensorMemory& memory, uint32_t quarter) {
    std::fill_n(scratch_.a.begin(), form_.depth * kWarpSize, 0);
    scratch_.present = {};
    const uint32_t bits = form_.element_bits(), unit_bits = std::clamp(bits, 8U, 16U);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const Field low = metadata_field(quarter, lane, 0);
      const uint64_t metadata = low.in(memory) | uint64_t{metadata_field(quarter, lane, 1).in(memory)} << low.bits;
      for (uint32_t stored = 0; stored < form_.depth / 2; ++stored) {
        const uint32_t unit = stored * bits / unit_bits;
        const uint32_t step =
            ((unit / 2 * 4 + (metadata >> (2 * unit) & 3)) * unit_bits + stored * bits % unit_bits) / bits;
        scratch_.a[step * kWarpSize + lane] = scratch_.stored_a[stored * kWarpSize + lane];
        scratch_.present[step] |= lane_bit(lane);
      }
    }
  }

  /// Each quarter has its own copy of B's scales. They are applied again only if that differs from the last.
  void apply_scales(TensorMemory& memory, uint32_t quarter, const float* b) {
    const QuarterPart part = part_of(quarter);
    const auto read = [&](bool is_a, uint32_t first, uint32_t scale, float* to) {
      const Field field = scale_field(is_a, quarter, first, scale);
      widen_scales(form_.scale, memory.strips[quarter][field.cell.column], field.shift, to);
    };
    bool differs = std::exchange(scaled_b_, b) != b;
    const uint32_t span = form_.depth / form_.scales;
    for (uint32_t scale = 0; scale < form_.scales; ++scale) {
      read(true, part.first_row, scale, scratch_.a_scales[scale].data());
      const size_t start = size_t{scale} * span * kWarpSize;
      scale_planes(&scratch_.a[start], scratch_.a_scales[scale].data(), span, kWarpSize, kWarpSize,
                   &scratch_.scaled_a[start]);
      for (uint32_t first = 0; first < part.columns; first += kWarpSize) {
        std::array<float, kWarpSize> scales;
        read(false, first, scale, scales.data());
        differs |= !std::equal(scales.begin(), scales.end(), &scratch_.b_scales[scale][first]);
        std::ranges::copy(scales, &scratch_.b_scales[scale][first]);
      }
    }
    for (uint32_t scale = 0; scale < form_.scales && differs; ++scale) {
      const size_t start = size_t{scale} * span * kColumnsInPlane;
      scale_planes(b + start, scratch_.b_scales[scale].data(), span, part.columns, kColumnsInPlane,
                   &scratch_.scaled_b[start]);
    }
  }

  void run_quarter(Block& block, uint32_t index, uint32_t quarter) {
    TensorMemory& memory = *block.tensor_memory;
    const QuarterPart part = part_of(quarter);
    const float* const b = &scratch_.b[zero_columns_.shift() + part.first_column];
    widen_a(memory, index, quarter);
    if (form_.scales != 0) apply_scales(memory, quarter, b);
    // A scaled factor can overflow where the product does not, and a gap in a sparse A is no zero to an infinity.
    const auto recompute = [&](unsigned lane, uint32_t column, float old) {
      double sum = old;
      bool is_from_finite = std::isfinite(old);
      for (size_t step = 0; step < form_.depth; ++step) {
        if (form_.op.is_sparse && !has_lane(scratch_.present[step], lane)) continue;
        double term = double{scratch_.a[step * kWarpSize + lane]} * b[step * kColumnsInPlane + column];
        if (const size_t scale = step * form_.scales / form_.depth; form_.scales != 0)
          term *= double{scratch_.a_scales[scale][lane]} * scratch_.b_scales[scale][column];
        is_from_finite &= std::isfinite(term);
        sum += term;
      }
      const auto total = static_cast<float>(sum);
      const float held = form_.d == Type::kF16 ? half_to_float(float_to_half(total)) : total;
      if (is_from_finite && std::isinf(held)) {
        for (Observer& observer : observers_of(issue_.context, Event::kNonFinite)) {
          observer.on_tensor_overflow(
              issue_.context,
              {issue_.instr, issue_.lanes, &block, {quarter, d_.column + column, lane}, form_.d, held < 0});
        }
      }
      return total;
    };
    add_products({.a = (form_.scales != 0 ? scratch_.scaled_a : scratch_.a).data(),
                  .b = form_.scales != 0 ? scratch_.scaled_b.data() : b,
                  .depth = form_.depth,
                  .columns = part.columns,
                  .d = &memory.strips[quarter][d_.column],
                  .lanes = enabled_lanes(index, quarter),
                  .type = form_.d,
                  .saturates = form_.saturates,
                  .accumulates = accumulates(),
                  .kept = 1.0F / static_cast<float>(1U << form_.op.halvings),
                  .recompute = recompute});
  }

  static void mix_in(MarkStore& marks, Mark& into, Mark more) {
    if (more.bits != 0) into = marks.mix(into, more);
  }
  static void mix_in(MarkStore& marks, Mark& into, const Field& field) {
    const Mark mark = marks.in_cell(field.cell);
    mix_in(marks, into, Mark{mark.bits & field.mask(), mark.origin});
  }

  Mark mark_of_row(MarkStore& marks, uint32_t block, uint32_t quarter, unsigned lane) const {
    const QuarterPart part = part_of(quarter);
    const uint32_t row = part.first_row + lane - part.first_lane;
    Mark mark;
    if (!form_.op.a_in_tensor_memory)
      a_[block].for_each_mark(marks, row, [&](uint32_t, Mark more) { mix_in(marks, mark, more); });
    for (uint32_t word = 0; word < form_.a_words() && form_.op.a_in_tensor_memory; ++word)
      mix_in(marks, mark, Field{{quarter, column_of(kA) + word, lane}, 0, 32});
    for (uint32_t half = 0; half < 2 && form_.op.is_sparse; ++half)
      mix_in(marks, mark, metadata_field(quarter, lane, half));
    for (uint32_t scale = 0; scale < form_.scales; ++scale) mix_in(marks, mark, scale_field(true, quarter, row, scale));
    return mark;
  }

  /// A cell of the result gets the marks of its row of A and its column of B, even where the other factor is zero.
  void follow(MarkStore& marks, uint32_t block) const {
    std::array<Mark, kMostColumns> in_b{};
    for (uint32_t column = 0; column < form_.n; ++column) {
      const uint32_t row = column + zero_columns_.shift();
      if (zero_columns_.has(form_, column)) continue;
      b_[row / b_rows()].for_each_mark(marks, row % b_rows(),
                                       [&](uint32_t, Mark more) { mix_in(marks, in_b[column], more); });
    }
    std::array<std::array<Mark, kWarpSize>, kQuarters> rows{};
    std::array<std::array<Mark, kMostColumns>, kQuarters> columns{};
    std::array<LaneMask, kQuarters> marked_rows{};
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
      const QuarterPart part = part_of(quarter);
      for (const unsigned lane : lanes_of(enabled_lanes(block, quarter))) {
        rows[quarter][lane] = mark_of_row(marks, block, quarter, lane);
        if (rows[quarter][lane].bits != 0) marked_rows[quarter] |= lane_bit(lane);
      }
      for (uint32_t column = 0; column < part.columns; ++column) {
        Mark& mark = columns[quarter][column] = in_b[part.first_column + column];
        for (uint32_t scale = 0; scale < form_.scales; ++scale)
          mix_in(marks, mark, scale_field(false, quarter, column, scale));
      }
    }
    marks.clear_written();
    for (uint32_t quarter = 0; quarter < kQuarters; ++quarter) {
      const LaneMask enabled = enabled_lanes(block, quarter);
      for (uint32_t column = 0, count = part_of(quarter).columns; column < count; ++column) {
        const Mark across = columns[quarter][column];
        for (const unsigned lane : lanes_of(across.bits != 0 ? enabled : marked_rows[quarter]))
          marks.mark_cell({quarter, d_.column + column, lane}, across.bits != 0 ? across : rows[quarter][lane]);
      }
    }
  }

  const Issue& issue_;
  const ProductForm& form_;
  const Address d_;
  const ZeroColumns zero_columns_;
  Scratch& scratch_ = thread_scratch();
  std::array<SharedMatrix, 2> a_, b_;  // of each block
  const float* scaled_b_ = nullptr;    // the columns that Scratch::scaled_b starts with
};

void multiply(const Issue& issue) {
  const auto op = unpack<ProductOp>(Imm{issue.instr->imm});
  const std::span<Block> blocks = issue.blocks(op.group);
  if (blocks.empty()) return;
  if (const auto form = ProductForm::of(issue, op, static_cast<uint32_t>(issue.source(kDescriptor))))
    Product(issue, *form).run(blocks);
}

uint8_t take_scale_count(Decoder& decoder, ProductKind kind) {
  if (decoder.take("block_scale") != (kind >= ProductKind::kMxf8f6f4))
    decoder.reject("its kind and .block_scale do not agree");
  if (kind < ProductKind::kMxf8f6f4) return 0;
  if (kind == ProductKind::kMxf4nvf4 && decoder.take_one_of({"scale_vec::4X", "block16"})) return 4;
  const bool has_one = kind == ProductKind::kMxf8f6f4;
  if (!decoder.take_one_of({has_one ? "scale_vec::1X" : "scale_vec::2X", "block32"}) && kind == ProductKind::kMxf4nvf4)
    decoder.reject("it needs the size of its blocks");
  return has_one ? 1 : 2;
}

void decode_product(Decoder& decoder) {
  decoder.skip({"mma"});
  const std::optional<unsigned> kind = decoder.take_one_of(
      {"kind::f16", "kind::tf32", "kind::f8f6f4", "kind::i8", "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"});
  if (!kind) decoder.reject("its kind");
  ProductOp op{.kind = static_cast<ProductKind>(*kind),
               .group = take_group(decoder),
               .scales = take_scale_count(decoder, static_cast<ProductKind>(*kind)),
               .a_in_tensor_memory = decoder.operand(1).kind == ptx::Operand::Kind::kAddress,
               .is_sparse = decoder.take("sp"),
               .is_weight_stationary = decoder.take("ws"),
               .shifts_a = decoder.take("ashift")};
  if (op.shifts_a && !op.a_in_tensor_memory) decoder.reject(".ashift needs A in tensor memory");
  // A collector only caches a factor, which may be read from memory again all the same.
  static_cast<void>(decoder.take_prefixed("collector::"));

  Regs sources(kDisabledLanes, decoder.constant(0, Width::k32));
  size_t next = 0;
  sources[kD] = take_address(decoder, next++);
  sources[kA] = op.a_in_tensor_memory ? take_address(decoder, next++) : decoder.source(next++, Type::kB64);
  sources[kB] = decoder.source(next++, Type::kB64);
  if (op.is_sparse) sources[kMetadata] = take_address(decoder, next++);
  sources[kDescriptor] = decoder.source(next++, Type::kB32);
  if (op.scales != 0) {
    sources[kScalesA] = take_address(decoder, next++);
    sources[kScalesB] = take_address(decoder, next++);
  }
  if (decoder.operand(next).kind == ptx::Operand::Kind::kVector) {
    const Regs disabled = decoder.sources(decoder.operand(next++), Type::kB32);
    if (disabled.size() != size_t{kQuarters} * op.group) decoder.reject("it needs a bit for each lane");
    sources.insert(sources.end(), disabled.begin(), disabled.end());
  }
  sources[kAdds] = decoder.source(next++, Type::kPred);
  if (next < decoder.operand_count() && op.is_weight_stationary) {
    sources[kZeroColumns] = decoder.source(next, Type::kB64);
  } else if (next < decoder.operand_count()) {
    const auto halvings = static_cast<uint64_t>(decoder.integer(next));
    if (halvings > 15 || op.kind > ProductKind::kTf32) decoder.reject("its scale for the accumulator");
    op.halvings = static_cast<uint8_t>(halvings);
  }
  if (op.kind != ProductKind::kI8) decoder.declare(effect::kInexact);
  decoder.emit(&by_each_lane<multiply>, {Opcode::kOtherAccess, addressed_by(0xff), kEffects}, {}, sources, pack(op));
}

}  // namespace

void add_products(InstructionTable& table) {
  table.add("tcgen05", decode_product, [](const Decoder& decoder) { return decoder.has("mma"); });
}

}  // namespace wg::engine::tensor_memory
