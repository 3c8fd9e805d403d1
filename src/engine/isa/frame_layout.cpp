#include "engine/isa/frame_layout.h"

#include <algorithm>

#include "engine/simt/addresses.h"
#include "memory/storage.h"
#include "support/error.h"

namespace wg::engine {
namespace {

using Kind = ptx::Operand::Kind;

struct Span {
  size_t first = SIZE_MAX, last = 0;

  void cover(Span other) {
    first = std::min(first, other.first);
    last = std::max(last, other.last);
  }
};

void note_uses(const std::vector<ptx::Operand>& operands, size_t statement, std::vector<Span>& uses) {
  for (const ptx::Operand& operand : operands) {
    if (operand.kind == Kind::kVariable) uses[operand.index].cover({statement, statement});
    note_uses(operand.items, statement, uses);
  }
}

}  // namespace

CallOperands::CallOperands(const ptx::Statement& call) {
  for (const ptx::Operand& operand : call.operands) {
    if (operand.kind == Kind::kList) {
      for (const ptx::Operand& item : operand.items) values.push_back(&item);
    } else if (target == nullptr) {
      target = &operand;
      result_count = values.size();
    }
  }
}

FrameLayout::FrameLayout(const ptx::Function& function, const ptx::Body& body)
    : body_(body), slots_(body.variables.size()) {
  const size_t own = function.results.size() + function.parameters.size();
  uint64_t incoming = 0;
  for (size_t i = 0; i < body.variables.size(); ++i) {
    const ptx::Variable& variable = body.variables[i];
    const auto size = static_cast<uint32_t>(std::min<uint64_t>(variable.size, local_address::kStackBytes - 1));
    if (i < own && !function.kernel) {
      slots_[i] = {true, static_cast<uint32_t>(incoming), size};
      incoming += memory::round_up(size, kArgumentAlignment);
    } else if (variable.space == ptx::Space::kLocal) {
      slots_[i] = {false, reserve(variable.size, variable.alignment), size};
      if (variable.name.starts_with("__local_depot")) depot_ = slots_[i];
    }
  }
  place_calls();
  find_depot_objects();
}

uint32_t FrameLayout::reserve(uint64_t size, uint64_t alignment) {
  const uint64_t start = memory::round_up(bytes_, alignment);
  if (start + size >= local_address::kStackBytes) throw InputError("a function needs more than 4 MiB of local memory");
  bytes_ = static_cast<uint32_t>(start + size);
  alignment_ = std::max(alignment_, static_cast<uint32_t>(alignment));
  return static_cast<uint32_t>(start);
}

uint32_t FrameLayout::room_for(const ptx::Operand& value) const {
  uint64_t size = value.kind == Kind::kVariable ? body_.variables[value.index].size : 1;
  if (value.kind == Kind::kVector && !value.items.empty() && value.items[0].kind == Kind::kRegister)
    size = value.items.size() * ptx::bytes_of(body_.registers[value.items[0].index].type);
  return static_cast<uint32_t>(
      memory::round_up(std::min<uint64_t>(size, local_address::kStackBytes), kArgumentAlignment));
}

void FrameLayout::place_calls() {
  std::vector<Span> uses(body_.variables.size());
  for (size_t i = 0; i < body_.statements.size(); ++i) note_uses(body_.statements[i].operands, i, uses);
  // Calls take turns in one area, unless one starts filling in its arguments before the last is done with its results.
  uint32_t area = 0;
  uint64_t area_size = 0;
  size_t busy_until = 0;
  for (size_t i = 0; i < body_.statements.size(); ++i) {
    if (body_.statements[i].opcode != "call") continue;
    const CallOperands call(body_.statements[i]);
    Span span{i, i};
    uint64_t size = 0;
    std::optional<uint32_t> start;
    for (const ptx::Operand* value : call.values) {
      if (value->kind == Kind::kVariable) {
        span.cover(uses[value->index]);
        if (const auto placed = slots_[value->index]; placed && !start) start = placed->offset - size;
      }
      size += room_for(*value);
    }
    if (!start && (size > area_size || span.first <= busy_until)) area = reserve(area_size = size, kArgumentAlignment);
    busy_until = std::max(busy_until, span.last);
    uint32_t offset = start.value_or(area);
    bool consistent = offset + size <= bytes_;
    for (const ptx::Operand* value : call.values) {
      if (value->kind == Kind::kVariable) {
        auto& slot = slots_[value->index];
        if (!slot && consistent) slot = {false, offset, static_cast<uint32_t>(body_.variables[value->index].size)};
        consistent &= slot && !slot->incoming && slot->offset == offset;
      }
      offset += room_for(*value);
    }
    if (consistent) areas_.emplace_back(&body_.statements[i], start.value_or(area));
  }
}

std::optional<uint32_t> FrameLayout::argument_area(const ptx::Statement& call) const {
  const auto found = std::ranges::lower_bound(areas_, &call, {}, [](const auto& area) { return area.first; });
  return found != areas_.end() && found->first == &call ? std::optional(found->second) : std::nullopt;
}

bool FrameLayout::is_depot_pointer(const ptx::Operand& operand) const {
  if (!depot_ || operand.kind != Kind::kRegister) return false;
  const std::string_view name = body_.registers[operand.index].name;
  return name == "%SP" || name == "%SPL";
}

void FrameLayout::find_depot_objects() {
  // The compiler adds a literal to the depot pointer only to take the address of a whole variable. It reaches members
  // and elements with a second addition.
  for (const ptx::Statement& statement : body_.statements) {
    const auto& operands = statement.operands;
    if (statement.opcode == "add" && operands.size() == 3 && is_depot_pointer(operands[1]) &&
        operands[2].kind == Kind::kInteger) {
      depot_starts_.push_back(operands[2].value);
    }
  }
  std::ranges::sort(depot_starts_);
}

std::optional<StackSlot> FrameLayout::depot_object(int64_t offset) const {
  if (!depot_ || offset < 0 || offset >= depot_->size) return std::nullopt;
  const auto next = std::ranges::upper_bound(depot_starts_, offset);
  const int64_t end = next == depot_starts_.end() ? depot_->size : std::min<int64_t>(*next, depot_->size);
  return StackSlot{false, depot_->offset + static_cast<uint32_t>(offset), static_cast<uint32_t>(end - offset)};
}

}  // namespace wg::engine
