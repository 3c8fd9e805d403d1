#pragma once

namespace wg::device {

/// Ends exports and imports with their allocations, and treats flags in shared memory as messages between processes.
/// Call it after the stream check has subscribed, which takes each footprint's contents.
void subscribe_sharing_listener();

}  // namespace wg::device
