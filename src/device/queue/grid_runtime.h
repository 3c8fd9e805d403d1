// The device runtime, as one running grid sees it: its streams and events, its parameter buffers, and each thread's
// last error. runtime_table.h has the calls, and child_grids.h what becomes of the requests.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "check/common/footprint.h"
#include "device/queue/child_grids.h"
#include "engine/isa/runtime_calls.h"

namespace wg::device {

/// Its user lets one thread at a time call it. A failure is an Error.
class GridRuntime {
 public:
  using RuntimeCall = engine::RuntimeCall;

  GridRuntime(const ChildGrids& family, Context& context) : family(family), context(context) {}
  GridRuntime(const GridRuntime&) = delete;
  GridRuntime& operator=(const GridRuntime&) = delete;
  ~GridRuntime();

  /// The kernel, shape and shared memory of a launch.
  struct Configuration {
    uint64_t kernel = 0;
    Dim3 grid, block;
    uint64_t dynamic_shared = 0;
  };

  const ChildKernel& kernel_at(uint64_t address) const;
  /// Memory for the arguments of one launch.
  Address make_buffer(const RuntimeCall& call, uint64_t bytes, Configuration configuration);
  /// Without a `configuration`, it has that of its buffer.
  void launch(const RuntimeCall& call, Address buffer, uint64_t stream, std::optional<Configuration> configuration);
  void transfer(const RuntimeCall& call, const ChildKernel& kernel, const TransferParameters& box, uint64_t stream);

  uint64_t create_stream(const RuntimeCall& call);
  void destroy_stream(uint64_t stream);
  uint64_t create_event(const RuntimeCall& call);
  void destroy_event(uint64_t event);
  /// A record or a wait.
  void use_event(const RuntimeCall& call, GridRequest::Kind kind, uint64_t event, uint64_t stream);

  Status last_error(const RuntimeCall& call, bool resets);
  void set_last_error(const RuntimeCall& call, Status status);
  /// Reports an `api-error` at the call.
  static void report_at(const RuntimeCall& call, report::Finding finding);

  /// Whether it has launched a grid that a GPU could be running by now.
  bool has_launched() const { return launches_ != tail_launches_; }
  /// Takes the parameter buffers out of its footprint. No other work can use them, and a long family has many.
  void drop_buffers_from(check::Footprint& footprint) const;
  std::vector<GridRequest> take_requests() { return std::move(requests_); }

  const ChildGrids& family;
  Context& context;

 private:
  struct Buffer {
    memory::Allocation* allocation = nullptr;
    Configuration configuration;
  };

  GridStream stream_of(const RuntimeCall& call, uint64_t handle) const;
  uint64_t new_handle(const RuntimeCall& call);
  void require_slot(const RuntimeCall& call);
  void request_launch(const RuntimeCall& call, const ChildKernel& kernel, const Configuration& configuration,
                      std::vector<uint8_t> parameters, uint64_t stream);

  std::vector<GridRequest> requests_;
  std::map<Address, Buffer> buffers_;
  std::set<uint64_t> buffer_ids_;  // of all that it has made
  std::set<uint64_t> streams_, events_;
  std::map<uint64_t, Status> last_errors_;  // by the thread's index in the grid
  uint64_t handles_made_ = 0, launches_ = 0, tail_launches_ = 0;
  bool has_warned_ = false;
};

}  // namespace wg::device
