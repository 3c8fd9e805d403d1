// What the calls on a real GPU share. Each family of them adds its own to the table (preload/calls/table.h). Unless a
// call's code passes it on to the driver or answers it, it is passed on afterwards.
#pragma once

#include "gpu/hooked_call.h"
#include "preload/calls/table.h"

namespace wg::preload::on_gpu {

using gpu::HookedCall;
using Table = calls::Table<HookedCall>;

void add_contexts(Table& table);
void add_copies(Table& table);
void add_execution(Table& table);
void add_graphs(Table& table);
void add_lookups(Table& table);
void add_memory(Table& table);
void add_sharing(Table& table);
void add_streams(Table& table);

}  // namespace wg::preload::on_gpu
