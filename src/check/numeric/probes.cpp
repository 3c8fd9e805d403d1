#include "check/numeric/probes.h"

#include <algorithm>
#include <cmath>

#include "check/numeric/number_checker.h"
#include "engine/ir/def_use.h"
#include "engine/isa/lane_handlers.h"
#include "engine/passes/instrumentation.h"
#include "engine/simt/signs.h"

namespace wg::check {
namespace {

using engine::Context;
using engine::Instr;
using engine::Listing;
using engine::Opcode;
using engine::Operation;
using engine::Reg;
using engine::Width;

/// Strides are even or small. Hashes and random generators multiply by odd numbers, and add large ones.
constexpr uint32_t kLargestOddStride = 15, kLargestOffset = 1 << 16;

/// Takes the place of a 32-bit operation's handler, so that watching it costs no further dispatch. `imm` is
/// the count of a shift, and otherwise the flags for a birth.
template <Opcode Op>
struct WatchedOperation {
  template <engine::Simd Level>
  static const Instr* run(Context& context, const Instr* instr) {
    const auto* a = context.row<uint32_t>(instr->op[1]);
    const auto* b = context.row<uint32_t>(instr->op[Op == Opcode::kShiftLeft ? 1 : 2]);
    const auto* c = context.row<uint32_t>(instr->op[Op == Opcode::kMultiplyAdd ? 3 : 1]);
    const auto shift = static_cast<uint32_t>(instr->imm);
    alignas(64) std::array<uint32_t, engine::kWarpSize> results;
    alignas(64) std::array<uint32_t, engine::kWarpSize> suspects;  // the top bit is set if it may have overflowed
    for (unsigned lane = 0; lane < engine::kWarpSize; ++lane) {
      const uint32_t x = a[lane], y = b[lane];
      if constexpr (Op == Opcode::kAdd) {
        results[lane] = x + y;
        suspects[lane] = (x ^ (x + y)) & (y ^ (x + y));
      } else if constexpr (Op == Opcode::kSubtract) {
        results[lane] = x - y;
        suspects[lane] = (x ^ y) & (x ^ (x - y));
      } else if constexpr (Op == Opcode::kShiftLeft) {
        results[lane] = x << shift;
        suspects[lane] = static_cast<int32_t>(x << shift) >> shift != static_cast<int32_t>(x) ? UINT32_MAX : 0;
      } else {
        const uint32_t addend = Op == Opcode::kMultiplyAdd ? c[lane] : 0;
        const auto rounded = [](uint32_t word) { return static_cast<float>(static_cast<int32_t>(word)); };
        results[lane] = x * y + addend;
        suspects[lane] = std::abs(rounded(x) * rounded(y) + rounded(addend)) > 0x1.fp30F ? UINT32_MAX : 0;
      }
    }
    if (engine::sign_bits<Level>(suspects.data()) != 0) [[unlikely]]
      tell(context, instr);
    engine::write_row(context.row<uint32_t>(instr->op[0]), results.data(), context.active);
    return instr + 1;
  }

