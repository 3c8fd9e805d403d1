// One rank's view of a communicator, and the records that its ranks share.
//
// Each record has one writer. It fills a Message and then raises a counter, and a reader that has seen the counter may
// read the Message until it raises a counter of its own. So no rank ever holds a lock that another waits for.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "binary/host_stack.h"
#include "check/stream/stream_clock.h"
#include "device/model/handles.h"
#include "preload/libraries/nccl/signature.h"
#include "preload/libraries/nccl/status.h"
#include "preload/libraries/nccl/world.h"
#include "report/finding.h"

namespace wg::preload::libraries::nccl {

/// What a rank has handed in for one operation.
struct Message {
  Signature signature;
  Extent stack;  // of its call
  Extent box;    // it holds the data, and then which of it is undefined
  uint64_t data_bytes = 0, undefined_bytes = 0;
};

struct alignas(64) Member {
  enum class State : uint32_t { kAbsent, kJoining, kJoined, kDestroyed, kAborted };

  std::atomic<State> state;
  RemoteFile card;  // see stalls.h
  uint64_t gpu;
  Extent farewell;  // the stack of the call by which it left
  /// How many collectives it has handed in, has reduced its share of, and is done with.
  std::atomic<uint64_t> posted, reduced, finished;
  Message message;
};

/// For the sends from one rank to another.
struct alignas(64) Channel {
  std::atomic<uint64_t> sent, received;
  Message message;
};

/// The scalar of ncclRedOpCreatePreMulSum.
struct Factor {
  Element element;
  uint64_t bits = 0;
  std::optional<uint64_t> device_address;
};

class Communicator : public device::Object {
 public:
  static constexpr std::string_view kNoun = "communicator";
  static constexpr device::Status kBadHandle = device::Status::kInvalidValue;
  static constexpr int kMostRanks = 256;

  /// Joins the ranks that have the same key in the world. It does not wait for them.
  Communicator(std::shared_ptr<World> world, uint64_t key, int rank, int size, int device);
  ~Communicator() override;

  /// Throws device::Error if they cannot all join, or two have one GPU.
  bool have_all_joined();
  void leave(Member::State how, binary::HostStack stack);
  /// Whether it has joined, and will do nothing more.
  bool has_left(int other) const;

  Member& member(int which) const;
  Channel& channel(int from, int to) const;
  /// Only the first caller in any rank gets true. It reports why, and then calls `break_up`.
  bool may_report();
  void break_up(device::Status why);
  /// A failed operation stops its device. Ranks that wait for that elsewhere then fail too, with no second report.
  void break_up_all_of_device() const;
  /// kSuccess until then.
  device::Status failure() const;

  /// A box of the message, large enough for so many bytes. Nobody may be reading the old one.
  uint8_t* make_room(Message& message, uint64_t bytes);
  const uint8_t* contents(const Message& message);
  Extent store(binary::HostStack stack);
  report::Stack load(Extent stack) const;

  /// What a key for a communicator that is made from this one starts from.
  uint64_t identity() const { return shared_.extent().offset; }

  const std::shared_ptr<World> world;
  const int rank, size, device;
  std::atomic<bool> is_aborted = false;

  // Under the device lock.
  check::StreamClock latest;  // the end of its latest operation
  uint64_t offspring = 0;     // its splits and shrinks
  std::map<int, Factor> factors;

  // For the executor's thread: the operations that have started.
  uint64_t collectives = 0;
  std::vector<uint64_t> sends, receives;  // by peer

 private:
  struct Head;

  Head& head() const;

  const uint64_t key_;
  Mapping shared_;
  std::map<const Message*, Mapping> boxes_;
  std::mutex stacks_mutex_;
  std::map<uint32_t, Extent> stacks_;
};

}  // namespace wg::preload::libraries::nccl
