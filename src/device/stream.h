// Streams and events.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "check/stream/operation.h"
#include "device/call.h"
#include "device/work.h"
#include "order/clock.h"

namespace wg::device {

class Capture;
class Node;

class Stream : public Object {
 public:
  static constexpr std::string_view kNoun = "stream";
  using Kind = check::StreamLabel::Kind;

  Stream(Context& context, Kind kind, binary::HostStack made);

  Kind kind() const { return label->kind; }
  bool blocking() const { return kind() != Kind::kNonBlocking; }

  Context& context;
  const std::shared_ptr<check::StreamLabel> label;
  const uint64_t generation;  // of the context
  int priority = 0;
  LaunchAttributes attributes;

  order::Clock clock;  // what its next operation comes after
  std::shared_ptr<const check::EventWait> last_wait;

  std::shared_ptr<Capture> capture;  // null unless it is being captured
  std::vector<Handle> frontier;      // the nodes that its next captured operation depends on

 private:
  std::shared_ptr<Context> owner_;
};

class Event : public Object {
 public:
  static constexpr std::string_view kNoun = "event";
  static constexpr unsigned kBlockingSync = 1, kDisableTiming = 2, kInterprocess = 4;
  using Time = std::chrono::steady_clock::time_point;

  Event(Context& context, unsigned flags);

  Context& context;
  const uint64_t generation;
  const unsigned flags;

  // The last record.
  std::shared_ptr<const check::StreamLabel> recorded_on;  // null if there has been none
  order::Clock clock;
  std::shared_ptr<Time> time;  // set once `clock` has run
  binary::HostStack recorded_at;
  std::shared_ptr<Capture> capture;  // if it was captured
  std::vector<Handle> frontier;

 private:
  std::shared_ptr<Context> owner_;
};

/// Flag 1 makes it non-blocking.
Stream& create_stream(Call& call, unsigned flags, int priority);
void destroy_stream(Call& call, const void* handle);
/// What cudaStreamSynchronize waits for. A blocking stream waits for the legacy one only when it is given work.
order::Clock pending_work(Call& call, Stream& stream);
void synchronize(Call& call, Stream& stream);
bool query(Call& call, Stream& stream);

/// Adds validated work to the stream, or to the graph that the stream is captured into. Launches, copies and the like
/// have functions that validate them and then call this.
void submit(Call& call, Stream& stream, Work work);

Event& create_event(Call& call, unsigned flags);
/// By handle. Throws if a reset has ended it.
Event& event_of(Call& call, const void* handle);
/// With `external`, a capture makes a node of it, in place of an edge.
void record(Call& call, Event& event, Stream& stream, bool external = false);
void wait(Call& call, Stream& stream, Event& event, bool external = false);
void synchronize(Call& call, Event& event);
bool query(Call& call, Event& event);
/// Answers kNotReady if either is pending.
float elapsed_milliseconds(Call& call, Event& start, Event& end);

}  // namespace wg::device
