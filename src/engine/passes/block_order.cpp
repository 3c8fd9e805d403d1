// Orders a function's blocks so that running the lowest program counter first gives the most reconvergence.
//
// Compilers move cold blocks behind the return, and latches before their headers. Here every block comes after the
// blocks that lead to it, a loop's blocks stand together, and all its back edges go through one latch at its end.
#include "engine/passes/block_order.h"

#include <algorithm>
#include <numeric>

#include "engine/ir/flow_graph.h"

namespace wg::engine {
namespace {

constexpr uint32_t kNoBlock = UINT32_MAX;

/// A depth-first numbering, and the loop forest (Havlak's algorithm, with irreducible entries ignored).
struct Loops {
  std::vector<uint32_t> entered, left, by_entry;
  std::vector<uint32_t> header_of;  // of the innermost loop around a block; for a header, around its loop
  std::vector<uint32_t> back_edges;

  explicit Loops(const std::vector<BasicBlock>& blocks)
      : entered(blocks.size(), kNoBlock),
        left(blocks.size(), kNoBlock),
        header_of(blocks.size(), kNoBlock),
        back_edges(blocks.size(), 0) {
    number(blocks);
    std::vector<uint32_t> leader(blocks.size());
    std::iota(leader.begin(), leader.end(), 0);
    for (auto header = by_entry.rbegin(); header != by_entry.rend(); ++header) collect(blocks, *header, leader);
  }

  bool descends_from(uint32_t block, uint32_t ancestor) const {
    return entered[block] != kNoBlock && entered[block] >= entered[ancestor] && left[block] <= left[ancestor];
  }

  void number(const std::vector<BasicBlock>& blocks) {
    uint32_t finished = 0;
    // Taking the later successor first keeps the compiler's order wherever it is already right.
    std::vector<std::pair<uint32_t, std::vector<uint32_t>>> path;
    const auto enter = [&](uint32_t block) {
      entered[block] = static_cast<uint32_t>(by_entry.size());
      by_entry.push_back(block);
      std::ranges::sort(path.emplace_back(block, blocks[block].successors).second);
    };
    for (enter(0); !path.empty();) {
      auto& [block, remaining] = path.back();
      if (remaining.empty()) {
        left[block] = finished++;
        path.pop_back();
        continue;
      }
      const uint32_t next = remaining.back();
      remaining.pop_back();
      if (entered[next] == kNoBlock) enter(next);
    }
  }

  void collect(const std::vector<BasicBlock>& blocks, uint32_t header, std::vector<uint32_t>& leader) {
    std::vector<uint32_t> work;
    for (const uint32_t from : blocks[header].predecessors) {
      if (descends_from(from, header)) work.push_back(from);
    }
    back_edges[header] = static_cast<uint32_t>(work.size());
    while (!work.empty()) {
      uint32_t block = work.back();
      work.pop_back();
      while (leader[block] != block) block = leader[block] = leader[leader[block]];
      if (block == header) continue;
      leader[block] = header_of[block] = header;
      for (const uint32_t from : blocks[block].predecessors) {
        if (descends_from(from, header)) work.push_back(from);
      }
    }
  }
};

class Reorderer {
 public:
  explicit Reorderer(Listing& listing) : listing_(listing), blocks_(find_blocks(listing)), loops_(blocks_) {}

  void run() {
    arrange();
    std::vector<uint32_t> starts(blocks_.size());
    for (size_t i = 0; i < order_.size(); ++i) {
      starts[order_[i]] = static_cast<uint32_t>(output_.size());
      emit(blocks_[order_[i]], i + 1 < order_.size() ? order_[i + 1] : kNoBlock);
    }
    for (Operation& op : output_) {
      if (op.detail.has_target()) op.detail.target = starts[op.detail.target];
    }
    for (auto& table : tables_) {
      for (uint32_t& target : table) target = starts[target];
    }
    listing_.operations = std::move(output_);
    listing_.tables = std::move(tables_);
  }

 private:
  void arrange() {
    const size_t outside = blocks_.size();
    std::vector<std::vector<uint32_t>> members(outside + 1);  // latest first
    std::vector<uint32_t> reachable = loops_.by_entry;
    std::ranges::sort(reachable, {}, [&](uint32_t block) { return loops_.left[block]; });
    for (const uint32_t block : reachable) {
      members[loops_.header_of[block] == kNoBlock ? outside : loops_.header_of[block]].push_back(block);
    }
    std::vector<std::pair<size_t, size_t>> open = {{outside, 0}};  // a header, and its place in the order
    while (!open.empty()) {
      const auto [header, start] = open.back();
      if (members[header].empty()) {
        if (header != outside) close_loop(static_cast<uint32_t>(header), start);
        open.pop_back();
        continue;
      }
      const uint32_t block = members[header].back();
      members[header].pop_back();
      if (loops_.back_edges[block] != 0) open.emplace_back(block, order_.size());
      order_.push_back(block);
    }
  }

  void close_loop(uint32_t header, size_t start) {
    if (loops_.back_edges[header] == 1 && std::ranges::count(blocks_[order_.back()].successors, header) == 1) return;
    const auto latch = static_cast<uint32_t>(blocks_.size());
    for (size_t i = start; i < order_.size(); ++i) std::ranges::replace(blocks_[order_[i]].successors, header, latch);
    blocks_.push_back({.successors = {header}});
    order_.push_back(latch);
  }

  void emit(const BasicBlock& block, uint32_t next) {
    output_.insert(output_.end(), listing_.operations.begin() + block.first, listing_.operations.begin() + block.end);
    const Control control = block.first == block.end ? Control::kNext : output_.back().detail.control();
    const uint32_t location = output_.empty() ? ptx::Location::kNone : output_.back().location;
    const uint32_t statement = output_.empty() ? Operation::kNoStatement : output_.back().statement;
    if (control == Control::kLeave || control == Control::kAbort) return;
    if (control == Control::kTable) {
      output_.back().detail.target = static_cast<uint32_t>(tables_.size());
      tables_.push_back(block.successors);
      return;
    }
    uint32_t otherwise = block.successors.back();
    if (control == Control::kJump) output_.pop_back();
    if (control == Control::kBranch) {
      Detail& branch = output_.back().detail;
      branch.target = block.successors.front();
      if (branch.target == next) {
        std::swap(branch.target, otherwise);
        branch.guard_negated = !branch.guard_negated;
      }
    }
    if (otherwise != next) {
      output_.push_back({.flow = kEffect,
                         .detail = {.target = otherwise, .opcode = Opcode::kJump},
                         .location = location,
                         .statement = statement});
    }
  }

  Listing& listing_;
  std::vector<BasicBlock> blocks_;
  Loops loops_;
  std::vector<uint32_t> order_;
  std::vector<Operation> output_;
  std::vector<std::vector<uint32_t>> tables_;
};

}  // namespace

void order_blocks(Listing& listing) {
  listing.rewrite([&](uint32_t at, std::vector<Operation>& output) {
    Operation op = listing.operations[at];
    if (op.is(Opcode::kUnsupported)) op.source_count = 0;  // it never reads them
    if (!op.is(Opcode::kNop)) output.push_back(op);
  });
  listing.resolve_labels();
  Reorderer(listing).run();
}

}  // namespace wg::engine
