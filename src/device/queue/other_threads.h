// Finds out whether the program's host threads order each other.
//
// They may do so by means that leave no trace here, such as a std::atomic flag. So what one thread has waited for, all
// are taken to know, and a thread that merely came later would pass for one that was told. To tell the two apart, a
// thread whose wait is over is held for a while, as if its work had taken longer. A thread that depends on it stays
// where it is, by whatever means. One that does not goes on, and its work meets work that nobody has waited for yet.
// A GPU could give the same timing, so this invents no race.
#pragma once

#include "device/model/call.h"
#include "device/model/context.h"

namespace wg::device {

/// Call it when all of `clock` has run, before the host learns of that. It may release the lock.
void let_other_threads_overtake(Call& call, const check::StreamClock& clock, const Context& context);

}  // namespace wg::device
