// Tells the rings of io_uring that only steer epoll, as libuv's do, from those that may move the program's data.
#pragma once

namespace wg::preload {

/// After io_uring_setup has succeeded.
void ring_made(long file, const void* parameters);

/// False only if every request in the ring is known to move none.
bool ring_may_move_data(long file);

}  // namespace wg::preload
