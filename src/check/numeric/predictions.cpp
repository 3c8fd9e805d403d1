// --predict-overflow: finds the addresses whose offset is a product in 32 bits, which tests are too small to make wrap.
//
// From each access it walks back through 64-bit sums and constant factors to where a 32-bit value is widened. If that
// value is computed from a product of a parameter or a block's index, a probe before the access says at what size it
// would wrap.
#include <fmt/core.h>

#include <set>

#include "check/numeric/number_checker.h"
#include "check/numeric/probes.h"
#include "engine/ir/def_use.h"
#include "engine/passes/instrumentation.h"

namespace wg::check {
namespace {

/// It fits an operation's `imm`.
struct NarrowOffset {
  uint32_t unit_bytes = 1;
  uint32_t bits = 0;  // that its values have: 31 if it is signed
};

class OffsetFinder {
 public:
  using Found = std::pair<NarrowOffset, const engine::Operation*>;  // with the product

  explicit OffsetFinder(const engine::Listing& listing) : listing_(listing), def_use_(listing) {
    std::vector<uint32_t> sizes;
    for (const engine::Operation& op : listing.operations) {
      if (op.is(Opcode::kLoadParameter) || op.is(Opcode::kBlockValue) || op.is(Opcode::kStackLoad) ||
          op.is(Opcode::kLoad))
        engine::add_registers(sizes, listing.results(op));
    }
    grows_ = def_use_.forward_slice(sizes, engine::DefUse::kComputes);
  }

  /// The offset that wraps first.
  std::optional<Found> find(engine::Reg address) const {
    std::optional<Found> best;
    std::set<uint32_t> seen;
    for (std::vector<std::pair<engine::Reg, uint64_t>> open = {{address, 1}}; !open.empty();) {
      const auto [reg, unit] = open.back();
      open.pop_back();
      if (reg.constant || unit > kLargestUnit || !seen.insert(reg.id).second) continue;
      for (const uint32_t at : def_use_.definitions(reg.id)) {
        const engine::Operation& op = listing_.operations[at];
        for_each_term(op, [&, unit = unit](engine::Reg term, uint64_t factor) {
          if (term.width == engine::Width::k64) return open.emplace_back(term, unit * factor), void();
          const engine::Operation* product = product_behind(term);
          if (product == nullptr || unit * factor > kLargestUnit || (best && best->first.unit_bytes <= unit * factor))
            return;
          best = {{static_cast<uint32_t>(unit * factor), ptx::is_signed(op.detail.source_type) ? 31U : 32U}, product};
        });
      }
    }
    return best;
  }

 private:
  using Opcode = engine::Opcode;

  /// A larger factor is the stride of a row, which is then multiplied in 64 bits.
  static constexpr uint64_t kLargestUnit = 64;

  /// Calls `visit(source, factor)` for the sources of which the result is a sum.
  template <class Visit>
  void for_each_term(const engine::Operation& op, Visit visit) const {
    const std::span<const engine::Reg> sources = listing_.sources(op);
    if (op.is(Opcode::kShiftLeft)) return visit(sources[0], uint64_t{1} << op.imm);
    if (op.is(Opcode::kMultiply) || op.is(Opcode::kMultiplyAdd)) {
      if (sources[1].constant) visit(sources[0], listing_.constants[sources[1].id].bits);
      if (op.is(Opcode::kMultiplyAdd)) visit(sources[2], 1);
    } else if (engine::is_lanewise(op.detail.opcode) && !op.is(Opcode::kCompute)) {
      for (const engine::Reg source : sources) visit(source, 1);
    }
  }

  /// The nearest product that the 32-bit value is a sum of, and that grows with the launch's arrays.
  const engine::Operation* product_behind(engine::Reg value) const {
    std::set<uint32_t> seen;
    std::deque<engine::Reg> open = {value};
    for (; !open.empty(); open.pop_front()) {
      const engine::Reg reg = open.front();
      if (reg.constant || reg.width != engine::Width::k32 || !grows_[reg.id] || !seen.insert(reg.id).second) continue;
      for (const uint32_t at : def_use_.definitions(reg.id)) {
        const engine::Operation& op = listing_.operations[at];
        if (op.is(Opcode::kMultiply) || op.is(Opcode::kMultiplyAdd) || op.is(Opcode::kShiftLeft)) return &op;
        const bool sums = (engine::is_lanewise(op.detail.opcode) && !op.is(Opcode::kCompute)) ||
                          op.flow.rule == engine::Flow::Rule::kOr;
        if (sums) open.insert(open.end(), listing_.sources(op).begin(), listing_.sources(op).end());
      }
    }
    return nullptr;
  }

  const engine::Listing& listing_;
  engine::DefUse def_use_;
  std::vector<bool> grows_;
};

/// It has the product's place in the source, and stands before the access.
const engine::Instr* predict_wrap(engine::Context& context, const engine::Instr* probe) {
  NumberChecker* checker = NumberChecker::of(context);
  if (checker == nullptr || !checker->is_new(context.frame->site(probe))) return probe + 1;
  const engine::Instr* access = probe;
  while (!context.frame->function->detail(access).effects.has(engine::effect::kMemory)) ++access;
  const engine::Where product = engine::where(context, probe, context.active);
  const engine::Site line = context.frame->line_site(access);
  checker->findings().add({report::Kind::kIntegerOverflow, 0, line, context.frame->line_site(probe)}, product, 1, [&] {
    const auto [unit, bits] = probe->as<NarrowOffset>();
    return report::Finding{
        .severity = report::Severity::kWarning,
        .message = fmt::format(
            "an address is computed in 32 bits, and wraps in an array of over 2^{} {}-byte elements ({} GiB)", bits,
            unit, uint64_t{unit} << (bits - 30)),
        .sites = {{"origin", "this product has 32 bits", engine::stack_of(product.site)},
                  {"access", "it is part of this address", engine::stack_of(line)}},
        .help = "if arrays can be that large, convert an operand of the product to a 64-bit type"};
  });
  return probe + 1;
}

void add_prediction_probes(const engine::DecodedFunction& function) {
  engine::Listing& listing = function.listing;
  const OffsetFinder finder(listing);
  listing.rewrite([&](uint32_t at, std::vector<engine::Operation>& output) {
    const engine::Operation& op = listing.operations[at];
    const bool accesses = op.is(engine::Opcode::kLoad) || op.is(engine::Opcode::kStore) ||
                          op.is(engine::Opcode::kAtomic) || op.is(engine::Opcode::kCompareAndSwap);
    const ptx::Space space = accesses ? op.memory_op().space : ptx::Space::kRegister;
    if (space == ptx::Space::kGlobal || space == ptx::Space::kGeneric) {
      if (const auto found = finder.find(listing.sources(op)[0]))
        output.push_back(engine::instrumentation(&predict_wrap, std::bit_cast<uint64_t>(found->first), *found->second));
    }
    output.push_back(op);
  });
}

}  // namespace

void add_overflow_predictions() { engine::add_instrumenter(&add_prediction_probes); }

}  // namespace wg::check