  [[gnu::noinline, gnu::cold]] static void tell(Context& context, const Instr* instr) {
    if (NumberChecker* checker = NumberChecker::of(context))
      checker->on_wrap(context, *instr, Op == Opcode::kShiftLeft ? kHashLike : static_cast<Origin>(instr->imm));
  }
};

engine::Handler watched_handler(Opcode opcode) {
  switch (opcode) {
    case Opcode::kAdd:
      return engine::simd_handler<WatchedOperation<Opcode::kAdd>>();
    case Opcode::kSubtract:
      return engine::simd_handler<WatchedOperation<Opcode::kSubtract>>();
    case Opcode::kMultiply:
      return engine::simd_handler<WatchedOperation<Opcode::kMultiply>>();
    case Opcode::kMultiplyAdd:
      return engine::simd_handler<WatchedOperation<Opcode::kMultiplyAdd>>();
    default:
      return engine::simd_handler<WatchedOperation<Opcode::kShiftLeft>>();
  }
}

bool is_word(ptx::Type type) { return type == ptx::Type::kS32 || type == ptx::Type::kU32 || type == ptx::Type::kB32; }

bool can_wrap(const Listing& listing, const Operation& op) {
  const Opcode opcode = op.detail.opcode;
  return opcode >= Opcode::kAdd && opcode <= Opcode::kShiftLeft && opcode != Opcode::kAddImmediate &&
         is_word(op.detail.source_type) && listing.results(op)[0].width == Width::k32;
}

/// Whether a wrapped source would still be one in the result.
bool passes_wraps(const Listing& listing, const Operation& op) {
  const bool selects = op.is(Opcode::kCompute) && op.flow.rule == engine::Flow::Rule::kMove && op.source_count == 3 &&
                       listing.sources(op)[2].width == Width::kPred;
  return can_wrap(listing, op) || selects || op.is(Opcode::kCopy) || op.is(Opcode::kAddImmediate) ||
         op.is(Opcode::kShuffle) || op.is(Opcode::kButterfly) || op.flow.rule == engine::Flow::Rule::kOr;
}

bool looks_like_hash(const Listing& listing, const Operation& op) {
  const std::span<const Reg> sources = listing.sources(op);
  const bool multiplies = op.is(Opcode::kMultiply) || op.is(Opcode::kMultiplyAdd);
  for (size_t index = 0; index < sources.size(); ++index) {
    if (!sources[index].constant) continue;
    const auto size =
        static_cast<uint32_t>(std::abs(int64_t{static_cast<int32_t>(listing.constants[sources[index].id].bits)}));
    if (multiplies && index < 2 ? size % 2 == 1 && size > kLargestOddStride : size > kLargestOffset) return true;
  }
  return false;
}

void watch_integers(Listing& listing) {
  const engine::DefUse def_use(listing);
  std::vector<uint32_t> widened, used, mixed;
  for (const Operation& op : listing.operations) {
    const bool widens = is_word(op.detail.source_type) && listing.results(op).size() == 1 &&
                        listing.results(op)[0].width == Width::k64 && !ptx::is_float(op.detail.result_type);
    const bool interprets = (op.detail.source_type == ptx::Type::kS32 && !can_wrap(listing, op)) ||
                            (is_word(op.detail.source_type) && ptx::is_float(op.detail.result_type));
    if (widens) engine::add_registers(widened, listing.sources(op));
    if (widens || interprets || op.is(Opcode::kStackStore)) engine::add_registers(used, listing.sources(op));
    if (op.is(Opcode::kStore)) engine::add_registers(used, listing.sources(op).subspan(1));
    if (op.flow.rule == engine::Flow::Rule::kBitwise && std::ranges::none_of(listing.sources(op), &Reg::constant))
      engine::add_registers(mixed, listing.results(op));
    if (can_wrap(listing, op) && looks_like_hash(listing, op)) engine::add_registers(mixed, listing.results(op));
  }
  const auto follows = [&](const Operation& op, Reg reg) {
    return reg.width == Width::k32 && passes_wraps(listing, op);
  };
  const std::vector<bool> is_widened = def_use.backward_slice(widened, follows);
  const std::vector<bool> is_used = def_use.backward_slice(used, follows);
  const std::vector<bool> is_mixed = def_use.forward_slice(mixed, follows);
  for (Operation& op : listing.operations) {
    if (!can_wrap(listing, op)) continue;
    const uint32_t result = listing.results(op)[0].id;
    const bool hash_like = is_mixed[result] || op.is(Opcode::kShiftLeft);  // which also packs fields
    if (!(hash_like ? is_widened : is_used)[result]) continue;
    op.handler = watched_handler(op.detail.opcode);
    op.detail.watched = true;
    if (!op.is(Opcode::kShiftLeft)) op.imm = (hash_like ? kHashLike : 0) | (op.is(Opcode::kSubtract) ? kDifference : 0);
  }
}

/// `imm` is 1 before a product, and -1 after it.
const Instr* probe_product(Context& context, const Instr* instr) {
  if (NumberChecker* checker = NumberChecker::of(context)) {
    const auto step = instr->as<int64_t>();
    const Instr* product = instr + step;
    while (context.frame->function->detail(product).opcode != Opcode::kMatrixProduct) product += step;
    checker->watch_product(context, *product, step < 0);
  }
  return instr + 1;
}

void watch_products(Listing& listing) {
  // Sums of narrower products cannot overflow an f32, unless their scales are powers of two.
  const auto can_overflow = [](const Operation& op) {
    const ptx::Type from = op.detail.source_type;
    return op.is(Opcode::kMatrixProduct) &&
           (op.detail.result_type == ptx::Type::kF16 || from == ptx::Type::kBf16 || from == ptx::Type::kTf32 ||
            from == ptx::Type::kF64 || from == ptx::Type::kUe8m0);
  };
  if (std::ranges::none_of(listing.operations, can_overflow)) return;
  listing.rewrite([&](uint32_t at, std::vector<Operation>& output) {
    const Operation& op = listing.operations[at];
    if (can_overflow(op)) output.push_back(engine::instrumentation(&probe_product, 1, op));
    output.push_back(op);
    if (can_overflow(op)) output.push_back(engine::instrumentation(&probe_product, UINT64_MAX, op));
  });
}

}  // namespace

void add_numeric_probes() {
  engine::add_instrumenter([](const engine::DecodedFunction& function) {
    watch_integers(function.listing);
    watch_products(function.listing);
  });
}

}  // namespace wg::check
