#include "preload/cpu/dispatch.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "device/host/entry.h"
#include "device/model/run.h"
#include "frameworks/owners.h"
#include "preload/cudart/table.h"
#include "preload/driver/table.h"
#include "preload/hook.h"
#include "preload/signals.h"
#include "support/error.h"

// This library is the driver, so it exports all of the driver's functions.
#define WG_EXPORTS_HARMLESS "1"
#include "preload/calls/entries.inc"

namespace wg::preload {
namespace on_cpu {
namespace {

using device::Call;
using device::Status;

const calls::Implementations& implementations() {
  return calls::made_once([] {
    return cudart::Table(
        &calls::Row::cpu,
        {cudart::add_batches,    cudart::add_copies,       cudart::add_devices,   cudart::add_errors,
         cudart::add_execution,  cudart::add_graph_nodes,  cudart::add_graphs,    cudart::add_memory,
         cudart::add_properties, cudart::add_registration, cudart::add_sharing,   cudart::add_streams,
         cudart::add_textures,   driver::add_addresses,    driver::add_contexts,  driver::add_copies,
         driver::add_devices,    driver::add_errors,       driver::add_execution, driver::add_graphs,
         driver::add_memory,     driver::add_modules,      driver::add_streams,   driver::add_tensor_maps,
         driver::add_textures});
  });
}

/// Only NVIDIA's own code asks for the driver's private interface: a closed library, or a runtime that could not be
/// redirected. Its compilers do their whole job without it.
int refuse_private_interface(const calls::Invocation& invocation) {
  Dl_info caller{};
  dladdr(invocation.return_address, &caller);
  const std::string_view path = caller.dli_fname != nullptr ? caller.dli_fname : "";
  const std::string_view file = path.substr(path.rfind('/') + 1);
  constexpr std::array kCompilers = {"libnvrtc", "libnvJitLink", "libnvvm"};
  if (std::ranges::any_of(kCompilers, [&](const char* compiler) { return file.starts_with(compiler); }))
    return driver::result_of(Status::kNotSupported);
  std::string_view help = frameworks::help_for_prebuilt(path);
  if (help.empty())
    help = "build it under `warpgrind build --ptx`, link it with `-cudart shared`, or run with `--on gpu`";
  return driver::result_of(device::run_call({"cuGetExportTable", device::Api::kDriver}, [&](Call& call) {
    device::report_refusal(
        {.message = fmt::format("`cuGetExportTable`: {} {}", file, invocation.row().cpu.gap_reason()),
         .stack = call.stack().frames(),
         .help = std::string(help)});
    throw device::Error::quiet(Status::kNotSupported);
  }));
}

int refuse(const calls::Invocation& invocation) {
  if (invocation.row().name == "cuGetExportTable") return refuse_private_interface(invocation);
  const calls::Row& row = invocation.row();
  const char* name = row.name.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): a null follows it
  const auto body = [&](Call&) { throw Unsupported(row.cpu.gap_reason()); };
  if (row.api == device::Api::kRuntime) return cudart::run(name, false, body);
  return driver::result_of(device::run_call({name, device::Api::kDriver}, body));
}

}  // namespace

void* runtime_entry(std::string_view name, int major) {
  keep_faults_deliverable();
  cudart::note_runtime(major);
  const auto [row, per_thread] = calls::find_symbol(name);
  return row != nullptr && row->api == device::Api::kRuntime ? calls::entry_of(*row, per_thread, major) : nullptr;
}

}  // namespace on_cpu

uint64_t calls::dispatch(const Invocation& invocation) {
  const Row& row = invocation.row();
  const Implementations& all = on_cpu::implementations();
  const Implementation* found = all.find(invocation);
  if (found == nullptr) return row.cpu.kind == Handling::Kind::kHarmless ? 0 : on_cpu::refuse(invocation);
  if (found->plain) return found->call(invocation, nullptr);
  const auto run = row.api == device::Api::kRuntime ? cudart::run : driver::run;
  return run(all.shown_name(row), invocation.per_thread(), [&](device::Call& call) { found->call(invocation, &call); });
}

// NOLINTBEGIN(readability-identifier-naming)

WG_EXPORT void* warpgrindRuntimeEntry(const char* name, int major) { return on_cpu::runtime_entry(name, major); }

/// For the tests.
WG_EXPORT const char* warpgrindTableFaults() { return on_cpu::implementations().faults().c_str(); }
WG_EXPORT const char* warpgrindParameterCounts() {
  return calls::made_once([] { return on_cpu::implementations().parameter_counts(); }).c_str();
}

// NOLINTEND(readability-identifier-naming)

}  // namespace wg::preload
