#include "engine/passes/float_pairs.h"

#include <algorithm>
#include <unordered_map>

#include "engine/ir/def_use.h"
#include "engine/isa/word_pairs.h"

namespace wg::engine {
namespace {

void make_nop(Operation& op) {
  op = {.flow = kDefined, .detail = {.opcode = Opcode::kNop}, .location = op.location, .statement = op.statement};
}

/// For each register, whether it is an operand of an .f32x2 instruction. Empty if none is.
std::vector<bool> find_float_pairs(const Listing& listing) {
  std::vector<bool> pairs;
  for (const Operation& op : listing.operations) {
    const bool splits = op.detail.source_type == ptx::Type::kF32x2;
    if (!splits && op.detail.result_type != ptx::Type::kF32x2) continue;
    pairs.resize(listing.registers.size());
    const Reg whole = splits ? listing.sources(op)[0] : listing.results(op)[0];
    if (!whole.constant) pairs[whole.id] = true;
  }
  return pairs;
}

class SplitRemover {
 public:
  SplitRemover(Listing& listing, const std::vector<bool>& pairs)
      : listing_(listing), pairs_(pairs), def_use_(listing), written_at_(listing.registers.size()) {}

  void run() {
    std::vector<bool> labelled(listing_.operations.size());
    for (const uint32_t label : listing_.labels) labelled[label] = true;
    for (uint32_t at = 0; at < listing_.operations.size(); ++at) {
      if (labelled[at]) block_start_ = at;
      visit(at);
      if (listing_.operations[at].detail.control() != Control::kNext) block_start_ = at + 1;
    }
    for (Reg& reg : listing_.operands) reg = renamed(reg);
  }

 private:
  /// The words of a pair, as of the operation `since`.
  struct Known {
    WordPair words;
    uint32_t since;
  };

  Reg renamed(Reg reg) const {
    while (!reg.constant && names_.contains(reg.id)) reg = names_.at(reg.id);
    return reg;
  }

  bool is_pair(Reg reg) const { return !reg.constant && pairs_[reg.id]; }

  const Known* words_of(Reg whole) const {
    const auto found = known_.find(whole.id);
    if (found == known_.end() || found->second.since < block_start_) return nullptr;
    const auto is_intact = [&](Reg reg) { return reg.constant || written_at_[reg.id] <= found->second.since; };
    return is_intact(whole) && std::ranges::all_of(found->second.words, is_intact) ? &found->second : nullptr;
  }

  /// Whether all who read `copy`, which the split at `at` writes, can read `word` in its place.
  bool can_stand_for(Reg word, Reg copy, uint32_t at) const {
    if (def_use_.definitions(copy.id).size() != 1 || (!word.constant && word.id == copy.id)) return false;
    const std::span<const uint32_t> uses = def_use_.uses(copy.id);
    const auto is_in_statement = [&](uint32_t use) {
      return listing_.operations[use].statement == listing_.operations[at].statement;
    };
    if (std::ranges::all_of(uses, is_in_statement)) return true;
    // Otherwise the word must change only where the copy does.
    if (word.constant || def_use_.definitions(word.id).size() != 1) return false;
    const uint32_t written = def_use_.definitions(word.id)[0];
    return written >= block_start_ && written < at &&
           std::ranges::none_of(uses, [&](uint32_t use) { return use >= written && use < at; });
  }

  void visit(uint32_t at) {
    Operation& op = listing_.operations[at];
    const std::span<const Reg> results = listing_.results(op), sources = listing_.sources(op);
    const bool splits = !op.detail.guarded && is_split(op) && is_pair(sources[0]);
    const Known* known = splits ? words_of(sources[0]) : nullptr;
    if (known != nullptr && can_stand_for(known->words[0], results[0], at) &&
        can_stand_for(known->words[1], results[1], at)) {
      for (size_t half = 0; half < 2; ++half) names_[results[half].id] = known->words[half];
      return make_nop(op);
    }
    for (const Reg result : results) written_at_[result.id] = at;
    if (splits && results[0].id != results[1].id) known_[sources[0].id] = {{results[0], results[1]}, at};
    if (!op.detail.guarded && is_join(op) && is_pair(results[0]))
      known_[results[0].id] = {{renamed(sources[0]), renamed(sources[1])}, at};
  }

  Listing& listing_;
  const std::vector<bool>& pairs_;
  const DefUse def_use_;  // as it was before any change
  std::vector<uint32_t> written_at_;
  std::unordered_map<uint32_t, Known> known_;
  std::unordered_map<uint32_t, Reg> names_;
  uint32_t block_start_ = 0;
};

}  // namespace

void bypass_float_pairs(Listing& listing) {
  const std::vector<bool> pairs = find_float_pairs(listing);
  if (pairs.empty()) return;
  SplitRemover(listing, pairs).run();
  const DefUse def_use(listing);
  for (Operation& op : listing.operations) {
    if (is_join(op) && pairs[listing.results(op)[0].id] && def_use.uses(listing.results(op)[0].id).empty())
      make_nop(op);
  }
}

}  // namespace wg::engine
