#include "device/host/work_listener.h"

#include "device/model/listener.h"
#include "device/model/work_in_flight.h"

namespace wg::device {
namespace {

class WorkListener final : public Listener {
 public:
  void enqueued(const check::Command& command) override { add_work_in_flight(command); }
  void ended(const check::Command& command) override { remove_work_in_flight(command); }
};

}  // namespace

void follow_work_in_flight() { subscribe(*new WorkListener); }

}  // namespace wg::device
