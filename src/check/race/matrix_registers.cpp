// The registers of a wgmma that is in flight (PTX ISA, "wgmma.fence" and "wgmma.mma_async").
//
// Until a wait covers it, nothing but another wgmma may touch its accumulators, or change the registers that hold A.
// And a wgmma.fence must lie between any other use of those registers and the wgmma. Which operations touch them is
// known before the kernel runs, so a probe is added at just those.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "check/common/checked_launch.h"
#include "check/sync/misuse.h"
#include "engine/passes/instrumentation.h"

namespace wg::check {
namespace {

using engine::Context;
using engine::Instr;
using engine::Listing;
using engine::Misuse;
using engine::Operation;
using engine::Reg;

/// One wgmma of the code, in one warp.
struct Product {
  uint32_t group = 0;  // of its latest run, counted from 1
  uint32_t waits = 0;  // the warp's, before that run
  engine::Site issued = 0;
  std::optional<engine::Site> touched;  // where other code has used its registers since the last wgmma.fence
};

struct WarpProducts {
  uint32_t retired = 0;                           // the groups that a wait has covered
  uint32_t waits = 0;                             // how many it has made
  uint32_t fenced = 0;                            // the group that was open at the last wgmma.fence
  std::vector<std::vector<Product>> by_function;  // in the order of its code
};

struct BlockProducts {
  LaunchFindings* findings = nullptr;
  engine::ObserverSet observer = 0;
  std::vector<WarpProducts> warps;
};

/// What a probe works on. Its `imm` numbers a wgmma of the running function.
class Probe {
 public:
  template <void (Probe::*Action)()>
  static const Instr* run(Context& context, const Instr* instr) {
    BlockProducts* block = context.block->attached.find<BlockProducts>();
    if (block != nullptr && (context.watchers & block->observer) != 0) (Probe(context, instr, *block).*Action)();
    return instr + 1;
  }

  /// It follows the wgmma.
  void take_registers() {
    product_.group = context_.warp->matrix_commits + 1;
    product_.waits = warp_.waits;
    product_.issued = here();
    if (warp_.fenced == 0) {
      report(product_.issued, std::nullopt, "a warp issues a wgmma before its first wgmma.fence", "", kFenceHelp);
    } else if (product_.touched) {
      report(product_.issued, product_.touched,
             "a wgmma takes registers that other code has used, with no wgmma.fence in between", "registers used",
             kFenceHelp);
    }
  }

  /// The next operation computes a value that a copy may bring to the wgmma. The compiler may move arithmetic past a
  /// fence, so one counts until the next commit.
  void feed_registers() {
    if (warp_.fenced <= context_.warp->matrix_commits) product_.touched = here();
  }

  /// The next operation touches the wgmma's registers.
  void touch_registers() {
    feed_registers();
    if (product_.group <= warp_.retired) return;
    // Code that has neither committed nor waited leaves that to ptxas, as Triton's partial sums of fp8 products do.
    const bool is_left = product_.group > context_.warp->matrix_commits && product_.waits == warp_.waits;
    report(here(), product_.issued,
           "a thread touches an accumulator or operand register of a wgmma that is still in flight", "wgmma issued",
           "commit the wgmma, and wait for it with wgmma.wait_group first",
           is_left ? Misuse::Kind::kAwaitedByCompiler : Misuse::Kind::kInFlight);
  }

 private:
  static constexpr const char* kFenceHelp =
      "run wgmma.fence after the accumulators and operand registers are ready, before the wgmma";

  Probe(Context& context, const Instr* instr, BlockProducts& block)
      : context_(context),
        instr_(instr),
        findings_(*block.findings),
        warp_(block.warps[context.warp->index]),
        product_(grown_to(grown_to(warp_.by_function, context.frame->function->index), instr->imm)) {}

  template <class T>
  static T& grown_to(std::vector<T>& items, size_t index) {
    if (items.size() <= index) items.resize(index + 1);
    return items[index];
  }

  engine::Site here() const { return context_.frame->line_site(instr_); }

  [[gnu::noinline]] void report(engine::Site site, std::optional<engine::Site> other, const char* text,
                                const char* other_label, const char* help,
                                Misuse::Kind kind = Misuse::Kind::kInFlight) const {
    const engine::Where where = engine::where(context_, instr_, context_.lanes);
    Misuse misuse{.kind = kind,
                  .where = {site, where.thread, where.block},
                  .count = engine::lane_count(context_.lanes),
                  .text = text,
                  .other_label = other_label,
                  .help = help};
    if (other) misuse.other = {*other, where.thread, where.block};
    report_misuse(findings_, misuse);
  }

