// Logs who wrote which bytes, and holds copies, fills and routines to what the program has said of its own pools.
#pragma once

namespace wg::device {

/// Call it after the stream check has subscribed, which takes each footprint's contents.
void subscribe_memory_listener();

}  // namespace wg::device
