#include "engine/passes/source_map.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

namespace wg::engine {

std::shared_ptr<const SourceMap> map_sources(const ptx::Definition& definition, const ptx::Body& body,
                                             const Listing& listing) {
  auto map = std::make_shared<SourceMap>();
  map->strings = {"", std::string(definition.function->name)};
  std::unordered_map<uint32_t, uint32_t> files;
  std::map<std::pair<std::string_view, uint32_t>, uint32_t> names = {{{"", 0}, 1}};
  const auto intern = [&](auto& known, auto key, auto read) {
    const auto [entry, added] = known.try_emplace(key, static_cast<uint32_t>(map->strings.size()));
    if (added) map->strings.emplace_back(read());
    return entry->second;
  };
  const ptx::Unit& unit = *definition.unit;
  // Unrolled code repeats its .loc lines.
  std::map<std::array<uint32_t, 5>, uint32_t> distinct;
  std::vector<uint32_t> places;
  for (const ptx::Location& at : body.locations) {
    const uint32_t file = intern(files, at.file, [&] { return unit.file(at.file); });
    const uint32_t name = intern(names, std::pair(at.function_label, at.function_offset),
                                 [&] { return unit.debug_string(at.function_label, at.function_offset); });
    const uint32_t caller = at.inlined_at == ptx::Location::kNone ? SourceMap::kNone : places[at.inlined_at];
    const auto [entry, added] =
        distinct.try_emplace({file, name, at.line, at.column, caller}, static_cast<uint32_t>(map->places.size()));
    if (added) map->places.push_back({file, name, at.line, at.column, caller});
    places.push_back(entry->second);
  }
  places.push_back(static_cast<uint32_t>(map->places.size()));
  map->places.push_back({.file = 0, .function = 1});
  for (const Operation& op : listing.operations)
    map->place_of.push_back(places[std::min<size_t>(op.location, places.size() - 1)]);
  return map;
}

}  // namespace wg::engine