  Context& context_;
  const Instr* instr_;
  LaunchFindings& findings_;
  WarpProducts& warp_;
  Product& product_;
};

class ProductObserver final : public engine::Observer {
 public:
  explicit ProductObserver(CheckedLaunch& launch)
      : Observer({engine::Event::kFence, engine::Event::kAsyncGroup}), findings_(launch.findings) {}

 private:
  static WarpProducts& products_of(const Context& context) {
    return context.block->attached.find<BlockProducts>()->warps[context.warp->index];
  }

  bool on_block_start(engine::Block& block) override {
    block.attached.get<BlockProducts>() = {&findings_, self(), std::vector<WarpProducts>(block.warps.size())};
    return true;
  }

  void on_fence(Context& context, engine::Fence fence) override {
    if (fence.kind != engine::Fence::Kind::kMatrixRegisters) return;
    WarpProducts& warp = products_of(context);
    warp.fenced = context.warp->matrix_commits + 1;
    for (std::vector<Product>& products : warp.by_function) {
      for (Product& product : products) product.touched.reset();
    }
  }

  void on_wait(Context& context, engine::Agent agent, uint32_t pending) override {
    const uint32_t committed = context.warp->matrix_commits;
    if (agent != engine::Agent::kMatrix) return;
    WarpProducts& warp = products_of(context);
    ++warp.waits;
    warp.retired = std::max(warp.retired, committed - std::min(committed, pending));
  }

  LaunchFindings& findings_;
};

struct Holder {
  uint32_t product;
  bool accumulates;  // else only a write is wrong
};

using Holders = std::multimap<uint32_t, Holder>;

bool is_wgmma(const Operation& op) {
  return op.is(engine::Opcode::kMatrixProduct) && op.has(engine::effect::kAsynchronous);
}

/// Copies are how the compiler names one register twice, and ptxas removes them. So what counts is the use of a copy.
bool is_copy(const Operation& op) { return op.flow.rule == engine::Flow::Rule::kMove && op.source_count == 1; }

/// By register: the wgmmas whose accumulator it has been copied from, since the last label or wgmma.
using Copies = std::map<uint32_t, std::vector<uint32_t>>;

/// The wgmmas whose registers `op` touches, itself or through a copy.
std::vector<uint32_t> products_touched(const Listing& listing, const Operation& op, const Holders& holders,
                                       const Copies& copies) {
  std::vector<uint32_t> products;
  if (is_wgmma(op)) return products;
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

Holders find_holders(const Listing& listing) {
  Holders holders;
  uint32_t product = 0;
  for (const Operation& op : listing.operations) {
    if (!is_wgmma(op)) continue;
    for (const Reg reg : listing.results(op)) holders.insert({reg.id, {product, true}});
    for (const Reg reg : listing.sources(op).subspan(op.first_held, op.held_count)) {
      if (!reg.constant) holders.insert({reg.id, {product, false}});
    }
    ++product;
  }
  return holders;
}

void add_probes(const engine::DecodedFunction& function) {
  Listing& listing = function.listing;
  const Holders holders = find_holders(listing);
  // Under -G every result is stored to the stack at once, with no wait.
  if (holders.empty() || function.definition.unit->debug()) return;
  std::vector<bool> labelled(listing.operations.size() + 1);
  for (const uint32_t label : listing.labels) labelled[label] = true;
  const Feeds feeds = find_feeds(listing, holders);
  // One probe of each kind is enough until the next label or wgmma.
  std::set<uint32_t> checked, fed;
  Copies copies;
  uint32_t issued = 0;
  listing.rewrite([&](uint32_t at, std::vector<Operation>& output) {
    const Operation& op = listing.operations[at];
    const auto add = [&](engine::Handler handler, uint32_t product) {
      output.push_back(engine::instrumentation(handler, product, op));
    };
    if (labelled[at] || is_wgmma(op)) {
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
      if (is_copy(op) || !checked.insert(product).second) continue;
      fed.insert(product);
      add(&Probe::run<&Probe::touch_registers>, product);
    }
    for (const Reg reg : listing.results(op)) {
      const auto feed = feeds.find(reg.id);
      if (feed == feeds.end() || is_wgmma(op) || is_copy(op)) continue;
      for (const uint32_t product : feed->second) {
        if (fed.insert(product).second) add(&Probe::run<&Probe::feed_registers>, product);
      }
    }
    output.push_back(op);
    if (is_wgmma(op)) add(&Probe::run<&Probe::take_registers>, issued++);
  });
}

}  // namespace

void set_up_matrix_registers(CheckedProcess& process) {
  if (process.options.checks.race) engine::add_instrumenter(&add_probes);
}

LaunchCheck observe_matrix_registers(CheckedLaunch& launch) {
  const bool wanted = launch.checks.race && launch.spec().kernel->program().effects.has(engine::effect::kAsynchronous);
  return wanted ? std::make_unique<WorkerObservers<ProductObserver>>(launch) : nullptr;
}

}  // namespace wg::check
