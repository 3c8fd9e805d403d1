#include "debugger/code/function_map.h"

#include <algorithm>

#include "debugger/code/names.h"
#include "report/render/sources.h"
#include "support/demangle.h"
#include "support/function_name.h"

namespace wg::debugger {

using engine::SourceMap;
using ptx::dwarf::At;
using ptx::dwarf::Tag;
using Entry = ptx::DebugInfo::Entry;

const std::string& Instance::name() const {
  if (name_.empty()) name_ = without_generated_namespaces(demangle(symbol));
  return name_;
}

const std::string& Instance::bare_name() const {
  if (bare_name_.empty()) bare_name_ = short_function_name(name());
  return bare_name_;
}

bool Position::is_library() const {
  static auto* const sources = new report::Sources("");
  if (!in_library) in_library = line == 0 || sources->is_library({.file = report::normal_path(std::string(file))});
  return *in_library;
}

FunctionMap& FunctionMap::of(const engine::Function& function) {
  // Each map keeps its debug_map, so a key is never reused.
  static auto* const maps = new std::unordered_map<const engine::DebugMap*, FunctionMap>;
  return maps->try_emplace(function.debug_map.get(), function).first->second;
}

FunctionMap::FunctionMap(const engine::Function& function)
    : function(function),
      debug_map(function.debug_map),
      unit(*debug_map->definition.unit),
      info(unit.debug_info()),
      entry_(info != nullptr ? info->function_of(debug_map->labels) : nullptr) {
  for (const auto& row : debug_map->rows) kept_numbers_.push_back(row ? kept_count_++ : kNone);
  if (entry_ != nullptr) map_scopes();
  const SourceMap& source = *function.source;
  std::vector<const Position*> by_place(source.places.size());
  for (uint32_t at = 0; at < source.place_of.size(); ++at) {
    const SourceMap::Place& place = source.places[source.place_of[at]];
    // -G tells what is inlined where by its scopes, and -lineinfo by its lines.
    positions_.push_back(entry_ != nullptr
                             ? position_in(scope(at), source.strings[place.file], place.line, place.column)
                             : position_of_place(source.place_of[at], by_place));
  }
  const auto body = std::ranges::find_if(positions_, [](const Position* at) { return at->column != 0; });
  prologue_ = body != positions_.end() ? static_cast<uint32_t>(body - positions_.begin()) : 0;
}

void FunctionMap::map_scopes() {
  for (const ptx::Label& each : debug_map->labels) labels_[each.name] = each.statement;
  scopes_.assign(debug_map->labels.back().statement + 1, entry_);
  for (const Entry& inner : std::span(entry_ + 1, info->entries().data() + entry_->end)) {
    if (inner.tag != Tag::kBlock && inner.tag != Tag::kInlined) continue;
    const auto [begin, end] = extent(inner);
    if (begin < end) std::fill(&scopes_[begin], &scopes_[end], &inner);
  }
}

std::optional<uint32_t> FunctionMap::label(std::string_view name) const {
  const auto found = labels_.find(name);
  return found == labels_.end() ? std::nullopt : std::optional(found->second);
}

std::pair<uint32_t, uint32_t> FunctionMap::extent(const Entry& scope) const {
  const auto bound = [&](At name) {
    const ptx::DebugInfo::Attribute* address = info->own_attribute(scope, name);
    return address != nullptr ? label(info->symbol(address->number)) : std::nullopt;
  };
  const auto begin = bound(At::kLowPc), end = bound(At::kHighPc);
  return begin && end ? std::pair(*begin, *end) : std::pair(0U, 0U);
}

const Entry* FunctionMap::scope(uint32_t operation) const {
  return statement(operation) < scopes_.size() ? scopes_[statement(operation)] : entry_;
}

const Position* FunctionMap::position_of_place(uint32_t place, std::vector<const Position*>& known) {
  if (known[place] != nullptr) return known[place];
  const SourceMap& source = *function.source;
  const auto [file, name, line, column, inlined_at] = source.places[place];
  const Position* caller = inlined_at != SourceMap::kNone ? position_of_place(inlined_at, known) : nullptr;
  Instance& instance = instances_[{caller, source.strings[name]}];
  if (instance.symbol.empty()) instance.symbol = source.strings[name];
  return known[place] = &distinct_.emplace_back(Position{&instance, caller, source.strings[file], line, column});
}

const Position* FunctionMap::position_in(const Entry* scope, std::string_view file, uint32_t line, uint32_t column) {
  while (scope != entry_ && scope->tag != Tag::kInlined) scope = &info->parent(*scope);
  Instance& instance = instances_[{scope, ""}];
  if (std::exchange(instance.entry, scope) == nullptr) {
    const std::string_view linked = scope == entry_ ? function.name : info->text(*scope, At::kLinkageName);
    instance.symbol = linked.empty() ? info->text(*scope) : linked;
  }
  const Position*& known = index_[{&instance, file, line, column}];
  if (known != nullptr) return known;
  const Position* caller = nullptr;
  if (scope != entry_) {
    caller = position_in(&info->parent(*scope), unit.file(info->number(*scope, At::kCallFile).value_or(0)),
                         info->number(*scope, At::kCallLine).value_or(0), 0);
  }
  return known = &distinct_.emplace_back(Position{&instance, caller, file, line, column});
}

FunctionMap::Details::Details(const FunctionMap& map)
    : body(ptx::parse_body(*map.debug_map->definition.function)), frame(*map.debug_map->definition.function, body) {
  for (uint32_t reg = 0; reg < body.registers.size(); ++reg) {
    if (map.kept_number(reg) != kNone)
      registers.emplace(ptx::dwarf::register_code(body.registers[reg].full_name()), reg);
  }
  for (const engine::Instr& instr : map.function.code) {
    for (size_t index = 0; index < instr.result_count; ++index) {
      const uint32_t reg = map.result_register(instr, index);
      if (map.kept_number(reg) != kNone) definitions[reg].push_back(map.statement(map.function.position(&instr)));
    }
  }
}

const FunctionMap::Details& FunctionMap::details() const {
  if (!details_) details_ = std::make_unique<Details>(*this);
  return *details_;
}

}  // namespace wg::debugger
