// A breakpoint is a set of operations, and a thread hits it when it enters that set. So a line that the optimiser has
// copied or split needs no special care, and nor does one that holds only inlined calls.
#include "debugger/live/breakpoints.h"

#include <fmt/core.h>

#include <algorithm>

#include "debugger/values/format.h"
#include "debugger/values/printf.h"
#include "engine/simt/worker.h"
#include "report/render/sources.h"
#include "support/error.h"
#include "support/function_name.h"

namespace wg::debugger {
namespace {

using Kind = Breakpoint::Kind;

bool ends_in(std::string_view whole, std::string_view part, std::string_view separator) {
  return whole.ends_with(part) &&
         (whole.size() == part.size() || whole.substr(0, whole.size() - part.size()).ends_with(separator));
}

bool names_file(const std::string& wanted, std::string_view file) {
  if (!ends_in(file, std::string_view(wanted).substr(wanted.rfind('/') + 1), "/")) return false;
  const std::string normal = report::normal_path(std::string(file));
  return ends_in(normal, wanted, "/") || ends_in(wanted, normal, "/");
}

bool names_function(const std::string& wanted, const Instance& instance) {
  if (instance.symbol == wanted) return true;
  if (wanted.find_first_of("<(") != std::string::npos) return without_return_type(instance.name()).starts_with(wanted);
  const std::string_view last = std::string_view(wanted).substr(wanted.rfind(':') + 1);
  return instance.symbol.find(last) != std::string::npos && ends_in(instance.bare_name(), wanted, "::");
}

/// The line itself if it has code; else the next that has, in a function that the line lies in; else 0.
int nearest_line(const engine::Program& program, const Breakpoint& breakpoint) {
  struct Around {
    bool before = false;
    uint32_t after = UINT32_MAX;
  };
  std::map<const Instance*, Around> functions;
  std::map<std::string_view, bool> files;
  const auto wanted = static_cast<uint32_t>(breakpoint.line);
  for (const engine::Function& function : program.functions) {
    const FunctionMap& map = FunctionMap::of(function);
    for (const Position& position : map.all_positions()) {
      const auto [file, added] = files.try_emplace(position.file);
      if (added) file->second = names_file(breakpoint.place, position.file);
      if (!file->second || position.line == 0) continue;
      Around& around = functions[position.instance];
      const bool is_prologue = &position == &map.position(0) && map.in_prologue(0);
      around.before = around.before || position.line <= wanted;
      if (position.line >= wanted && !is_prologue) around.after = std::min(around.after, position.line);
    }
  }
  uint32_t nearest = UINT32_MAX;
  for (const auto& [instance, around] : functions)
    nearest = std::min(nearest, around.before ? around.after : UINT32_MAX);
  return nearest == UINT32_MAX ? 0 : static_cast<int>(nearest);
}

/// The functions with a lambda whose body holds the line. nvcc also gives that line to their code that fills in the
/// lambda's captures, which is not what the user means. A lambda's mangled name is "_ZZ" and then that of its function.
std::vector<std::string> lambdas_at(const engine::Program& program, const std::string& file, uint32_t line) {
  std::vector<std::string> symbols;
  for (const engine::Function& function : program.functions) {
    if (!function.name.starts_with("_ZZ")) continue;
    const FunctionMap& map = FunctionMap::of(function);
    const auto is_there = [&](const Position& at) {
      return at.line == line && at.caller == nullptr && names_file(file, at.file);
    };
    if (map.position(0).line < line && std::ranges::any_of(map.all_positions(), is_there))
      symbols.push_back(function.name);
  }
  return symbols;
}

std::string text_from(const Breakpoint& dprintf, Scope& scope) try {
  return format_like_printf(dprintf.format, scope);
} catch (const InputError& error) {
  return fmt::format("Dprintf {} cannot print: {}.\n", dprintf.number, error.what());
}

}  // namespace

void Breakpoints::replace(std::vector<Breakpoint> all) {
  entries_.clear();
  for (Breakpoint& given : all) {
    Entry& entry = entries_.emplace_back(Entry{std::move(given)});
    if (!entry.given.condition.empty()) entry.condition = parse_expression(entry.given.condition);
  }
  has_watchpoints_ = std::ranges::any_of(entries_, &Breakpoint::watches, &Entry::given);
  bound_to_ = nullptr;
}

void Breakpoints::bind(const engine::Program& program) {
  bound_to_ = program.functions.front().debug_map.get();
  ++edition_;
  for (Entry& entry : entries_) {
    if (entry.given.kind != Kind::kLine) continue;
    entry.line = nearest_line(program, entry.given);
    entry.lambdas = lambdas_at(program, entry.given.place, entry.line);
  }
}

bool Breakpoints::covers(const Entry& entry, const Position& position) {
  if (entry.given.kind == Kind::kFunction) return names_function(entry.given.place, *position.instance);
  const auto is_owner_of = [&](std::string_view lambda) {
    return position.instance->symbol.starts_with("_Z") &&
           lambda.substr(3).starts_with(position.instance->symbol.substr(2));
  };
  return entry.given.kind == Kind::kLine && entry.line != 0 && position.line == static_cast<uint32_t>(entry.line) &&
         names_file(entry.given.place, position.file) && std::ranges::none_of(entry.lambdas, is_owner_of);
}

void Breakpoints::mark(FunctionMap& map) {
  const size_t count = map.function.code.size();
  map.marks = {edition_, std::vector<bool>(count)};
  for (uint32_t index = 0; index < entries_.size(); ++index) {
    const Entry& entry = entries_[index];
    if (entry.given.watches()) continue;
    std::unordered_map<const Position*, bool> inside;  // a caller comes before what is inlined into it
    for (const Position& position : map.all_positions()) {
      const bool itself = entry.given.kind == Kind::kAnyKernel ? map.function.index == 0 : covers(entry, position);
      inside[&position] = itself || (position.caller != nullptr && inside[position.caller]);
    }
    for (uint32_t at = 0; at < count; ++at) {
      const Position& position = map.position(at);
      if (map.in_prologue(at) || !inside[&position]) continue;
      map.marks.any[at] = true;
      map.marks.indices.emplace(at, index);
      const int line = entry.given.kind == Kind::kLine ? entry.line : 0;
      if (told_.emplace(entry.given.number, line).second) on_bound_({entry.given.number, entry.given.place, line});
    }
  }
}

bool Breakpoints::condition_holds(const Entry& entry, Scope& scope, Stop& stop) try {
  return !entry.condition || holds(*entry.condition, scope);
} catch (const NotSetError&) {
  return false;
} catch (const InputError& error) {
  stop.lines.push_back(
      fmt::format("The condition of breakpoint {} cannot be tested: {}.", entry.given.number, error.what()));
  return true;
}

std::optional<Halt> Breakpoints::check(const Surroundings& around, uint32_t operation, LaneMask lanes,
                                       bool first_warp) {
  if (entries_.empty()) return std::nullopt;
  const Threads& threads = *around.threads;
  const FrameRecord& record = threads.running_record();
  FunctionMap& map = *record.map;
  if (bound_to_ != threads.grid.program.functions.front().debug_map.get()) bind(threads.grid.program);
  if (map.marks.edition != edition_) mark(map);
  if (!map.marks.any[operation]) return std::nullopt;

  const auto is_marked = [&](uint32_t at, uint32_t index) {
    const auto [first, last] = map.marks.indices.equal_range(at);
    return std::any_of(first, last, [&](const auto& mark) { return mark.second == index; });
  };
  std::optional<Halt> stopping, printing;
  std::string printed;
  for (uint32_t index = 0; index < entries_.size(); ++index) {
    const Entry& entry = entries_[index];
    const bool prints = !entry.given.format.empty();
    if (!is_marked(operation, index) || (stopping && !prints)) continue;
    const auto copy_at = [&](uint32_t at) {
      const Position* position = &map.position(at);
      while (position->caller != nullptr && !covers(entry, *position)) position = position->caller;
      return position->instance;
    };
    // A condition is tested again in each round of a loop that fits on the line.
    const bool repeats = entry.condition && entry.given.kind == Kind::kLine;
    std::optional<uint32_t> known_inside;
    for (const unsigned lane : engine::lanes_of(lanes)) {
      const uint32_t previous = record.previous[lane];
      if (previous == known_inside) continue;
      if (is_marked(previous, index) && !(repeats && previous >= operation) &&
          copy_at(previous) == copy_at(operation)) {
        known_inside = previous;
        continue;
      }
      const LiveThread thread = threads.running(lane);
      const std::vector<Level> levels = threads.levels(thread);
      size_t depth = levels.size();
      while (depth > 1 && !covers(entry, *levels[depth - 1].position)) --depth;
      if (entry.given.kind != Kind::kLine && depth == 1 && !entry.condition && !first_warp) break;
      Halt halt{{.reason = Stop::Reason::kBreakpoint, .breakpoint = entry.given.number, .thread = threads.name(thread)},
                depth};
      View view(around, thread, depth);
      if (!condition_holds(entry, view, halt.stop)) continue;
      if (prints) printed += text_from(entry.given, view);
      (prints ? printing : stopping) = std::move(halt);
      break;
    }
  }
  if (!stopping) stopping = std::move(printing);
  if (stopping) stopping->stop.printed = std::move(printed);
  return stopping;
}

void Breakpoints::look_at(const engine::Context& context, const engine::Access& access,
                          std::vector<Sighting>& sightings) const {
  const Touch touch(access);
  const bool writes = access.op.use != engine::Use::kRead, reads = access.op.use != engine::Use::kWrite;
  for (const Entry& entry : entries_) {
    const auto found = watched_.find(entry.given.number);
    if (found == watched_.end() || (entry.given.kind == Kind::kWrite && !writes) ||
        (entry.given.kind == Kind::kRead && !reads))
      continue;
    const Extent& extent = found->second.extent;
    const LaneMask lanes = touch.lanes_at(extent);
    if (lanes == 0 || (extent.shared && found->second.launch != context.worker->grid.spec.number)) continue;
    const Region region = extent.shared
                              ? Region{{.block = access.owner, .offset = extent.offset}, access.storage, 0, extent.size}
                              : Region{{.allocation = access.allocation, .offset = extent.offset},
                                       access.allocation->storage,
                                       0,
                                       extent.size};
    sightings.push_back(
        {entry.given.number, region, region.read(), writes, where(context, access.instr, engine::lane_bit(0)), lanes});
  }
}

std::optional<Halt> Breakpoints::judge(const Surroundings& around, const Sighting& sighting, bool is_over) const {
  const auto entry = std::ranges::find(entries_, sighting.number, [](const Entry& each) { return each.given.number; });
  if (entry == entries_.end()) return std::nullopt;
  Halt halt{{.reason = Stop::Reason::kWatchpoint, .breakpoint = sighting.number}};
  std::optional<View> view;
  for (const unsigned lane : engine::lanes_of(sighting.lanes)) {
    const report::Thread each = around.threads->name(sighting.where.block, sighting.where.thread + lane);
    if (around.threads->is_live(each)) {
      const LiveThread live = around.threads->find(each);
      view.emplace(around, live, own_depth(around.threads->levels(live)));
    } else {
      view.emplace(around);
    }
    if (condition_holds(*entry, *view, halt.stop)) halt.stop.thread = each;
    if (halt.stop.thread) break;
  }
  if (!halt.stop.thread) return std::nullopt;
  const report::Thread& thread = *halt.stop.thread;
  const auto shown = [&](const Bytes& bytes) {
    return format_value({.type = watched_.at(sighting.number).type, .bytes = bytes}, *view);
  };
  std::vector<std::string>& lines = halt.stop.lines;
  lines.push_back(fmt::format("{} by {} at {}", sighting.writes ? "Written" : "Read", text_of(thread),
                              own_place(sighting.where.site)));
  lines.push_back((sighting.writes ? "Old value = " : "Value = ") + shown(sighting.before));
  if (sighting.writes && is_over) lines.push_back("New value = " + shown(sighting.region.read()));
  return halt;
}

}  // namespace wg::debugger
