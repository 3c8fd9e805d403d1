#include "preload/cudart/table.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "device/host/entry.h"
#include "device/model/host_thread.h"
#include "preload/hook.h"
#include "preload/signals.h"
#include "support/error.h"

namespace wg::preload::cudart {
namespace {

constexpr const char* kNames[] = {
#define WG_NAME(name) #name,
#include "preload/cudart/names.inc"
#undef WG_NAME
};

std::atomic<int> newest_major = 0;

[[gnu::noinline]] int refuse(size_t index) {
  return run(kNames[index], false, [](Call&) { throw Unsupported("this call is not supported"); });
}

template <size_t Index>
int refuse_one() {
  return refuse(Index);
}

const Table& table() {
  static const Table all = [] {
    Table made;
    for (const auto add : {add_copies, add_devices, add_errors, add_execution, add_graphs, add_graph_nodes, add_memory,
                           add_properties, add_registration, add_streams, add_textures}) {
      add(made);
    }
    return made;
  }();
  return all;
}

}  // namespace

const Table& runtime_table() { return table(); }

int runtime_major() { return newest_major; }

int error_code(Status status) {
  // CUDA 13 calls a launch of the wrong shape an invalid value, as the driver always has.
  if (status == Status::kInvalidConfiguration && newest_major >= 13) status = Status::kInvalidValue;
  return static_cast<int>(status);
}

int run(const char* name, bool per_thread, FunctionRef<void(Call&)> body) {
  const device::EntryPoint entry{name, device::Api::kRuntime, per_thread,
                                 [](Status status) { return error_name(error_code(status)); }};
  const Status status = device::run_call(entry, body);
  if (status != Status::kSuccess && status != Status::kNotReady) device::HostThread::current().last_error = status;
  return error_code(status);
}

void Table::insert(const char* name12, const char* name13, Entry entry) {
  if (name12 != nullptr) entries12_[name12] = entry;
  if (name13 != nullptr) entries13_[name13] = entry;
}

void* Table::find(std::string_view name, int major) const {
  const bool per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
  if (per_thread) name.remove_suffix(5);
  const Entry* found = entry(name, major);
  if (found == nullptr) return nullptr;
  return per_thread ? found->per_thread : found->legacy;
}

const Table::Entry* Table::entry(std::string_view name, int major) const {
  const auto& entries = major == 12 ? entries12_ : entries13_;
  const auto found = entries.find(name);
  return found != entries.end() ? &found->second : nullptr;
}

void* find_entry(std::string_view name, int major) {
  static constexpr auto kRefusals = []<size_t... Index>(std::index_sequence<Index...>) {
    return std::array<int (*)(), sizeof...(Index)>{&refuse_one<Index>...};
  }(std::make_index_sequence<std::size(kNames)>());

  keep_faults_deliverable();
  newest_major = std::max(newest_major.load(), major);
  if (void* entry = table().find(name, major)) return entry;
  const auto* known = std::ranges::find(kNames, name);
  return known == std::end(kNames) ? nullptr : reinterpret_cast<void*>(kRefusals[known - kNames]);
}

WG_EXPORT void* warpgrindRuntimeEntry(const char* name, int major) {  // NOLINT(readability-identifier-naming)
  return find_entry(name, major);
}

}  // namespace wg::preload::cudart
