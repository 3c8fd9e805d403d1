#include "debugger/inspector.h"

#include <fmt/format.h>

#include <algorithm>

#include "debugger/tables.h"
#include "debugger/tensor_memory.h"
#include "debugger/time/recording.h"
#include "debugger/values/format.h"
#include "debugger/values/printf.h"
#include "device/model/devices.h"
#include "support/dim3_text.h"
#include "support/error.h"

namespace wg::debugger {
namespace {

constexpr size_t kMostElements = 200, kMostInSummary = 24, kMostChildren = 1000, kMostUnits = 4096;

Item item_of(std::string name, std::string expression, const Value& given, Scope& scope, char letter, size_t most) {
  Item item{std::move(name), format_value(given, scope, letter, most), given.type->name, std::move(expression)};
  const Type* type = given.type->kind == Type::Kind::kReference ? given.type->target : given.type;
  item.indexed = type->kind == Type::Kind::kArray;
  if (!given.missing.empty()) return item;
  item.children = item.indexed                         ? type->count
                  : type->kind == Type::Kind::kPointer ? (type->target->kind != Type::Kind::kOpaque ? 1 : 0)
                                                       : flat_members(*type).size();
  return item;
}

/// As it is now, for later expressions to name.
Value frozen(const Value& value, Scope& scope) {
  constexpr uint64_t kMostBytes = 1 << 16;
  try {
    if (value.type->size > kMostBytes) return Value::absent(value.type, "too large to keep");
    return {.type = value.type, .bytes = contents(value, scope)};
  } catch (const InputError&) {
    return Value::absent(value.type, "not known");
  }
}

Value evaluate_text(const std::string& text, Scope& scope) { return evaluate(parse_expression(text), scope); }

std::string text_of(const Write& write) {
  const report::LaunchShape& launch = write.author->launch;
  if (launch.number == 0) return fmt::format("`{}`", write.author->name);
  return fmt::format(
      "{} at {}, in launch {}",
      debugger::text_of({launch.grid.position(write.where.block), launch.block.position(write.where.thread)}),
      own_place(write.where.site), launch.number);
}

}  // namespace

Inspector::Inspector(Debuggee& debuggee, Recording* recording, const Halt& halt)
    : debuggee_(debuggee),
      recording_(recording),
      halt_(halt),
      around_(recording != nullptr ? recording->surroundings()
                                   : Surroundings{.space = device::address_space(), .shown = &debuggee.shown}) {
  if (recording == nullptr) around_.before_change = [](const Region*) {};
}

const Threads& Inspector::threads() const {
  if (around_.threads == nullptr) throw InputError("no kernel is stopped");
  return *around_.threads;
}

std::unique_ptr<View> Inspector::view_for(const Request& request) const {
  if (!request.thread) return std::make_unique<View>(around_);
  const LiveThread thread = threads().find(*request.thread);
  const size_t depth = recording_->depth_of(thread, request.frame, halt_);
  return depth != 0 ? std::make_unique<View>(around_, thread, depth) : std::make_unique<View>(around_);
}

Reply Inspector::answer(const Request& request) {
  switch (request.verb) {
    case Verb::kBacktrace:
      return backtrace(request);
    case Verb::kEvaluate:
      return evaluate(request);
    case Verb::kConstant: {
      const Expression expression = parse_expression(request.text);
      if (expression.assigns()) throw InputError("assign to one thing at a time");
      const auto view = view_for(request);
      return {.lines = {constant_of(debugger::evaluate(expression, *view), *view)}};
    }
    case Verb::kPrintf:
      return {.lines = {format_like_printf(request.text, *view_for(request))}};
    case Verb::kChildren:
      return children(request);
    case Verb::kLanes:
      return lanes(request);
    case Verb::kExamine:
      return examine(request);
    case Verb::kTypeOf: {
      const auto view = view_for(request);
      const Type* named = type_named(request.text, view->thread ? view->level().record->map->info : nullptr);
      return {.lines = {format_type(named != nullptr ? *named : *evaluate_text(request.text, *view).type)}};
    }
    case Verb::kArguments:
    case Verb::kLocals:
    case Verb::kRegisters:
      return variables(request);
    case Verb::kInstructions:
      return instructions(request);
    case Verb::kWhoWrote:
      return who_wrote(request);
    case Verb::kWatch:
      return watch(request);
    case Verb::kFocus:
      return focus(request);
    case Verb::kNames:
      return {.lines = view_for(request)->names()};
    case Verb::kTensorAllocations:
      return tensor_allocations(threads());
    case Verb::kTensorCells:
      return tensor_cells(*view_for(request), request);
    case Verb::kDevices:
      return device_table(debuggee_.recordings, recording_);
    case Verb::kKernels:
      return kernel_table(debuggee_.recordings, recording_);
    default:
      return thread_table(threads(), request);
  }
}

Reply Inspector::backtrace(const Request& request) const {
  Reply reply;
  if (recording_ == nullptr) {
    const std::vector<report::Site>& sites = halt_.stop.finding->sites;
    // Of a finding that shows only after its launch, the host's side is what is running now.
    const auto is_host = [](const report::Site& site) {
      return site.role != "allocation" && site.role != "launch" && !site.stack.empty() && !site.stack[0].object.empty();
    };
    const auto site = std::ranges::find_if(sites, is_host);
    if (!sites.empty()) reply.stack = (site != sites.end() ? *site : sites.front()).stack;
    return reply;
  }
  if (request.thread) {
    const LiveThread thread = threads().find(*request.thread);
    const std::vector<Level> levels = threads().levels(thread);
    reply.device_frames = recording_->depth_of(thread, 0, halt_);
    for (size_t depth = reply.device_frames; depth-- > 0;) {
      const Position& at = *levels[depth].position;
      reply.stack.push_back(
          {std::string(at.file), static_cast<int>(at.line), static_cast<int>(at.column), at.instance->name()});
    }
  }
  std::ranges::move(recording_->author().stack.frames(), std::back_inserter(reply.stack));
  return reply;
}

Reply Inspector::evaluate(const Request& request) {
  const Expression expression = parse_expression(request.text);
  const auto view = view_for(request);
  const size_t depth = view->thread ? recording_->depth_of(*view->thread, request.frame, halt_) : 0;
  const Value value = expression.assigns() && recording_ != nullptr
                          ? recording_->edit(expression, view->thread ? request.thread : std::nullopt, depth)
                          : debugger::evaluate(expression, *view);
  // A bad address is an error here, and only a remark inside a larger value.
  if (value.address && value.type->is_scalar()) view->read(*value.address, value.type->size);
  std::string name;
  if (request.count != 0) {
    debuggee_.shown.push_back(frozen(value, *view));
    name = fmt::format("${}", debuggee_.shown.size());
  }
  return {.items = {item_of(name, request.text, value, *view, request.format, kMostElements)}};
}

Reply Inspector::children(const Request& request) const {
  const auto view = view_for(request);
  const Value whole = evaluate_text(request.text, *view);
  Reply reply;
  const auto add = [&](const std::string& name, const std::string& expression, const Value& value) {
    reply.items.push_back(item_of(name, expression, value, *view, request.format, kMostInSummary));
  };
  if (whole.type->kind == Type::Kind::kPointer) {
    const std::string target = fmt::format("*({})", request.text);
    add(target, target, evaluate_text(target, *view));
  } else if (whole.type->kind == Type::Kind::kArray) {
    const uint64_t count = request.count != 0 ? std::min(request.count, kMostChildren) : kMostChildren;
    for (uint64_t index = request.start; index < whole.type->count && index - request.start < count; ++index)
      add(fmt::format("[{}]", index), fmt::format("({})[{}]", request.text, index), element(whole, index));
  }
  for (const Type::Member& each : flat_members(*whole.type))
    add(each.name, fmt::format("({}).{}", request.text, each.name), member(whole, each, *view));
  return reply;
}

Reply Inspector::lanes(const Request& request) const {
  const Expression expression = parse_expression(request.text);
  const auto own = view_for(request);
  const Level& selected = own->level();
  if (expression.assigns()) throw InputError("`lanes` only shows values");
  Reply reply;
  unsigned run_start = 0;
  for (const unsigned lane : engine::lanes_of(own->thread->warp->launched)) {
    std::string text = "<exited>";
    if (const std::optional<LiveThread> thread = threads().live(*own->thread->warp, lane)) {
      const std::vector<Level> levels = threads().levels(*thread);
      const auto level = std::ranges::find_if(levels, [&](const Level& each) {
        return each.frame == selected.frame && each.position->instance == selected.position->instance;
      });
      try {
        if (level == levels.end()) throw InputError("not in this function");
        View view(around_, *thread, level - levels.begin() + 1);
        text = format_value(debugger::evaluate(expression, view), view, request.format, kMostInSummary);
        if (level->position->line != selected.position->line)
          text += fmt::format("  (at line {})", level->position->line);
      } catch (const InputError& error) {
        text = fmt::format("<{}>", error.what());
      }
    }
    if (reply.items.empty() || reply.items.back().value != text) {
      run_start = lane;
      reply.items.push_back({.value = text});
    }
    reply.items.back().name =
        run_start == lane ? fmt::format("lane {}", lane) : fmt::format("lanes {}-{}", run_start, lane);
  }
  return reply;
}

Reply Inspector::examine(const Request& request) const {
  const auto view = view_for(request);
  const Value given = evaluate_text(request.text, *view);
  const bool points = given.type->kind == Type::Kind::kPointer || given.type->is_integer();
  if (!points && !given.address) throw InputError("`x` needs an address");
  const Bytes pointer = points ? contents(given, *view) : Bytes::of(*given.address, 8);
  if (pointer.undefined_bits() != 0) throw InputError("the address is undefined");
  uint64_t address = pointer.bits();
  if (request.format == 's')
    return {.lines = {format_value(Value::of(pointer_to(builtin_type("char")), address), *view)}};
  const size_t position = std::string_view("bhwg").find(request.unit);
  const uint64_t size = position < 4 ? 1U << position : request.format == 'c' ? 1 : 4;
  Reply reply;
  for (uint64_t index = 0; index < std::clamp<uint64_t>(request.count, 1, kMostUnits); ++index, address += size) {
    if (index % std::min<uint64_t>(16 / size, 8) == 0) {
      const std::string place = view->describe(address);
      reply.lines.push_back(fmt::format("{:#x}{}:", address, place.empty() ? "" : " <" + place + '>'));
    }
    try {
      const Value unit{.type = integer_type(size, false), .bytes = view->read(address, size)};
      reply.lines.back() += "  " + format_value(unit, *view, request.format != 0 ? request.format : 'x');
    } catch (const InputError& error) {
      if (index == 0) throw;
      reply.lines.back() += fmt::format("  <{}>", error.what());
      break;
    }
  }
  return reply;
}

Reply Inspector::variables(const Request& request) const {
  const auto view = view_for(request);
  const FrameVariables& frame = view->variables();
  Reply reply;
  const std::vector<FrameVariables::Named> all = request.verb == Verb::kArguments ? frame.arguments()
                                                 : request.verb == Verb::kLocals  ? frame.locals()
                                                                                  : frame.registers();
  for (auto each = all.begin(); each != all.end(); ++each) {
    Item& item = reply.items.emplace_back(
        item_of(each->first, each->first, each->second, *view, request.format, kMostInSummary));
    // No expression reaches a variable that an inner one hides.
    if (request.verb == Verb::kLocals && std::ranges::find(all, each->first, &FrameVariables::Named::first) != each) {
      item.name += " (hidden)";
      item.expression.clear();
      item.children = 0;
    }
  }
  const ptx::Unit& unit = view->level().record->map->unit;
  if (!unit.debug() && request.verb != Verb::kRegisters)
    reply.lines.emplace_back("Variables by name need a build with -G.");
  if (!unit.debug_info_fault().empty())
    reply.lines.push_back("There are no variables, because " + unit.debug_info_fault());
  return reply;
}

Reply Inspector::instructions(const Request& request) const {
  const auto view = view_for(request);
  const FunctionMap& map = *view->level().record->map;
  const std::vector<ptx::Statement>& statements = map.details().body.statements;
  const std::string_view text = *map.debug_map->definition.function->body;
  const uint64_t here = map.statement(view->level().operation);
  Reply reply;
  for (uint64_t index = here - std::min(here, request.count);
       index <= here + request.count && index < statements.size(); ++index) {
    const size_t opcode = statements[index].text.data() - text.data();
    const size_t begin = text.find_last_of("\n;{:", opcode) + 1;
    std::string line = fmt::format("{} {:6} ", index == here ? "=>" : "  ", statements[index].line);
    for (const char letter : text.substr(begin, text.find(';', opcode) + 1 - begin)) {
      if (letter > ' ' || line.back() != ' ') line += std::max(letter, ' ');
    }
    reply.lines.push_back(std::move(line));
  }
  return reply;
}

Region Inspector::region_of(const Value& value, const View& view) const {
  if (!value.missing.empty()) throw InputError("the value is " + value.missing);
  const std::optional<Region> region =
      value.address ? std::optional(view.memory.locate(*value.address, std::max<uint64_t>(value.type->size, 1)))
                    : std::nullopt;
  if (!region || !region->extent())
    throw InputError(
        "that is not in shared or global memory; for a thread's own variable, use a breakpoint with a condition");
  return *region;
}

Reply Inspector::who_wrote(const Request& request) const {
  const auto view = view_for(request);
  const Value value = evaluate_text(request.text, *view);
  const Region region = region_of(value, *view);
  const auto [under_way, answer] = recording_ != nullptr
                                       ? recording_->writers_of(*region.extent())
                                       : std::pair(false, debuggee_.global_writes.look_up(*region.extent(), {}));
  Reply reply{.lines = {fmt::format("{} = {}", request.text, format_value(value, *view, 0, kMostInSummary))}};
  if (answer.last) {
    reply.lines.push_back(
        fmt::format("{} by {}.", under_way ? "Being written now" : "Last written", text_of(*answer.last)));
    if (answer.last->author->launch.number != 0) reply.stack = engine::stack_of(answer.last->where.site);
    reply.device_frames = reply.stack.size();
    if (recording_ == nullptr || answer.last->author.get() != &recording_->author())
      std::ranges::move(answer.last->author->stack.frames(), std::back_inserter(reply.stack));
  } else {
    reply.lines.emplace_back(answer.forgotten ? "No write of it is among those that are still on record."
                                              : "No kernel, copy or fill has written it so far.");
  }
  if (answer.next) reply.lines.push_back(fmt::format("It will next be written by {}.", text_of(*answer.next)));
  if (region.first.allocation != nullptr && region.first.allocation->host_visible())
    reply.lines.emplace_back("The host can also write this memory directly, which is not recorded.");
  return reply;
}

Reply Inspector::watch(const Request& request) {
  const auto view = view_for(request);
  const Value value = evaluate_text(request.text, *view);
  const Region region = region_of(value, *view);
  region.read();
  debuggee_.breakpoints.watch(request.start, {value.type, *region.extent(), halt_.stop.launch});
  if (region.first.block == nullptr) return {};
  return {.lines = {fmt::format("It holds for the shared memory of block {} in this launch.",
                                position_text(region.first.block->position))}};
}

Reply Inspector::focus(const Request& request) const {
  report::Thread wanted = *request.thread;
  if (wanted.warp >= 0) {
    const uint64_t index = uint64_t{engine::kWarpSize} * wanted.warp + wanted.lane;
    if (wanted.lane >= static_cast<int>(engine::kWarpSize) || index >= threads().grid.spec.block.volume())
      throw InputError(fmt::format("a block has no warp {} with a lane {}", wanted.warp, wanted.lane));
    wanted.thread = threads().grid.spec.block.position(index);
  }
  return {.threads = {threads().name(threads().find(wanted))}};
}

}  // namespace wg::debugger
