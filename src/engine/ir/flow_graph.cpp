#include "engine/ir/flow_graph.h"

#include <algorithm>
#include <utility>

namespace wg::engine {
namespace {

constexpr uint32_t kNobody = UINT32_MAX;

std::vector<uint32_t> targets_of(const Listing& listing, uint32_t at) {
  const Detail& detail = listing.operations[at].detail;
  switch (detail.control()) {
    case Control::kNext:
      return {at + 1};
    case Control::kJump:
      return {detail.target};
    case Control::kBranch:
      return {detail.target, at + 1};
    case Control::kTable:
      return listing.tables[detail.target];
    default:
      return {};
  }
}

struct Mention {
  uint32_t reg, block;
  bool defines;  // else the block reads the value that it came in with
};

/// Each block's first mentions of each register, sorted by register.
std::vector<Mention> find_mentions(const Listing& listing, const std::vector<BasicBlock>& blocks) {
  std::vector<Mention> mentions;
  std::vector<uint32_t> defined_in(listing.registers.size(), kNobody);
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    const auto mention = [&](Reg reg, bool defines) {
      if (reg.constant || defined_in[reg.id] == block) return;
      mentions.push_back({reg.id, block, defines});
      if (defines) defined_in[reg.id] = block;
    };
    for (uint32_t at = blocks[block].first; at < blocks[block].end; ++at) {
      const Operation& op = listing.operations[at];
      if (op.detail.guarded) mention(op.guard, false);
      for (const Reg reg : listing.sources(op)) mention(reg, false);
      for (const Reg reg : listing.results(op)) mention(reg, !op.detail.guarded);
    }
  }
  std::ranges::stable_sort(mentions, {}, &Mention::reg);
  return mentions;
}

}  // namespace

std::vector<BasicBlock> find_blocks(const Listing& listing) {
  const auto count = static_cast<uint32_t>(listing.operations.size());
  std::vector<uint32_t> block_at(count + 1, kNobody);
  block_at[0] = 0;
  for (uint32_t at = 0; at < count; ++at) {
    if (listing.operations[at].detail.control() == Control::kNext) continue;
    block_at[at + 1] = 0;
    for (const uint32_t target : targets_of(listing, at)) block_at[target] = 0;
  }
  std::vector<BasicBlock> blocks;
  for (uint32_t at = 0; at < count; ++at) {
    if (block_at[at] != kNobody) {
      block_at[at] = static_cast<uint32_t>(blocks.size());
      blocks.push_back({.first = at});
    }
    blocks.back().end = at + 1;
  }
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    for (const uint32_t target : targets_of(listing, blocks[block].end - 1)) {
      blocks[block].successors.push_back(block_at[target]);
      blocks[block_at[target]].predecessors.push_back(block);
    }
  }
  return blocks;
}

// It walks back from each use until the definitions, one register at a time. A -G kernel can have 200,000 registers, of
// which a few hundred are live at once, so a set for each block would be mostly empty.
void for_each_live_in(const Listing& listing, const std::vector<BasicBlock>& blocks,
                      FunctionRef<void(uint32_t, uint32_t)> visit) {
  const std::vector<Mention> mentions = find_mentions(listing, blocks);
  std::vector<uint32_t> defines(blocks.size(), kNobody), live_in(blocks.size(), kNobody), work;
  for (size_t i = 0; i < mentions.size();) {
    const uint32_t reg = mentions[i].reg;
    for (; i < mentions.size() && mentions[i].reg == reg; ++i) {
      if (mentions[i].defines) defines[mentions[i].block] = reg;
      if (!mentions[i].defines) work.push_back(mentions[i].block);
    }
    while (!work.empty()) {
      const uint32_t block = work.back();
      work.pop_back();
      if (std::exchange(live_in[block], reg) == reg) continue;
      visit(reg, block);
      for (const uint32_t from : blocks[block].predecessors) {
        if (defines[from] != reg) work.push_back(from);
      }
    }
  }
}

}  // namespace wg::engine
