// Starts the device model in a process, connects its parts, and ends it.
#pragma once

#include <vector>

namespace wg::device {

/// Gives the wrappers of the fatbins that the program has registered. Without --arch, they may decide the GPU.
inline std::vector<const void*> (*registered_wrappers)() = nullptr;

/// Called once, when the model has started and before any call uses it. Tools subscribe here.
inline void (*on_start)() = nullptr;

/// Does nothing after the first time. Throws InputError if the options name no GPU that we know.
void start();
/// Lets pending work end, and reports leaks. Call it after the program's own destructors.
void shut_down(int exit_status);

}  // namespace wg::device
