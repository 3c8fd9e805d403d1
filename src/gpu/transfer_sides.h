// The memory that one call copies or fills on a GPU.
#pragma once

#include <optional>
#include <vector>

#include "device/model/listener.h"
#include "device/model/work.h"
#include "gpu/buffer.h"
#include "gpu/mirrored_work.h"

namespace wg::gpu {

class Sides {
 public:
  Sides(HookedCall& hooked, device::Submission& submission);

  // A range that is out of bounds or freed is reported.

  void add(const device::CopyWork& work);
  void add(const device::FillWork& work);
  bool are_valid() const { return are_valid_; }

  /// Tells the model of the work.
  template <class Work>
  const check::CommandPtr& mirror(check::Command::Kind kind, const Work& shown) {
    announce(submission_, shown);
    return mirror(kind);
  }
  NamedWork named() const { return {command_, reaches_}; }
  /// The driver has taken it.
  void follow() const;

 private:
  struct Side {
    bool is_on_device() const { return buffer && !buffer->story.host_visible(); }

    BufferPtr buffer;  // null if it has no record
    std::vector<check::MemorySpan> spans;
    bool is_array = false;
  };
  struct Move {
    std::optional<Side> from;  // a fill has none
    Side to;
  };

  Side side_at(const device::Place& place, const device::Extent& extent, check::Use use);
  const check::CommandPtr& mirror(check::Command::Kind kind);
  void follow_values(const Move& move) const;

  HookedCall& hooked_;
  device::Submission& submission_;
  std::vector<Move> moves_;
  std::vector<check::Reach> reaches_;
  check::CommandPtr command_;
  bool are_valid_ = true;
};

}  // namespace wg::gpu
