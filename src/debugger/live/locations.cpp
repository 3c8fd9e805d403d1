// Where a variable is now, from the debug data and from what the thread has really done.
//
// A variable that changes moves from register to register. The debug data gives each register a range of the PTX text,
// as if the code had no branches, so after one it often names a register that this thread never wrote, or wrote a
// round ago. Each of those ranges, though, starts just after the assignment that it stands for. So the variable is
// taken to be in whichever of its registers the thread has assigned last.
#include <fmt/core.h>

#include <algorithm>

#include "check/init/inspection.h"
#include "debugger/code/dropped_assignments.h"
#include "debugger/live/variables.h"
#include "engine/simt/addresses.h"
#include "support/error.h"

namespace wg::debugger {
namespace {

using ptx::dwarf::At;
using ptx::dwarf::Reader;
using ptx::dwarf::Step;

constexpr const char* kGone = "optimised out";
constexpr const char* kAmbiguous = "ambiguous in the debug data";

uint64_t bytes_in(engine::Width width) {
  return width == engine::Width::kPred ? 1 : width == engine::Width::k16 ? 2 : width == engine::Width::k32 ? 4 : 8;
}

}  // namespace

uint64_t FrameVariables::written_at(uint32_t reg) const {
  const uint64_t tick = level_.record->written[map_.kept_number(reg)][thread_.lane];
  return tick > level_.record->entered[thread_.lane] ? tick : 0;
}

Value FrameVariables::register_value(const Type* type, uint32_t reg) const {
  if (thread_.midway && level_.frame == thread_.frame) {
    for (size_t index = 0; index < thread_.next->result_count; ++index) {
      if (map_.result_register(*thread_.next, index) == reg) return Value::absent(type, "being written");
    }
  }
  if (written_at(reg) == 0) return Value::absent(type, kNotSet);
  const engine::Row row = *map_.debug_map->rows[reg];
  if (type->size > bytes_in(row.width())) return Value::absent(type, "only partly in a register");
  engine::Context view;
  enter(view, *level_.frame);
  const uint64_t undefined = check::undefined_bits(*level_.frame, row, thread_.lane);
  return {.type = type,
          .bytes = Bytes::of(view.value(row, thread_.lane), type->size, undefined),
          .home = RegisterPlace{level_.frame, row}};
}

/// %rd12345 and %rd123456 have one code. A register that is first written after the function's code cannot be meant.
std::vector<uint32_t> FrameVariables::registers_coded(uint64_t code) const {
  const FunctionMap::Details& details = map_.details();
  const uint32_t end = map_.extent(*level_.position->instance->entry).second;
  std::vector<uint32_t> found;
  for (auto [each, last] = details.registers.equal_range(code); each != last; ++each) {
    const auto written = details.definitions.find(each->second);
    if (written != details.definitions.end() && std::ranges::min(written->second) < end) found.push_back(each->second);
  }
  return found;
}

std::optional<uint32_t> FrameVariables::register_in(std::span<const uint8_t> expression) const {
  Reader reader(expression);
  const Step step = reader.finished() ? Step{} : read_step(reader);
  if (step.kind != Step::Kind::kRegister || !reader.finished()) return std::nullopt;
  const std::vector<uint32_t> registers = registers_coded(step.name);
  return registers.size() == 1 ? std::optional(registers[0]) : std::nullopt;
}

std::optional<uint64_t> FrameVariables::address_of(const ptx::Unit& unit, const ptx::Variable& variable) const {
  std::optional<uint64_t> address = map_.debug_map->address_of(unit, variable);
  if (address && variable.space == ptx::Space::kShared)
    *address += thread_.warp->block->address_rank << engine::shared_address::kRankShift;
  return address;
}

std::optional<uint64_t> FrameVariables::address_of(uint32_t variable, uint64_t offset) const {
  const FunctionMap::Details& details = map_.details();
  const ptx::Variable& declared = details.body.variables[variable];
  if (std::optional<engine::StackSlot> slot = details.frame.slot(variable)) {
    // The kernel's own pointers into the depot carry the one variable's bounds, and ours must equal them.
    const auto object = declared.name.starts_with("__local_depot") ? details.frame.depot_object(offset) : std::nullopt;
    if (object) std::tie(slot, offset) = std::pair(object, 0);
    const uint32_t base = slot->incoming ? level_.frame->arguments : level_.frame->local_base;
    return engine::local_address::make(base + slot->offset, slot->size) + offset;
  }
  const std::vector<engine::Parameter>& parameters = threads_.grid.spec.kernel->info().parameters;
  if (level_.frame->caller == nullptr && variable < parameters.size())
    return engine::kParameterWindow + parameters[variable].offset + offset;
  if (declared.space == ptx::Space::kParam || declared.space == ptx::Space::kLocal) return std::nullopt;
  const std::optional<uint64_t> base = address_of(map_.unit, declared);
  return base ? std::optional(*base + offset) : std::nullopt;
}

std::optional<uint64_t> FrameVariables::address_of(std::string_view symbol, uint64_t offset) const {
  const std::vector<ptx::Variable>& own = map_.details().body.variables;
  if (const auto found = std::ranges::find(own, symbol, &ptx::Variable::name); found != own.end())
    return address_of(static_cast<uint32_t>(found - own.begin()), offset);
  const auto found = std::ranges::find(map_.unit.variables(), symbol, &ptx::Variable::name);
  if (found == map_.unit.variables().end() || found->opaque || (found->external && found->space != ptx::Space::kShared))
    return std::nullopt;
  const std::optional<uint64_t> base = address_of(map_.unit, *found);
  return base ? std::optional(*base + offset) : std::nullopt;
}

Value FrameVariables::value_at(const Type* type, std::span<const uint8_t> expression) const {
  std::vector<Step> steps;
  for (Reader reader(expression); !reader.finished() && (steps.empty() || steps.back().kind != Step::Kind::kUnknown);)
    steps.push_back(read_step(reader));
  if (steps.empty()) return Value::absent(type, kGone);
  if (std::ranges::count(steps, Step::Kind::kPiece, &Step::kind) != 0)
    return Value::absent(type, "split over registers");

  uint64_t top = steps[0].value;
  size_t next = 1;
  if (steps[0].kind == Step::Kind::kSymbol) {
    const uint64_t offset = steps.size() > 1 && steps[1].kind == Step::Kind::kAdd ? steps[next++].value : 0;
    const std::optional<uint64_t> address = address_of(map_.info->symbol(top), offset);
    if (!address) return Value::absent(type, kGone);
    top = *address;
  } else if (steps[0].name != 0) {
    const std::vector<uint32_t> registers = registers_coded(steps[0].name);
    if (registers.size() != 1) return Value::absent(type, registers.empty() ? kGone : kAmbiguous);
    const bool is_value = steps[0].kind == Step::Kind::kRegister && steps.size() == 1;
    Value held = register_value(is_value ? type : builtin_type("size_t"), registers[0]);
    if (is_value) return held;
    if (!held.missing.empty()) return Value::absent(type, held.missing);
    top += held.bytes->bits();
  } else if (steps[0].kind != Step::Kind::kConstant) {
    next = 0;
  }
  for (const Step& step : std::span(steps).subspan(next)) {
    if (step.kind == Step::Kind::kIsValue && type->size <= sizeof top) return Value::of(type, top);
    if (step.kind != Step::Kind::kAdd && step.kind != Step::Kind::kDereference)
      return Value::absent(type, "described in a form that warpgrind does not read");
    top = step.kind == Step::Kind::kAdd ? top + step.value : scope_.read(top, sizeof top).bits();
  }
  // Only a constant has no address.
  return steps[0].kind == Step::Kind::kConstant && steps.size() == 1 ? Value::of(type, top) : Value::at(type, top);
}

Value FrameVariables::value_from_list(const Type* type, const std::vector<ptx::DebugInfo::Location>& list) const {
  const uint32_t here = map_.statement(level_.operation);
  const ptx::DebugInfo::Location* named = nullptr;  // by the debug data, for this place
  bool named_is_assigned = false, any_before = false;
  std::optional<uint32_t> latest;
  for (const ptx::DebugInfo::Location& location : list) {
    const std::optional<uint32_t> begin = map_.label(location.begin), end = map_.label(location.end);
    if (!begin || !end) continue;
    const std::optional<uint32_t> reg = register_in(location.expression);
    // An assignment to a register that cannot be told from others may have been the last.
    if (!reg && value_at(type, location.expression).missing == kAmbiguous) return Value::absent(type, kAmbiguous);
    const auto& definitions = map_.details().definitions;
    const bool assigned =
        reg && definitions.contains(*reg) && std::ranges::count(definitions.at(*reg), *begin - 1) != 0;
    if (assigned && written_at(*reg) > (latest ? written_at(*latest) : 0)) latest = reg;
    if (*begin <= here && here < *end) std::tie(named, named_is_assigned) = std::pair(&location, assigned);
    any_before = any_before || *begin <= here;
  }
  if (named == nullptr) return Value::absent(type, any_before ? kGone : kNotSet);
  if (!latest) return value_at(type, named->expression);
  Value assigned = register_value(type, *latest);
  if (named_is_assigned) return assigned;
  // The named place holds a constant or another variable's value, and nothing shows whether the thread passed its
  // start.
  Value stated = value_at(type, named->expression);
  if (stated.missing == kNotSet) return assigned;
  if (!stated.bytes || !assigned.bytes || stated.bytes->data == assigned.bytes->data) return stated;
  const std::optional<uint32_t> reg = register_in(named->expression);
  const bool passed = (reg && written_at(*reg) > written_at(*latest)) || is_straight(*map_.label(named->begin), here);
  return passed ? stated : Value::absent(type, kAmbiguous);
}

bool FrameVariables::is_straight(uint32_t from, uint32_t to) const {
  // Debug labels only mark places; any other may be a branch's target.
  return std::ranges::none_of(map_.debug_map->labels, [&](const ptx::Label& label) {
    return label.statement >= from && label.statement <= to && label.name.find("tmp") == std::string_view::npos &&
           label.name.find("func_") == std::string_view::npos;
  });
}

Value FrameVariables::value_of(const Entry& variable) const {
  Value value = described_value(variable);
  if (!value.home && value.missing != kNotSet) return value;
  const FunctionMap::Details& details = map_.details();
  const auto line_of = [&](uint32_t statement) {
    const uint32_t at =
        statement < details.body.statements.size() ? details.body.statements[statement].location : UINT32_MAX;
    return at < details.body.locations.size() ? details.body.locations[at].line : 0;
  };
  RegisterVariable known{map_.info->text(variable),
                         static_cast<uint32_t>(map_.info->number(variable, At::kDeclLine).value_or(0))};
  if (known.declared_at == 0) return value;
  for (const ptx::DebugInfo::Location& location : map_.info->locations(variable)) {
    const std::optional<uint32_t> reg = register_in(location.expression), begin = map_.label(location.begin);
    const bool holds = reg && value.home && map_.debug_map->rows[*reg] == value.home->row;
    if (holds) known.reg = reg;
    // With one place for its whole life, it has its first value only.
    if (!begin) known.assigned_at.insert(known.latest_at = known.declared_at);
    if (!begin) continue;
    known.assigned_at.insert(line_of(*begin - 1));
    if (holds && line_of(*begin - 1) <= level_.position->line)
      known.latest_at = std::max(known.latest_at, line_of(*begin - 1));
  }
  known.is_shared = [&] {
    return std::ranges::any_of(visible(), [&](const Entry* other) {
      const auto is_there = [&](const ptx::DebugInfo::Location& each) {
        return register_in(each.expression) == known.reg;
      };
      return other != &variable && std::ranges::any_of(map_.info->locations(*other), is_there);
    });
  };
  const std::optional<uint32_t> line = dropped_assignment(map_, level_.operation, *level_.position, known);
  return line ? Value::absent(value.type, fmt::format("{} at line {}, whose result is never read", kGone, *line))
              : value;
}

Value FrameVariables::described_value(const Entry& variable) const {
  const ptx::DebugInfo& info = *map_.info;
  const Type* type = type_from(info, info.referent(variable, At::kType));
  try {
    if (const ptx::DebugInfo::Attribute* constant = info.attribute(variable, At::kConstValue)) {
      if (!constant->is_bytes) return type->size <= 8 ? Value::of(type, constant->number) : Value::absent(type, kGone);
      const Bytes bytes{{constant->bytes.begin(), constant->bytes.end()}, std::vector<uint8_t>(constant->bytes.size())};
      return {.type = type, .bytes = bytes.slice(0, type->size)};
    }
    const std::vector<ptx::DebugInfo::Location> list = info.locations(variable);
    if (list.empty()) return Value::absent(type, kGone);
    if (!list[0].begin.empty()) return value_from_list(type, list);
    // Before its one assignment in a loop's body, a register still holds the value of the round before.
    if (const std::optional<uint32_t> reg = register_in(list[0].expression); reg && written_at(*reg) != 0) {
      const std::vector<uint32_t>& definitions = map_.details().definitions.at(*reg);
      const auto [begin, end] = map_.extent(info.parent(variable));
      const uint32_t here = map_.statement(level_.operation);
      if (definitions.size() == 1 && definitions[0] >= std::max(begin, here) && definitions[0] < end)
        return Value::absent(type, kNotSet);
    }
    return value_at(type, list[0].expression);
  } catch (const InputError& error) {
    return Value::absent(type, std::string("out of reach: ") + error.what());
  }
}

}  // namespace wg::debugger
