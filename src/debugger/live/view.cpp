#include "debugger/live/view.h"

#include <fmt/core.h>

#include <charconv>
#include <cstring>

#include "support/error.h"
#include "support/spelling.h"

namespace wg::debugger {
namespace {

Value value_of(Dim3 triple) {
  Value value = Value::of(builtin_type("uint3"), 0);
  std::memcpy(value.bytes->data.data(), &triple, sizeof triple);
  return value;
}

}  // namespace

View::View(const Surroundings& around) : memory(around.space, nullptr, nullptr), around_(around), hold_(around.space) {}

View::View(const Surroundings& around, const LiveThread& thread, size_t depth)
    : thread(thread),
      memory(around.space, &around.threads->grid, &*this->thread),
      around_(around),
      hold_(around.space) {
  const std::vector<Level> levels = around.threads->levels(thread);
  level_ = depth == 0 || depth > levels.size() ? levels.back() : levels[depth - 1];
  variables_.emplace(*around.threads, *this->thread, level_, *this);
}

const FrameVariables& View::variables() const {
  if (!variables_)
    throw InputError("no device frame is selected; for the host's variables, use gdb under `warpgrind env`");
  return *variables_;
}

std::optional<Value> View::built_in(std::string_view name) const {
  const engine::LaunchSpec& spec = around_.threads->grid.spec;
  const Type* integer = builtin_type("int");
  if (name == "threadIdx") return value_of(around_.threads->name(*thread).thread);
  if (name == "blockIdx") return value_of(thread->warp->block->position);
  if (name == "blockDim") return value_of(spec.block);
  if (name == "gridDim") return value_of(spec.grid);
  if (name == "warpSize") return Value::of(integer, engine::kWarpSize);
  if (name == "$lane") return Value::of(integer, thread->lane);
  if (name == "$warp") return Value::of(integer, thread->warp->index);
  if (name == "$launch") return Value::of(builtin_type("long"), spec.number);
  return std::nullopt;
}

Value View::variable(std::string_view name) {
  size_t number = 0;
  if (name.starts_with('$') && std::from_chars(name.begin() + 1, name.end(), number).ptr == name.end()) {
    const size_t count = around_.shown != nullptr ? around_.shown->size() : 0;
    if (name == "$") number = count;
    if (number == 0 || number > count) throw InputError(fmt::format("no value `{}` has been printed", name));
    return (*around_.shown)[number - 1];
  }
  const FrameVariables& frame = variables();
  if (std::optional<Value> found = built_in(name)) return *found;
  if (std::optional<Value> found = frame.find(name)) return *found;
  const ptx::Unit& unit = level_.record->map->unit;
  const std::string near = nearest_spelling(name, names());
  std::string advice = near.empty() ? "" : fmt::format("; did you mean `{}`?", near);
  if (!unit.debug() && !name.starts_with('$')) advice = "; local variables need a build with -G";
  if (!unit.debug_info_fault().empty()) advice = "; " + unit.debug_info_fault();
  throw InputError(fmt::format("there is no `{}` here{}", name, advice));
}

std::vector<std::string> View::names() const {
  std::vector<std::string> found{"threadIdx", "blockIdx", "blockDim", "gridDim",
                                 "warpSize",  "$lane",    "$warp",    "$launch"};
  for (const auto& [name, value] : variables().arguments()) found.push_back(name);
  for (const auto& [name, value] : variables().locals()) found.push_back(name);
  return found;
}

const Type* View::type(std::string_view name) {
  const Type* found = type_named(name, thread ? level_.record->map->info : nullptr);
  if (found == nullptr) throw InputError(fmt::format("there is no one type called `{}`", name));
  return found;
}

void View::write(const Value& place, const Bytes& bytes) {
  if (!around_.before_change) throw InputError("nothing can be changed here; to compare, write `==`");
  if (place.address) {
    const Region region = memory.locate(*place.address, bytes.data.size());
    around_.before_change(&region);
    return region.write(bytes);
  }
  around_.before_change(nullptr);
  const auto [frame, row, offset] = *place.home;
  engine::Context registers;
  enter(registers, *frame);
  uint64_t bits = registers.value(row, thread->lane);
  // A small integer fills its register, as a load of it would.
  if (offset == 0 && place.type->is_integer()) bits = integer_in(*place.type, bytes.bits());
  std::memcpy(reinterpret_cast<uint8_t*>(&bits) + offset, bytes.data.data(), bytes.data.size());
  registers.set_value(row, thread->lane, bits);
  check::define(*frame, row, thread->lane);
}

}  // namespace wg::debugger
