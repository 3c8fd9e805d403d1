#include "debugger/code/dropped_assignments.h"

#include <algorithm>
#include <cctype>

#include "report/render/sources.h"

namespace wg::debugger {
namespace {

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

bool assigns(std::string_view code, std::string_view name) {
  for (size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    std::string_view before = code.substr(0, at), after = code.substr(at + name.size());
    if ((!before.empty() && is_word_letter(before.back())) || after.empty() || is_word_letter(after.front())) continue;
    before = before.substr(0, before.find_last_not_of(' ') + 1);
    after.remove_prefix(std::min(after.find_first_not_of(' '), after.size()));
    if (before.ends_with('.') || before.ends_with("->") || before.ends_with('*')) continue;
    if (before.ends_with("++") || before.ends_with("--") || after.starts_with("++") || after.starts_with("--"))
      return true;
    const bool shifts = after.starts_with("<<") || after.starts_with(">>");
    after.remove_prefix(shifts ? 2 : after.find_first_of("+-*/%&|^") == 0 ? 1 : 0);
    if (after.starts_with('=') && !after.starts_with("==")) return true;
  }
  return false;
}

/// The first and last operations of the outermost loop round `operation`, if there is one.
std::optional<std::pair<uint32_t, uint32_t>> loop_around(const engine::Function& function, uint32_t operation) {
  for (auto at = static_cast<uint32_t>(function.details.size()); at-- > operation;) {
    const engine::Detail& detail = function.details[at];
    if (detail.has_target() && detail.target <= operation) return std::pair(detail.target, at);
  }
  return std::nullopt;
}

/// Whether some path from `first` reads the register before it writes it.
bool is_live(const FunctionMap& map, uint32_t first, uint32_t reg) {
  using engine::Control;
  const engine::Function& function = map.function;
  std::vector<bool> seen(function.code.size());
  for (std::vector<uint32_t> due{first}; !due.empty();) {
    const uint32_t at = due.back();
    due.pop_back();
    if (seen[at]) continue;
    seen[at] = true;
    const engine::Instr& instr = function.code[at];
    const engine::Detail& detail = function.details[at];
    bool written = false;
    for (size_t index = 0; index < size_t{instr.result_count} + instr.source_count; ++index) {
      if (instr.rows[index].constant() || map.result_register(instr, index) != reg) continue;
      if (index >= instr.result_count) return true;
      written = !detail.guarded;
    }
    if (written) continue;
    if (detail.control() == Control::kNext || detail.control() == Control::kBranch) due.push_back(at + 1);
    if (detail.has_target()) due.push_back(detail.target);
    if (detail.control() == Control::kTable) std::ranges::copy(function.tables[detail.target], std::back_inserter(due));
  }
  return false;
}

}  // namespace

std::optional<uint32_t> dropped_assignment(const FunctionMap& map, uint32_t operation, const Position& here,
                                           const RegisterVariable& variable) {
  static auto* const sources = new report::Sources("");
  const std::string file(here.file);
  const auto first_dropped = [&](uint32_t from, uint32_t to) -> std::optional<uint32_t> {
    for (uint32_t line = from; line < to && sources->line(file, static_cast<int>(line)) != nullptr; ++line) {
      const std::string_view code = report::code_of(*sources->line(file, static_cast<int>(line)));
      if (!variable.assigned_at.contains(line) && !code.starts_with("//") && assigns(code, variable.name)) return line;
    }
    return std::nullopt;
  };
  const bool earlier = variable.latest_at <= here.line;
  std::optional<uint32_t> line =
      first_dropped(earlier && variable.latest_at != 0 ? variable.latest_at + 1 : variable.declared_at, here.line);
  const auto loop = variable.reg ? loop_around(map.function, operation) : std::nullopt;
  // In a loop, a later line has had its turn too, unless the variable has been assigned since.
  if (!line && loop && (!earlier || variable.latest_at < map.position(loop->first).line)) {
    uint32_t last = here.line;
    for (uint32_t at = operation; at <= loop->second; ++at)
      last = map.position(at).instance == here.instance ? std::max(last, map.position(at).line) : last;
    line = first_dropped(here.line, last + 2);  // the dropped line may be the loop's last
  }
  // Its own register, if it is still to be read, holds the right value, whatever the text seems to say.
  const bool is_right = line && variable.reg && is_live(map, operation, *variable.reg) && !variable.is_shared();
  return is_right ? std::nullopt : line;
}

}  // namespace wg::debugger
