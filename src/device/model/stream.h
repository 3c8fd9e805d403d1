// Streams and events, as records. queue/ has what can be done with them.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "check/stream/command.h"
#include "device/model/context.h"
#include "device/model/handles.h"
#include "device/model/work.h"

namespace wg::device {

class Capture;

/// A kernel that a later one may overlap with, by programmatic dependent launch.
struct Primary {
  check::CommandStamp kernel;
  Handle node = nullptr;  // in its place, during a capture
  bool by_event = false;  // the stream has waited for its programmatic event
};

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

  check::StreamClock clock;  // what its next command comes after
  std::shared_ptr<const check::EventWait> last_wait;
  std::vector<Primary> primaries;  // of its next command, if that is a kernel

  std::shared_ptr<Capture> capture;  // null unless it is being captured
  std::vector<Handle> frontier;      // the nodes that its next captured command depends on

 private:
  std::shared_ptr<Context> owner_;
};

class Event : public Object {
 public:
  static constexpr std::string_view kNoun = "event";
  using Time = std::chrono::steady_clock::time_point;

  Event(Context& context, unsigned flags);

  Context& context;
  const uint64_t generation;
  const unsigned flags;

  // The last record.
  std::shared_ptr<const check::StreamLabel> recorded_on;  // null if there has been none
  check::StreamClock clock;
  std::shared_ptr<Time> time;  // set once `clock` has run
  binary::HostStack recorded_at;
  std::optional<Primary> primary;    // if a launch recorded it as its programmatic event
  std::shared_ptr<Capture> capture;  // if it was captured
  std::vector<Handle> frontier;

 private:
  std::shared_ptr<Context> owner_;
};

}  // namespace wg::device
