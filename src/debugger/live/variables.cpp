// Which variables a frame can see.
#include "debugger/live/variables.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/passes/symbols.h"
#include "engine/simt/addresses.h"
#include "support/error.h"
#include "support/function_name.h"

namespace wg::debugger {
namespace {

using ptx::dwarf::At;
using ptx::dwarf::Tag;

const Type* type_of(ptx::Type type) {
  if (type == ptx::Type::kPred) return builtin_type("bool");
  if (type == ptx::Type::kF32 || type == ptx::Type::kF64)
    return builtin_type(type == ptx::Type::kF32 ? "float" : "double");
  if (type == ptx::Type::kF16 || type == ptx::Type::kBf16)
    return builtin_type(type == ptx::Type::kF16 ? "half" : "bf16");
  // nvcc declares a signed integer as .b32 or .u32 too, and small negative numbers are the more common.
  return integer_type(std::min<uint64_t>(ptx::bytes_of(type), 8), ptx::bytes_of(type) == 4);
}

const Type* type_of(const ptx::Variable& variable) {
  const Type* element = type_of(variable.type);
  return variable.size == element->size && variable.dimensions.empty()
             ? element
             : array_of(element, variable.size / element->size);
}

std::optional<Value> find_in(const std::vector<FrameVariables::Named>& all, std::string_view name) {
  const auto count = std::ranges::count(all, name, &FrameVariables::Named::first);
  if (count > 1) throw InputError(fmt::format("{} things are called `{}` here", count, name));
  return count == 1 ? std::optional(std::ranges::find(all, name, &FrameVariables::Named::first)->second) : std::nullopt;
}

}  // namespace

FrameVariables::FrameVariables(const Threads& threads, const LiveThread& thread, const Level& level, Scope& scope)
    : threads_(threads), thread_(thread), level_(level), map_(*level.record->map), scope_(scope) {}

std::vector<const FrameVariables::Entry*> FrameVariables::visible() const {
  const Entry* function = level_.position->instance->entry;
  if (function == nullptr) return {};
  const ptx::DebugInfo& info = *map_.info;
  std::vector<const Entry*> found;
  for (const Entry* scope = map_.scope(level_.operation);; scope = &info.parent(*scope)) {
    if (scope->tag == Tag::kInlined && scope != function) {
      found.clear();  // those were a callee's
      continue;
    }
    std::vector<const Entry*> children = info.children(*scope);
    // An inlined copy may leave out what it has no place for, such as constants.
    if (const Entry* origin = info.referent(*scope, At::kAbstractOrigin)) {
      for (const Entry* declared : info.children(*origin)) {
        const auto is_copy = [&](const Entry* child) { return info.referent(*child, At::kAbstractOrigin) == declared; };
        if (std::ranges::none_of(children, is_copy)) children.push_back(declared);
      }
    }
    for (const Entry* child : children) {
      const bool is_variable =
          child->tag == Tag::kVariable || child->tag == Tag::kParameter || child->tag == Tag::kTemplateValue;
      if (is_variable && !info.text(*child).empty()) found.push_back(child);
    }
    if (scope == function) return found;
  }
}

std::optional<Value> FrameVariables::find(std::string_view name) const {
  if (name.starts_with("$param")) return find_in(kernel_parameters(), name);
  if (name.starts_with('$')) {
    const ptx::Body& body = map_.details().body;
    std::vector<Named> same;
    for (uint32_t reg = 0; reg < body.registers.size(); ++reg) {
      if (body.registers[reg].full_name() != '%' + std::string(name.substr(1))) continue;
      const Type* type = type_of(body.registers[reg].type);
      same.emplace_back(name, map_.kept_number(reg) != FunctionMap::kNone
                                  ? register_value(type, reg)
                                  : Value::absent(type, "not kept, since it is no variable"));
    }
    return find_in(same, name);
  }
  for (const Entry* variable : visible()) {
    if (map_.info->text(*variable) == name) return value_of(*variable);
  }
  if (level_.position->instance->entry == nullptr) return find_in(memory_symbols(), name);
  std::optional<Value> found = find_member_of_this(name);
  if (!found) found = find_global(name);
  return found;
}

/// A lambda's captures are such members too.
std::optional<Value> FrameVariables::find_member_of_this(std::string_view name) const {
  const std::optional<Value> self = name != "this" ? find("this") : std::nullopt;
  if (!self || self->type->kind != Type::Kind::kPointer) return std::nullopt;
  const std::vector<Type::Member> members = flat_members(*self->type->target);
  const auto found = std::ranges::find(members.rbegin(), members.rend(), name, &Type::Member::name);
  if (found == members.rend()) return std::nullopt;
  if (!self->missing.empty()) return Value::absent(found->type, self->missing);
  return member(Value::at(self->type->target, contents(*self, scope_).bits()), *found, scope_);
}

std::optional<Value> FrameVariables::find_global(std::string_view name) const {
  const ptx::DebugInfo& info = *map_.info;
  std::vector<Named> same;
  for (const Entry& entry : info.entries()) {
    if (entry.tag != Tag::kVariable && entry.tag != Tag::kEnumerator) continue;
    const Entry* owner = &info.parent(entry);
    const bool is_global = owner->tag == Tag::kUnit || owner->tag == Tag::kNamespace || owner->tag == Tag::kEnumeration;
    if (!is_global || info.text(entry).find(name.substr(name.rfind(':') + 1)) == std::string_view::npos) continue;
    std::string full = source_spelling(info.text(entry));
    for (; !info.text(entry).starts_with("_Z") && owner->tag != Tag::kUnit; owner = &info.parent(*owner))
      full = fmt::format("{}::{}", info.text(*owner), full);
    if (!("::" + full).ends_with(fmt::format("::{}", name))) continue;
    if (entry.tag == Tag::kVariable) {
      same.emplace_back(name, value_of(entry));
    } else if (const Type* type = type_from(info, &info.parent(entry)); type->is_integer()) {
      same.emplace_back(name, Value::of(type, info.number(entry, At::kConstValue).value_or(0)));
    }
  }
  return find_in(same, name);
}

std::vector<FrameVariables::Named> FrameVariables::kernel_parameters() const {
  const engine::KernelInfo& kernel = threads_.grid.spec.kernel->info();
  const ptx::Function& entry = *threads_.grid.program.functions.front().debug_map->definition.function;
  const std::vector<std::string_view> names = parameter_types(kernel.plain_name);
  std::vector<Named> found;
  for (size_t index = 0; index < kernel.parameters.size(); ++index) {
    const std::string_view name = names.size() == kernel.parameters.size() ? names[index] : "";
    const Type* type = type_named(name, map_.info);
    if (type == nullptr && name.ends_with('*')) type = pointer_to(builtin_type("void"));
    if (type == nullptr || type->size != kernel.parameters[index].size) type = type_of(entry.parameters[index]);
    found.emplace_back(fmt::format("$param{}", index),
                       Value::at(type, engine::kParameterWindow + kernel.parameters[index].offset));
  }
  return found;
}

std::vector<FrameVariables::Named> FrameVariables::memory_symbols() const {
  std::vector<Named> found;
  for (const std::vector<ptx::Variable>* variables : {&map_.details().body.variables, &map_.unit.variables()}) {
    for (const ptx::Variable& variable : *variables) {
      if (variable.space != ptx::Space::kShared && variable.space != ptx::Space::kGlobal &&
          variable.space != ptx::Space::kConst)
        continue;
      if (const std::optional<uint64_t> address = address_of(variable.name, 0))
        found.emplace_back(engine::source_name(variable.name), Value::at(type_of(variable), *address));
    }
  }
  return found;
}

std::vector<FrameVariables::Named> FrameVariables::arguments() const {
  const bool is_kernel = level_.frame->caller == nullptr && level_.position->caller == nullptr;
  if (level_.position->instance->entry == nullptr) return is_kernel ? kernel_parameters() : std::vector<Named>();
  std::vector<Named> found;
  for (const Entry* variable : visible()) {
    if (variable->tag == Tag::kParameter) found.emplace_back(map_.info->text(*variable), value_of(*variable));
  }
  return found;
}

std::vector<FrameVariables::Named> FrameVariables::locals() const {
  std::vector<Named> found;
  if (level_.position->instance->entry == nullptr) {
    found = memory_symbols();
    std::erase_if(found,
                  [](const Named& each) { return !engine::in_window(*each.second.address, engine::kSharedWindow); });
  }
  for (const Entry* variable : visible()) {
    if (variable->tag == Tag::kVariable) found.emplace_back(map_.info->text(*variable), value_of(*variable));
  }
  return found;
}

std::vector<FrameVariables::Named> FrameVariables::registers() const {
  const ptx::Body& body = map_.details().body;
  std::vector<Named> found;
  for (uint32_t reg = 0; reg < body.registers.size(); ++reg) {
    const std::string name = body.registers[reg].full_name();
    if (map_.kept_number(reg) != FunctionMap::kNone && written_at(reg) != 0 && name.starts_with('%'))
      found.emplace_back('$' + name.substr(1), register_value(type_of(body.registers[reg].type), reg));
  }
  return found;
}

std::optional<Value> FrameVariables::result() const {
  const Entry* function = level_.position->instance->entry;
  const std::vector<ptx::Variable>& results = map_.debug_map->definition.function->results;
  if (function == nullptr || level_.position->caller != nullptr || results.size() != 1) return std::nullopt;
  const Type* type = type_from(*map_.info, map_.info->referent(*function, At::kType));
  const std::optional<uint64_t> address = address_of(0U, 0);
  return address && type->size != 0 && type->size <= results[0].size ? std::optional(Value::at(type, *address))
                                                                     : std::nullopt;
}

}  // namespace wg::debugger
