// The environment variables between `warpgrind build`, its hook, which is C, and its wrapper.
#pragma once

/// The path of the wrapper program. The hook does nothing without it.
#define WG_WRAPPER_VARIABLE "WARPGRIND_BUILD_WRAPPER"
/// The build's private folder, which holds the supervisor's socket.
#define WG_FOLDER_VARIABLE "WARPGRIND_BUILD_FOLDER"
/// The capability, such as "90", that stands for the machine's GPU. Set only if it has none.
#define WG_NATIVE_VARIABLE "WARPGRIND_BUILD_NATIVE"
/// A folder with what a link may take for the driver's libraries. Set only if the machine has no GPU.
#define WG_DRIVER_VARIABLE "WARPGRIND_BUILD_DRIVER"
/// Set below a compiler that has been through the wrapper, so that the tools that it starts are left alone.
#define WG_INSIDE_VARIABLE "WARPGRIND_BUILD_INSIDE"
/// The id of a process that has been through the wrapper, and whose children must still go through it.
#define WG_SEEN_VARIABLE "WARPGRIND_BUILD_SEEN"
