// Carries out each call on the CPU, as its row says.
#pragma once

#include <string_view>

namespace wg::preload::on_cpu {

/// The function that stands for `name` in the runtime of CUDA `major`. Null if no runtime has that name.
void* runtime_entry(std::string_view name, int major);

}  // namespace wg::preload::on_cpu
