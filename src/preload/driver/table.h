// What the driver API's calls on the CPU share. One whose arguments are laid out like those of a runtime call has no
// code here: its row in preload/calls/rows.inc says SAME_AS.
#pragma once

#include <cuda.h>

#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "preload/cudart/table.h"

namespace wg::preload::driver {

using cudart::Table;
using device::Call;
using device::deref;
using device::Handle;
using device::require;
using device::Status;

/// Runs a call of the driver API. Returns a CUresult.
int run(const char* name, bool per_thread, FunctionRef<void(Call&)> body);

/// A status as a CUresult.
int result_of(Status status);
/// Null if it is no CUresult.
const char* result_name(int result);
/// Until then, calls fail with kNotInitialized.
void note_initialised();

void add_addresses(Table& table);
void add_contexts(Table& table);
void add_copies(Table& table);
void add_devices(Table& table);
void add_errors(Table& table);
void add_execution(Table& table);
void add_graphs(Table& table);
void add_memory(Table& table);
void add_modules(Table& table);
void add_streams(Table& table);
void add_tensor_maps(Table& table);
void add_textures(Table& table);

}  // namespace wg::preload::driver
