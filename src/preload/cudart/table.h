// What the runtime API's calls on the CPU share. Each family of them adds its own to the table (preload/calls/table.h).
#pragma once

#include <cuda_runtime_api.h>

#include "device/model/call.h"
#include "device/model/status.h"
#include "preload/calls/table.h"

namespace wg::preload::cudart {

using calls::in_12;
using calls::in_13;
using device::Call;
using device::deref;
using device::require;
using device::Status;
using Table = calls::Table<Call>;

/// Runs a call of the runtime API, and keeps its failure as the thread's last error. Returns a cudaError_t.
int run(const char* name, bool per_thread, FunctionRef<void(Call&)> body);

/// The process has a runtime of this major version of CUDA.
void note_runtime(int major);
/// Of the newest runtime in the process.
int runtime_major();
/// A status as the runtime that the program uses would return it.
int error_code(Status status);
const char* error_name(int code);
/// Its name, if there are no words for it.
const char* error_text(int code);

void add_batches(Table& table);
void add_copies(Table& table);
void add_devices(Table& table);
void add_errors(Table& table);
void add_execution(Table& table);
void add_graphs(Table& table);
void add_graph_nodes(Table& table);
void add_memory(Table& table);
void add_properties(Table& table);
void add_registration(Table& table);
void add_sharing(Table& table);
void add_streams(Table& table);
void add_textures(Table& table);

}  // namespace wg::preload::cudart
