#include "debugger/live/stepping.h"

#include <algorithm>

namespace wg::debugger {
namespace {

std::pair<const engine::Function*, uint32_t> statement_of(const Level& level) {
  return {level.frame->function, level.record->map->statement(level.operation)};
}

bool in_prologue(const Level& level) { return level.record->map->in_prologue(level.operation); }

}  // namespace

Stepper::Spot::Spot(const Level& level)
    : call(level.frame->call),
      instance(level.position->instance),
      file(level.position->file),
      line(level.position->line) {}

Stepper::Stepper(Verb verb, const std::vector<Level>& start)
    : verb_(verb),
      start_(start.begin(), start.end()),
      skips_libraries_(!start.back().position->is_library()),
      statement_(statement_of(start.back())) {}

size_t Stepper::calls_in_common(const std::vector<Level>& now) const {
  const auto same_call = [](const Spot& old, const Level& level) {
    return old.call == level.frame->call && old.instance == level.position->instance;
  };
  return std::ranges::mismatch(start_, now, same_call).in1 - start_.begin();
}

size_t Stepper::visible_depth(const std::vector<Level>& now) const {
  size_t depth = now.size();
  while (depth > 0 && (skips_libraries_ ? now[depth - 1].position->is_library() : now[depth - 1].position->line == 0))
    --depth;
  return depth;
}

std::optional<size_t> Stepper::ends_at(const std::vector<Level>& now) const {
  if (verb_ == Verb::kStepInstruction)
    return statement_of(now.back()) != statement_ ? std::optional(now.size()) : std::nullopt;
  if (in_prologue(now.back())) return std::nullopt;
  const size_t common = calls_in_common(now);
  if (common < start_.size()) return std::max<size_t>(common, 1);
  if (verb_ == Verb::kFinish) return std::nullopt;
  if (const Spot here(now[common - 1]); here.line != 0 && here != start_.back()) return common;
  if (verb_ == Verb::kNext || visible_depth(now) <= common) return std::nullopt;
  size_t depth = common + 1;
  while (skips_libraries_ && now[depth - 1].position->is_library()) ++depth;
  return depth;
}

std::optional<size_t> Stepper::could_end_at(const std::vector<Level>& now) {
  if (verb_ == Verb::kStepInstruction) {
    const bool first = !std::exchange(previous_, std::pair(now.size(), Spot(now.back())));
    const bool moved = std::exchange(statement_, statement_of(now.back())) != statement_of(now.back());
    return first || moved ? std::optional(now.size()) : std::nullopt;
  }
  if (in_prologue(now.back())) return std::nullopt;
  const size_t common = std::max<size_t>(calls_in_common(now), 1);
  if (verb_ == Verb::kFinish)
    return common < start_.size() && now.size() == common ? std::optional(common) : std::nullopt;
  const size_t depth = verb_ == Verb::kNext ? std::min(common, visible_depth(now)) : visible_depth(now);
  if (depth == 0) return std::nullopt;
  const std::pair here(depth, Spot(now[depth - 1]));
  return std::exchange(previous_, here) != here ? std::optional(depth) : std::nullopt;
}

}  // namespace wg::debugger
