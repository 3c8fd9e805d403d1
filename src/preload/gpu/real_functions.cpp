#include "preload/gpu/real_functions.h"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <string>

#include "gpu/driver.h"
#include "preload/calls/table.h"
#include "report/channel.h"

namespace wg::preload::on_gpu {
namespace {

struct Unlisted {
  const char* name = nullptr;
  void* function = nullptr;
};

// An element is written once, before its entry is handed out.
constinit std::array<Unlisted, calls::kSpareEntries> unlisted;
constinit std::mutex unlisted_mutex;

}  // namespace

void* real_function(const calls::Row& row, bool per_thread) {
  using Found = std::array<std::atomic<void*>, 2>;
  Found* const by_row = calls::made_once([] { return new Found[calls::rows().size()]{}; });
  std::atomic<void*>& found = by_row[&row - calls::rows().data()][per_thread ? 1 : 0];
  if (found == nullptr)
    found = gpu::find_driver_function(fmt::format("{}{}", row.name, per_thread ? row.twin : "").c_str());
  return found;
}

void* real_function(const calls::Invocation& invocation) {
  if (!invocation.has_row()) return unlisted.at(invocation.spare()).function;
  return real_function(invocation.row(), invocation.per_thread());
}

void* entry_for_unlisted(const char* name, void* function) {
  {
    const std::scoped_lock lock(unlisted_mutex);
    for (Unlisted& each : unlisted) {
      if (each.function == nullptr) each = {strdup(name), function};
      if (each.function == function) return calls::spare_entry(&each - unlisted.data());
    }
  }
  report::process_sink().gap(
      {.message = "the driver has too many functions that warpgrind does not know, and their calls cannot be seen"});
  return function;
}

const char* unlisted_name(const calls::Invocation& invocation) { return unlisted.at(invocation.spare()).name; }

}  // namespace wg::preload::on_gpu
