// One rank's part in a collective, a send or a receive, while it runs.
//
// A rank copies its input into a box that the others can read, and computes its own output from their boxes. An
// operation ends only once every rank in it has come, which is the least that NCCL promises.
#pragma once

#include <memory>

#include "check/common/host_use.h"
#include "device/memory/routine.h"
#include "preload/libraries/nccl/communicator.h"
#include "preload/libraries/nccl/stalls.h"

namespace wg::preload::libraries::nccl {

/// Bytes of the device, which have a shadow, or of our own.
struct Buffer {
  check::Range range;
  uint8_t* own = nullptr;

  /// Null if they cannot be accessed. They move when their allocation is exported.
  uint8_t* bytes() const { return range.allocation != nullptr ? range.allocation->storage + range.offset : own; }
};

struct Request {
  Signature signature;
  binary::HostStack stack;
  Buffer input, output;
  Buffer factor;  // of a scaled sum
};

class Operation final : public Waiter {
 public:
  using Progress = device::Exchange::Progress;

  /// Takes the next place among the communicator's collectives, or among the sends or receives with that peer.
  Operation(Communicator& communicator, const Request& request);
  ~Operation() = default;

  /// Goes as far as it can.
  Progress advance();

 private:
  /// Each waits for something of the other ranks, and then does its part.
  enum class Step : uint8_t { kPost, kMatch, kGather, kEnd };

  std::vector<RemoteFile> awaited() const override;
  report::Site site() const override;
  void give_up() override { communicator_.break_up(kRemoteError); }

  /// The ranks that keep the step from being taken.
  std::vector<int> missing() const;
  void take_step();
  void post(Message& message);
  /// Returns whether the operation may go on.
  bool match();
  void receive(bool is_reduced);
  /// A large all-reduce has each rank reduce a share, which the others then copy.
  bool shares_work() const;
  Piece share_of(int rank, uint64_t& count) const;
  const Message& message_of(int rank) const;
  void reduce_into(uint64_t from, uint64_t count, uint8_t* to);

  Communicator& communicator_;
  const Request request_;
  const Signature& signature_ = request_.signature;
  const uint64_t number_;  // from 1
  Step step_ = Step::kPost;
};

}  // namespace wg::preload::libraries::nccl
