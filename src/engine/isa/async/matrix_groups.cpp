// wgmma.fence, commit_group and wait_group, and the watch on the registers of a wgmma.
#include <algorithm>
#include <map>
#include <set>

#include "engine/compile/function_builder.h"
#include "engine/isa/async/async.h"
#include "engine/run/control.h"
#include "engine/run/stall_probe.h"

namespace wg::engine {
namespace {

constexpr uint32_t kWarpgroup = 4;

const Instr* run_meeting(Context& /*context*/, const Instr* instr) { return instr + 1; }

const Instr* run_fence(Context& context, const Instr* instr) {
  Warp::Matrix& matrix = context.warp->matrix;
  matrix.fenced = matrix.committed + 1;
  for (Warp::Matrix::Product& product : matrix.products) product.touched.reset();
  return instr + 1;
}

const Instr* run_commit(Context& context, const Instr* instr) {
  ++context.warp->matrix.committed;
  if (context.observer != nullptr) context.observer->on_commit(context, Agent::kMatrix);
  return instr + 1;
}

/// A wgmma is one operation of four warps, so it is not over before the slowest has issued it.
const Instr* run_wait(Context& context, const Instr* instr) {
  Warp& warp = *context.warp;
  const auto pending = static_cast<uint32_t>(instr->imm);
  const uint32_t done = warp.matrix.committed - std::min(warp.matrix.committed, pending);
  const std::vector<Warp>& warps = context.block->warps;
  const size_t first = warp.index / kWarpgroup * kWarpgroup;
  for (size_t other = first; other < std::min(first + kWarpgroup, warps.size()); ++other) {
    if (warps[other].live == 0 || warps[other].matrix.committed >= done) continue;
    if (context.worker->probe != nullptr)
      context.worker->probe->note_wait(context, instr,
                                       "for the rest of the warpgroup to issue and commit the same wgmma");
    warp.park({context.frame, instr, context.lanes, 0, Wait::kYielded});
    return leave_strand(context, instr);
  }
  warp.matrix.retired = std::max(warp.matrix.retired, done);
  if (context.observer != nullptr) context.observer->on_wait(context, Agent::kMatrix, pending);
  return instr + 1;
}

void decode_matrix_group(Decoder& decoder) {
  decoder.take("sync");
  decoder.take("aligned");
  const auto action = decoder.take_one_of({"fence", "commit_group", "wait_group"});
  if (!action) decoder.reject();
  constexpr std::array<Handler, 3> kHandlers = {&run_fence, &run_commit, &run_meeting};
  decoder.emit_collective(kHandlers.at(*action), kDefined, {}, {}, decoder.constant(kAllLanes, Width::k32), *action);
  if (*action == 2)
    decoder.builder().emit(&run_wait, kEffect, {}, {}, static_cast<uint64_t>(decoder.integer(0))).alone = true;
}

/// The wgmma that `imm` numbers.
Warp::Matrix::Product& product_at(Context& context, const Instr* instr) {
  std::vector<Warp::Matrix::Product>& products = context.warp->matrix.products;
  if (products.size() <= instr->imm) products.resize(instr->imm + 1);
  return products[instr->imm];
}

Where where_at(const Context& context, const Instr* instr, Site site) {
  Where place = where(context, instr, context.lanes);
  place.site = site;
  return place;
}

/// The compiler may move arithmetic past a fence, so one counts until the next commit.
void note_touch(Context& context, const Instr* instr, Warp::Matrix::Product& product) {
  if (context.warp->matrix.fenced <= context.warp->matrix.committed) product.touched = context.frame->line_site(instr);
}

// PTX ISA, "wgmma.fence": one must come before a warp's first wgmma, and between any other use of a register and a
// wgmma that takes it.
void check_fence(Context& context, const Instr* instr, const Warp::Matrix::Product& product) {
  const Warp::Matrix& matrix = context.warp->matrix;
  if (matrix.fenced != 0 && !product.touched) return;
  Misuse misuse{.kind = Misuse::Kind::kInFlight,
                .where = where_at(context, instr, product.issued),
                .count = lane_count(context.lanes),
                .text = "a warp issues a wgmma before its first wgmma.fence",
                .help = "run wgmma.fence after the accumulators and operand registers are ready, before the wgmma"};
  if (matrix.fenced != 0 && product.touched) {
    misuse.text = "a wgmma takes registers that other code has used, with no wgmma.fence in between";
    misuse.other = where_at(context, instr, *product.touched);
    misuse.other_label = "registers used";
  }
  context.worker->misuse(misuse);
}

/// It follows the wgmma.
const Instr* run_take_registers(Context& context, const Instr* instr) {
  Warp::Matrix::Product& product = product_at(context, instr);
  product.group = context.warp->matrix.committed + 1;
  product.issued = context.frame->line_site(instr);
  check_fence(context, instr, product);
  return instr + 1;
}

/// The next operation computes a value that a copy may bring to the wgmma.
const Instr* run_feed_registers(Context& context, const Instr* instr) {
  note_touch(context, instr, product_at(context, instr));
  return instr + 1;
}

/// The next operation touches the wgmma's registers.
const Instr* run_check_registers(Context& context, const Instr* instr) {
  Warp::Matrix::Product& product = product_at(context, instr);
  note_touch(context, instr, product);
  if (product.group <= context.warp->matrix.retired) return instr + 1;
  context.worker->misuse(
      {.kind = Misuse::Kind::kInFlight,
       .where = where_at(context, instr, context.frame->line_site(instr)),
       .other = where_at(context, instr, product.issued),
       .count = lane_count(context.lanes),
       .text = "a thread touches an accumulator or operand register of a wgmma that is still in flight",
       .other_label = "wgmma issued",
       .help = "commit the wgmma, and wait for it with wgmma.wait_group first"});
  return instr + 1;
}

struct Holder {
  uint32_t product;
  bool accumulates;  // else only a write is wrong
};

using Holders = std::multimap<uint32_t, Holder>;

/// Copies are how the compiler names one register twice, and ptxas removes them. So what counts is the use of a copy.
bool is_copy(const Operation& op) { return op.flow.rule == Flow::Rule::kMove && op.source_count == 1; }

/// By register: the wgmmas whose accumulator it has been copied from, since the last label or wgmma.
using Copies = std::map<uint32_t, std::vector<uint32_t>>;

/// The wgmmas whose registers `op` touches, itself or through a copy.
std::vector<uint32_t> products_touched(const Listing& listing, const Operation& op, const Holders& holders,
                                       const Copies& copies) {
  std::vector<uint32_t> products;
  if (op.product) return products;
  const auto touch = [&](Reg reg, bool writes) {
    for (auto [holder, end] = holders.equal_range(reg.id); holder != end && !reg.constant; ++holder) {
      if (writes || holder->second.accumulates) products.push_back(holder->second.product);
    }
  };
  for (const Reg reg : listing.sources(op)) {
    touch(reg, false);
    if (const auto copy = copies.find(reg.id); copy != copies.end() && !reg.constant)
      products.insert(products.end(), copy->second.begin(), copy->second.end());
  }
  if (is_copy(op)) return products;
  for (const Reg reg : listing.results(op)) touch(reg, true);
  return products;
}

/// By register: the wgmmas that take it, or take a copy of it.
using Feeds = std::map<uint32_t, std::set<uint32_t>>;

Feeds find_feeds(const Listing& listing, const Holders& holders) {
  std::multimap<uint32_t, uint32_t> copied_from;
  for (const Operation& op : listing.operations) {
    if (!is_copy(op) || listing.sources(op)[0].constant) continue;
    for (const Reg reg : listing.results(op)) copied_from.insert({reg.id, listing.sources(op)[0].id});
  }
  Feeds feeds;
  for (const auto& [held, holder] : holders) {
    for (std::vector<uint32_t> left = {held}; !left.empty();) {
      const uint32_t reg = left.back();
      left.pop_back();
      if (!feeds[reg].insert(holder.product).second) continue;
      for (auto [copy, end] = copied_from.equal_range(reg); copy != end; ++copy) left.push_back(copy->second);
    }
  }
  return feeds;
}

}  // namespace

void watch_matrix_registers(Listing& listing, Program& program) {
  Holders holders;
  uint32_t next = program.matrix_products;
  for (const Operation& op : listing.operations) {
    if (!op.product) continue;
    for (const Reg reg : listing.results(op)) holders.insert({reg.id, {program.matrix_products, true}});
    for (const Reg reg : op.held_operands) {
      if (!reg.constant) holders.insert({reg.id, {program.matrix_products, false}});
    }
    ++program.matrix_products;
  }
  // Under -G every result is stored to the stack at once, with no wait.
  if (holders.empty() || program.debug) return;

  std::vector<bool> labelled(listing.operations.size() + 1);
  for (const uint32_t label : listing.labels) labelled[label] = true;
  std::vector<Operation> watched;
  std::vector<uint32_t> moved_to, checked;
  const Feeds feeds = find_feeds(listing, holders);
  std::set<uint32_t> fed;
  Copies copies;
  for (size_t at = 0; at < listing.operations.size(); ++at) {
    const Operation& op = listing.operations[at];
    const auto add = [&](Handler handler, uint32_t product) {
      watched.push_back(
          {.handler = handler, .imm = product, .flow = kDefined, .location = op.location, .statement = op.statement});
    };
    moved_to.push_back(static_cast<uint32_t>(watched.size()));
    if (labelled[at] || op.product) {
      checked.clear();
      fed.clear();
      copies.clear();
    }
    const std::vector<uint32_t> products = products_touched(listing, op, holders, copies);
    for (const Reg reg : listing.results(op)) {
      copies.erase(reg.id);
      if (is_copy(op) && !products.empty()) copies[reg.id] = products;
    }
    for (const uint32_t product : products) {
      if (is_copy(op) || std::ranges::count(checked, product) != 0) continue;
      checked.push_back(product);
      fed.insert(product);
      add(&run_check_registers, product);
    }
    for (const Reg reg : listing.results(op)) {
      const auto feed = feeds.find(reg.id);
      if (feed == feeds.end() || op.product || is_copy(op)) continue;
      for (const uint32_t product : feed->second) {
        if (fed.insert(product).second) add(&run_feed_registers, product);
      }
    }
    watched.push_back(op);
    if (op.product) add(&run_take_registers, next++);
  }
  for (uint32_t& label : listing.labels) label = moved_to[label];
  listing.operations = std::move(watched);
}

void add_matrix_groups(InstructionTable& table) { table.add("wgmma", decode_matrix_group); }

}  // namespace wg::engine
