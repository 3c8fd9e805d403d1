#include "engine/passes/line_counters.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>

#include "engine/simt/worker.h"

namespace wg::engine {
namespace {

struct Registry {
  std::mutex mutex;
  /// The entry of an unloaded function stays until another function has its address.
  std::unordered_map<const Function*, LineCounters> counters;
  report::activity::Id taken = 0;
};

Registry& registry() {
  static auto* const only = new Registry;
  return *only;
}

/// Whether a thread that starts the operation may never start the next statement.
bool ends_block(const Operation& op, const ptx::Body& body) {
  if (op.is(Opcode::kBranch)) return op.detail.target < body.labels.size();  // or else it only applies a guard
  return op.detail.control() != Control::kNext || op.is(Opcode::kCall) || op.is(Opcode::kBarrier) ||
         op.is(Opcode::kWarpBarrier);
}

std::vector<ptx::BlockStart> find_starts(const ptx::Body& body, const Listing& listing) {
  const auto line_of = [&](size_t statement) {
    const uint32_t at = statement < body.statements.size() ? body.statements[statement].location : ptx::Location::kNone;
    return at == ptx::Location::kNone ? std::pair(0U, 0U) : std::pair(body.locations[at].file, body.locations[at].line);
  };
  std::map<uint32_t, bool> joins;  // by the first statement of each block
  for (const ptx::Label& label : body.labels) joins.try_emplace(label.statement);
  for (const Operation& op : listing.operations) {
    if (op.statement == Operation::kNoStatement || !ends_block(op, body)) continue;
    joins.try_emplace(op.statement + 1);
    if (op.detail.has_target()) {
      const uint32_t target = body.labels[op.detail.target].statement;
      joins[target] |= line_of(target) != line_of(op.statement);
    } else if (op.is(Opcode::kTable)) {
      for (const uint32_t label : listing.tables[op.detail.target]) joins[body.labels[label].statement] = true;
    }
  }
  std::vector<ptx::BlockStart> starts;
  starts.reserve(joins.size());
  for (const auto& [statement, is_join] : joins) starts.push_back({statement, is_join});
  return starts;
}

}  // namespace

void LineCounters::instrument(const DecodedFunction& function) {
  Listing& listing = function.listing;
  const std::scoped_lock lock(registry().mutex);
  LineCounters& own = registry().counters[&function.output] = {};
  own.table_ = ptx::make_line_table(*function.definition.unit, *function.definition.function, function.body,
                                    find_starts(function.body, listing));
  const std::vector<uint32_t>& starts = own.table_.starts;
  own.lines_ = std::vector<Line>((starts.size() + kPerLine - 1) / kPerLine * kCopies);
  size_t block = 0;
  listing.rewrite([&](uint32_t at, std::vector<Operation>& output) {
    const Operation& op = listing.operations[at];
    if (block < starts.size() && (op.statement == starts[block] || function.body.statements.empty()))
      output.push_back(instrumentation(&run_count, reinterpret_cast<uint64_t>(&own.counter(block++, 0)), op));
    output.push_back(op);
  });
}

const Instr* LineCounters::run_count(Context& context, const Instr* instr) {
  static std::atomic<size_t> threads = 0;
  thread_local const size_t copy = threads++ % kCopies;
  const unsigned lanes = lane_count(context.lanes);
  instr->as<std::atomic<uint64_t>*>()[copy * kPerLine].fetch_add(lanes, std::memory_order_relaxed);
  context.worker->thread_operations -= lanes;  // it is no instruction of the program's
  return instr + 1;
}

std::vector<report::activity::Item> LineCounters::take(const Program& program) {
  const std::scoped_lock lock(registry().mutex);
  std::vector<report::activity::Item> items;
  for (const Function& function : program.functions) {
    LineCounters& own = registry().counters.at(&function);
    if (own.id_ == 0) {
      own.id_ = own.table_.code.id = ++registry().taken;
      items.emplace_back(std::move(own.table_.code));
    }
    report::activity::Counts counts{own.id_, std::vector<uint64_t>(own.table_.starts.size())};
    for (size_t block = 0; block < counts.threads.size(); ++block) {
      for (size_t copy = 0; copy < kCopies; ++copy) {
        std::atomic<uint64_t>& counter = own.counter(block, copy);
        if (counter.load(std::memory_order_relaxed) != 0) counts.threads[block] += counter.exchange(0);
      }
    }
    if (std::ranges::any_of(counts.threads, [](uint64_t count) { return count != 0; }))
      items.emplace_back(std::move(counts));
  }
  return items;
}

}  // namespace wg::engine
