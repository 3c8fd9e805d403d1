#include "snapshot/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <nlohmann/json.hpp>

#include "support/arch.h"
#include "support/error.h"

namespace wg::snapshot {
namespace {

using Json = nlohmann::json;

/// In the order of memory::Kind.
constexpr std::array<std::string_view, 7> kKinds{"device",   "managed",  "pinned", "registered",
                                                 "variable", "constant", "heap"};

constexpr uint64_t kAddressLimit = uint64_t{1} << 47, kMostBufferBytes = uint64_t{1} << 40;
constexpr uint64_t kMostPtxBytes = uint64_t{1} << 31;
constexpr size_t kMostParameterBytes = 32 << 10, kMostUnits = 1 << 16;
constexpr int kMostDepth = 16;

Json json_of(Dim3 extent) { return {extent.x, extent.y, extent.z}; }

Json json_of(const report::Stack& stack) {
  Json frames = Json::array();
  for (const report::Frame& frame : stack) {
    frames.push_back({{"file", frame.file},
                      {"line", frame.line},
                      {"column", frame.column},
                      {"function", frame.function},
                      {"object", frame.object},
                      {"offset", frame.offset}});
  }
  return frames;
}

Json json_of(const Event& event) { return {{"call", event.call}, {"stack", json_of(event.stack)}}; }

Json json_of(const Buffer& buffer) {
  Json undefined = Json::array();
  for (const ByteRange range : buffer.undefined) undefined.push_back({range.offset, range.bytes});
  return {{"kind", kKinds[static_cast<size_t>(buffer.kind)]},
          {"base", buffer.base},
          {"size", buffer.size},
          {"live", buffer.live},
          {"symbol", buffer.symbol},
          {"reinitialised", buffer.reinitialised},
          {"made", json_of(buffer.made)},
          {"freed", json_of(buffer.freed)},
          {"undefined", undefined}};
}

void require(bool holds, std::string_view what) {
  if (!holds) throw InputError(std::string(what));
}

uint64_t number(const Json& json, const char* name, uint64_t least, uint64_t most) {
  require(json.is_number_unsigned() && json >= least && json <= most,
          fmt::format("`{}` is not a number from {} to {}", name, least, most));
  return json.get<uint64_t>();
}

template <class Number>
void get(Number& to, const Json& object, const char* name, uint64_t least, uint64_t most) {
  to = static_cast<Number>(number(object.at(name), name, least, most));
}

const Json::array_t& list(const Json& object, const char* name) {
  return object.at(name).get_ref<const Json::array_t&>();
}

Dim3 extent(const Json& object, const char* name, Dim3 most) {
  const auto axis = [&](size_t index, uint32_t limit) {
    return static_cast<uint32_t>(number(object.at(name).at(index), name, 1, limit));
  };
  return {axis(0, most.x), axis(1, most.y), axis(2, most.z)};
}

report::Stack stack_in(const Json& object) {
  report::Stack stack;
  for (const Json& json : list(object, "stack")) {
    report::Frame& frame = stack.emplace_back();
    json.at("file").get_to(frame.file);
    json.at("function").get_to(frame.function);
    json.at("object").get_to(frame.object);
    get(frame.line, json, "line", 0, INT_MAX);
    get(frame.column, json, "column", 0, INT_MAX);
    get(frame.offset, json, "offset", 0, UINT64_MAX);
  }
  return stack;
}

Event event_from(const Json& json) { return {json.at("call").get<std::string>(), stack_in(json)}; }

Buffer buffer_from(const Json& json, memory::Address lowest) {
  Buffer buffer{.made = event_from(json.at("made")), .freed = event_from(json.at("freed"))};
  const auto* kind = std::ranges::find(kKinds, json.at("kind").get<std::string>());
  require(kind != kKinds.end(), "a buffer is of an unknown kind");
  buffer.kind = static_cast<memory::Kind>(kind - kKinds.begin());
  get(buffer.base, json, "base", lowest, kAddressLimit);
  get(buffer.size, json, "size", 0, kMostBufferBytes);
  json.at("live").get_to(buffer.live);
  json.at("symbol").get_to(buffer.symbol);
  json.at("reinitialised").get_to(buffer.reinitialised);
  require(buffer.live || buffer.symbol.empty(), "a variable has been freed");
  uint64_t end = 0;
  for (const Json& range : list(json, "undefined")) {
    const uint64_t offset = number(range.at(0), "undefined", end, buffer.size);
    buffer.undefined.push_back({offset, number(range.at(1), "undefined", 0, buffer.size - offset)});
    end = offset + buffer.undefined.back().bytes;
  }
  return buffer;
}

void read_launch(const Json& json, Snapshot& snapshot) {
  json.at("kernel").get_to(snapshot.kernel);
  report::LaunchShape& shape = snapshot.shape;
  get(shape.number, json, "number", 1, UINT64_MAX);
  shape.grid = extent(json, "grid", {INT_MAX, 65535, 65535});
  shape.block = extent(json, "block", {1024, 1024, 64});
  const Dim3 cluster = snapshot.cluster = extent(json, "cluster", {16, 16, 16});
  require(shape.block.volume() <= 1024, "a block has more than 1,024 threads");
  require(cluster.volume() <= 16 && shape.grid.x % cluster.x == 0 && shape.grid.y % cluster.y == 0 &&
              shape.grid.z % cluster.z == 0,
          "the cluster does not fit the grid");
  get(shape.dynamic_shared, json, "dynamic_shared", 0, 228 << 10);
  json.at("explicit_cluster").get_to(snapshot.explicit_cluster);
  json.at("cooperative").get_to(snapshot.cooperative);
  get(snapshot.resident_blocks, json, "resident_blocks", 1, 1 << 15);
  require(!snapshot.cooperative || shape.grid.volume() <= snapshot.resident_blocks,
          "a cooperative launch has more blocks than can be resident");
  get(snapshot.sample_blocks, json, "sample_blocks", 0, UINT64_MAX);
  require(list(json, "parameters").size() <= kMostParameterBytes, "the parameters are over 32 KiB");
  for (const Json& byte : list(json, "parameters"))
    snapshot.parameters.push_back(static_cast<uint8_t>(number(byte, "parameters", 0, 255)));
  snapshot.stack = stack_in(json);
}

}  // namespace

std::string manifest_text(const Manifest& manifest) {
  const Snapshot& snapshot = manifest.snapshot;
  Json buffers = Json::array();
  for (const Buffer& buffer : snapshot.buffers) buffers.push_back(json_of(buffer));
  const Json json{{"program", snapshot.program},
                  {"gpu",
                   {{"name", snapshot.gpu},
                    {"architecture", snapshot.architecture},
                    {"sm_count", snapshot.sm_count},
                    {"stack_bytes", snapshot.stack_bytes},
                    {"heap_bytes", snapshot.heap_bytes}}},
                  {"launch",
                   {{"kernel", snapshot.kernel},
                    {"number", snapshot.shape.number},
                    {"grid", json_of(snapshot.shape.grid)},
                    {"block", json_of(snapshot.shape.block)},
                    {"cluster", json_of(snapshot.cluster)},
                    {"dynamic_shared", snapshot.shape.dynamic_shared},
                    {"explicit_cluster", snapshot.explicit_cluster},
                    {"cooperative", snapshot.cooperative},
                    {"resident_blocks", snapshot.resident_blocks},
                    {"sample_blocks", snapshot.sample_blocks},
                    {"parameters", snapshot.parameters},
                    {"stack", json_of(snapshot.stack)}}},
                  {"ptx", manifest.ptx_sizes},
                  {"buffers", buffers},
                  {"sources", snapshot.sources}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Manifest parse_manifest(std::string_view text) try {
  const Json json = Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
    require(depth <= kMostDepth, "it is nested too deeply");
    return true;
  });
  Manifest manifest;
  Snapshot& snapshot = manifest.snapshot;
  json.at("program").get_to(snapshot.program);
  const Json& gpu = json.at("gpu");
  gpu.at("name").get_to(snapshot.gpu);
  get(snapshot.architecture, gpu, "architecture", posable_gpus().front(), posable_gpus().back());
  get(snapshot.sm_count, gpu, "sm_count", 1, 1024);
  get(snapshot.stack_bytes, gpu, "stack_bytes", 0, 512 << 10);
  get(snapshot.heap_bytes, gpu, "heap_bytes", 0, kMostBufferBytes);
  read_launch(json.at("launch"), snapshot);
  require(list(json, "ptx").size() <= kMostUnits, "there are too many units of PTX");
  for (const Json& size : list(json, "ptx")) manifest.ptx_sizes.push_back(number(size, "ptx", 0, kMostPtxBytes));
  memory::Address lowest = 1;
  for (const Json& each : list(json, "buffers")) {
    const Buffer& buffer = snapshot.buffers.emplace_back(buffer_from(each, lowest));
    lowest = buffer.base + std::max<uint64_t>(buffer.size, 1);
  }
  json.at("sources").get_to(snapshot.sources);
  return manifest;
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  throw InputError(std::string(reason.substr(reason.find("] ") + 2, 200)));
}

}  // namespace wg::snapshot
