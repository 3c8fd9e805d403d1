// Every register starts with no form, and forms flow along def-use edges until nothing changes. Two things make a
// register vary: an operation that is not linear, and a branch that threads take differently. Such a branch spoils the
// registers that are written on one of its sides and still live where the sides meet, or written in a loop that threads
// leave in different turns (Coutinho and others, "Divergence Analysis and Optimizations", 2011).
#include "engine/ir/affine.h"

#include <algorithm>
#include <map>

#include "engine/ir/def_use.h"
#include "engine/ir/flow_graph.h"

namespace wg::engine {
namespace {

using Form = std::optional<Affine>;

/// Arithmetic on strides wraps as the registers do.
Affine::Stride wrapped(uint64_t stride, Width width) {
  return width == Width::k64 ? static_cast<int64_t>(stride) : static_cast<int32_t>(stride);
}

Form sum(const Form& a, const Form& b, int64_t sign, Width width) {
  if (!a || !b) return std::nullopt;
  Affine result{.may_wrap = a->may_wrap || b->may_wrap};
  for (size_t axis = 0; axis < 3; ++axis) {
    const Affine::Stride x = a->strides[axis], y = b->strides[axis];
    result.strides[axis] =
        x && y ? wrapped(static_cast<uint64_t>(*x) + static_cast<uint64_t>(sign) * *y, width) : std::nullopt;
  }
  return result;
}

/// By a uniform factor.
Form scaled(Form form, Affine::Stride factor, Width width) {
  if (!form) return form;
  for (Affine::Stride& stride : form->strides) {
    if (stride != 0)
      stride = stride && factor ? wrapped(static_cast<uint64_t>(*stride) * *factor, width) : std::nullopt;
  }
  return form;
}

/// For a register with two definitions.
Form either(const Form& a, const Form& b) {
  if (!a || !b) return std::nullopt;
  Affine result{a->strides, a->may_wrap || b->may_wrap};
  for (size_t axis = 0; axis < 3; ++axis) {
    if (a->strides[axis] != b->strides[axis]) result.strides[axis].reset();
  }
  return result;
}

class AffineAnalysis {
 public:
  explicit AffineAnalysis(const Listing& listing)
      : listing_(listing),
        def_use_(listing),
        blocks_(find_blocks(listing)),
        live_in_(blocks_.size()),
        forms_(listing.registers.size()),
        reached_(listing.registers.size()),
        divergent_(blocks_.size()) {
    for_each_live_in(listing, blocks_, [this](uint32_t reg, uint32_t block) { live_in_[block].push_back(reg); });
  }

  std::vector<Form> run() {
    for (auto at = static_cast<uint32_t>(listing_.operations.size()); at-- > 0;) work_.push_back(at);
    for (const uint32_t reg : live_in_[0]) define(reg, std::nullopt);  // it may be read before it is written
    while (!work_.empty()) {
      const uint32_t at = work_.back();
      work_.pop_back();
      visit(at);
    }
    return std::move(forms_);
  }

 private:
  void define(uint32_t reg, const Form& form) {
    const Form next = reached_[reg] ? either(forms_[reg], form) : form;
    if (reached_[reg] && next == forms_[reg]) return;
    reached_[reg] = true;
    forms_[reg] = next;
    std::ranges::copy(def_use_.uses(reg), std::back_inserter(work_));
  }

  bool is_uniform(Reg reg) const { return reg.constant || (forms_[reg.id] && forms_[reg.id]->uniform()); }

  void visit(uint32_t at) {
    const Operation& op = listing_.operations[at];
    const auto sources = listing_.sources(op);
    const auto is_reached = [this](Reg reg) { return reg.constant || reached_[reg.id]; };
    if (!std::ranges::all_of(sources, is_reached) || (op.detail.guarded && !is_reached(op.guard))) return;
    if ((op.is(Opcode::kBranch) || op.is(Opcode::kTable)) && !is_uniform(sources[0])) diverge(at);
    if (op.result_count == 0) return;
    const Form form = op.detail.guarded && !is_uniform(op.guard) ? std::nullopt : evaluate(op);
    for (const Reg reg : listing_.results(op)) define(reg.id, form);
  }

