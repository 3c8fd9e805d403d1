#include "preload/driver/table.h"

#include <atomic>

#include "device/host/entry.h"
#include "preload/signals.h"

namespace wg::preload {
namespace {

std::atomic<bool> initialised = false;

}  // namespace

int cudart::run_for_driver(const char* name, bool per_thread, FunctionRef<void(Call&)> body) {
  [[maybe_unused]] static const bool prepared = (keep_faults_deliverable(), true);
  const device::EntryPoint entry{name, device::Api::kDriver, per_thread,
                                 [](Status status) { return driver::result_name(driver::result_of(status)); }};
  // The runtime starts the driver by itself.
  if (initialised || runtime_major() != 0) return driver::result_of(device::run_call(entry, body));
  const std::string_view called = name;
  // Libraries ask these two to learn whether CUDA is in use.
  if (called == "cuCtxGetCurrent" || called == "cuCtxGetDevice") return driver::result_of(Status::kNotInitialized);
  return driver::result_of(device::run_call(entry, [&](Call& call) {
    require(called == "cuInit", "`cuInit` has not been called", Status::kNotInitialized);
    body(call);
  }));
}

namespace driver {

void note_initialised() { initialised = true; }

std::string_view plain_name(std::string_view name) { return name.substr(0, name.find('_')); }

void Table::insert(Names names, const cudart::Table::Entry* entry) {
  if (entry == nullptr) return;  // the runtime lacks it when built with older headers
  *entry->driver_name = plain_names_.emplace_back(plain_name(*names.begin())).c_str();
  for (const char* name : names) entries_[name] = *entry;
}

void Table::share(Names names, std::string_view runtime_name, int major) {
  insert(names, cudart::runtime_table().entry(runtime_name, major));
}

void Table::share_alike(Names names, int major) {
  for (const char* name : names) share({name}, std::string("cuda") + (name + 2), major);
}

void* Table::find(std::string_view name, bool per_thread) const {
  const auto found = entries_.find(name);
  return found != entries_.end() ? found->second.driver[per_thread ? 1 : 0] : nullptr;
}

}  // namespace driver
}  // namespace wg::preload
