#pragma once

namespace wg::device {

/// Keeps model/work_in_flight.h up to date. Call it while the model starts.
void follow_work_in_flight();

}  // namespace wg::device