  Form evaluate(const Operation& op) const {
    const auto sources = listing_.sources(op);
    const Width width = listing_.results(op)[0].width;
    if (op.is(Opcode::kLoadParameter) || op.is(Opcode::kBlockValue)) return Affine();
    if (op.is(Opcode::kThreadIndex)) {
      Affine index;
      index.strides[op.imm] = 1;
      return index;
    }
    if (!is_lanewise(op.detail.opcode)) return std::nullopt;
    if (std::ranges::all_of(sources, [this](Reg reg) { return is_uniform(reg); })) return Affine();
    // The bits above a 16-bit register's own mean nothing.
    if (width < Width::k32 || std::ranges::any_of(sources, [](Reg reg) { return reg.width < Width::k32; }))
      return std::nullopt;
    const auto source = [&](size_t index) { return resized(sources[index], width); };
    switch (op.detail.opcode) {
      case Opcode::kCopy:
      case Opcode::kExtend:
      case Opcode::kAddImmediate:
        return source(0);
      case Opcode::kAdd:
      case Opcode::kSubtract:
        return sum(source(0), source(1), op.is(Opcode::kAdd) ? 1 : -1, width);
      case Opcode::kShiftLeft:
        return scaled(source(0), static_cast<int64_t>(uint64_t{1} << op.imm), width);
      case Opcode::kMultiply:
        return product(sources[0], sources[1], width);
      case Opcode::kMultiplyAdd:
        return sum(product(sources[0], sources[1], width), source(2), 1, width);
      default:
        return std::nullopt;
    }
  }

  Form resized(Reg reg, Width width) const {
    if (is_uniform(reg)) return Affine();
    Form form = scaled(forms_[reg.id], 1, width);
    if (form && reg.width < width) form->may_wrap = true;
    return form;
  }

  Form product(Reg a, Reg b, Width width) const {
    if (is_uniform(a)) std::swap(a, b);
    if (!is_uniform(b)) return std::nullopt;
    Affine::Stride factor;
    // What the top bit of a literal means in a wide product depends on a signedness that the opcode does not keep.
    if (b.constant && (b.width == width || listing_.constants[b.id].bits <= INT32_MAX))
      factor = static_cast<int64_t>(listing_.constants[b.id].bits);
    return scaled(resized(a, width), factor, width);
  }

  /// Sends a token down each side of the branch, always moving the one that is furthest behind, until one is left.
  void diverge(uint32_t branch) {
    const auto start =
        static_cast<uint32_t>(std::ranges::upper_bound(blocks_, branch, {}, &BasicBlock::first) - blocks_.begin() - 1);
    if (divergent_[start]) return;
    divergent_[start] = true;
    struct Arrival {
      uint32_t token;
      bool meets = false;  // threads come to it by different ways, or in different turns of a loop
    };
    std::map<uint32_t, Arrival> front;
    uint32_t earliest = branch;  // of the operations that some of the threads may have run without the others
    const auto leave = [&](uint32_t block, std::optional<uint32_t> token) {
      bool goes_round = false;
      for (const uint32_t next : blocks_[block].successors) {
        if (next <= start) earliest = std::min(earliest, blocks_[next].first);
        goes_round |= next <= start;
        // Nothing that is written before a block with no live register can be read after it.
        if (next <= block || live_in_[next].empty()) continue;
        Arrival& arrival = front.try_emplace(next, Arrival{token.value_or(next)}).first->second;
        arrival.meets |= arrival.token != token.value_or(next);
      }
      if (goes_round) add_loop_exits(earliest, block, [&](uint32_t exit) { front[exit].meets = true; });
    };
    leave(start, std::nullopt);
    while (!front.empty()) {
      const auto [block, arrival] = *front.begin();
      front.erase(front.begin());
      if (arrival.meets) spoil(block, earliest);
      if (front.empty()) return;
      leave(block, arrival.meets ? block : arrival.token);
    }
  }

  template <class Visit>
  void add_loop_exits(uint32_t first_operation, uint32_t latch, Visit visit) const {
    for (uint32_t block = latch + 1; block-- > 0;) {
      if (blocks_[block].first < first_operation) return;
      for (const uint32_t next : blocks_[block].successors) {
        if (next > latch) visit(next);
      }
    }
  }

  /// The registers that `block` takes in, if they are written between the operation `earliest` and it.
  void spoil(uint32_t block, uint32_t earliest) {
    for (const uint32_t reg : live_in_[block]) {
      const auto written = def_use_.definitions(reg);
      const auto first = std::ranges::lower_bound(written, earliest);
      if (first != written.end() && *first < blocks_[block].first) define(reg, std::nullopt);
    }
  }

  const Listing& listing_;
  const DefUse def_use_;
  const std::vector<BasicBlock> blocks_;
  std::vector<std::vector<uint32_t>> live_in_;
  std::vector<Form> forms_;
  std::vector<bool> reached_;    // for each register: whether some definition has given it a form, or none
  std::vector<bool> divergent_;  // for each block
  std::vector<uint32_t> work_;
};

}  // namespace

std::vector<std::optional<Affine>> find_affine(const Listing& listing) { return AffineAnalysis(listing).run(); }

}  // namespace wg::engine
