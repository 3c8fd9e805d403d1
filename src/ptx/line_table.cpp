#include "ptx/line_table.h"

#include <algorithm>
#include <array>
#include <map>

namespace wg::ptx {
namespace {

using report::activity::Code;

/// Fills in the files and places of `code`, and returns the place of each location.
std::vector<uint32_t> add_places(const Unit& unit, const Body& body, Code& code) {
  std::map<uint32_t, uint32_t> files;
  // The column keeps apart two inlined calls on one line.
  std::map<std::array<uint32_t, 4>, uint32_t> distinct;
  std::vector<uint32_t> places;
  for (const Location& at : body.locations) {
    const auto [file, new_file] = files.try_emplace(at.file, code.files.size());
    if (new_file) code.files.emplace_back(unit.file(at.file));
    const uint32_t caller = at.inlined_at == Location::kNone ? Code::kNone : places[at.inlined_at];
    const auto [place, added] = distinct.try_emplace({at.file, at.line, at.column, caller}, code.places.size());
    if (added) code.places.push_back({file->second, at.line, caller});
    places.push_back(place->second);
  }
  return places;
}

}  // namespace

LineTable make_line_table(const Unit& unit, const Function& function, const Body& body,
                          const std::vector<BlockStart>& starts) {
  LineTable found{.starts = {0}, .code = {.name = std::string(function.name), .blocks = {{}}}};
  const std::vector<uint32_t> places = add_places(unit, body, found.code);
  if (places.empty()) return found;
  found.code.blocks[0].push_back(places[0]);

  auto next = std::ranges::upper_bound(starts, 0, {}, &BlockStart::statement);
  uint32_t start = 0, disowned = Location::kNone;
  bool open = true;
  for (uint32_t at = 0; at < body.statements.size(); ++at) {
    const uint32_t location = body.statements[at].location;
    if (next != starts.end() && next->statement == at) {
      start = at;
      open = false;
      // Code with no line of its own has the one before it, which a thread that jumps here has not run.
      if (next++->is_join && location == body.statements[at - 1].location) disowned = location;
    }
    if (location == Location::kNone || location == disowned) continue;
    if (!open) {
      found.starts.push_back(start);
      found.code.blocks.emplace_back();
      open = true;
    }
    std::vector<uint32_t>& block = found.code.blocks.back();
    if (block.empty() || block.back() != places[location]) block.push_back(places[location]);
  }
  for (std::vector<uint32_t>& block : found.code.blocks) {
    std::ranges::sort(block);
    block.erase(std::ranges::unique(block).begin(), block.end());
  }
  return found;
}

std::vector<Code> code_in(std::string text) {
  const Unit unit(std::move(text));
  std::vector<Code> all;
  for (const Function& function : unit.functions()) {
    if (function.body && function.body->find(".loc") != std::string_view::npos)
      all.push_back(make_line_table(unit, function, parse_body(function), {}).code);
  }
  return all;
}

}  // namespace wg::ptx
