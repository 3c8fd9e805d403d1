// Stream capture, as far as every call must respect it. graph/stream_capture.h makes the graph.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "device/model/call.h"
#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

/// A capture under way, shared by the streams that have joined it.
class Capture {
 public:
  virtual ~Capture() = default;

  /// Makes a node of validated work, after the stream's frontier.
  virtual void add(Call& call, Stream& stream, Work work) = 0;
  /// Ends it with no graph.
  virtual void abandon(Call& call) = 0;

  uint64_t id = 0;
  CaptureMode mode = CaptureMode::kGlobal;
  int thread = 0;
  bool invalidated = false, ended = false;
  std::vector<std::shared_ptr<Stream>> streams;  // the first began it
};

std::vector<std::shared_ptr<Capture>>& open_captures();
inline uint64_t captures_begun = 0;

/// Throws if a call has invalidated it.
void require_valid(const Capture& capture);
/// Makes the stream's next node depend on these too.
void add_to_frontier(Stream& stream, std::span<const Handle> nodes);
/// Invalidates the capture, and throws.
[[noreturn]] void break_capture(Capture& capture, Status status, const std::string& reason);

/// The capture that work on `stream` would have to wait for although the stream is no part of it, or null.
Capture* implicit_capture(const Stream& stream);
/// Invalidates the stream's capture, if it has one, and throws: the call cannot be captured.
void forbid_capture(Stream& stream);

/// For calls such as cudaMalloc, which the capture modes prohibit while a capture is under way.
void forbid_during_captures(Call& call);

}  // namespace wg::device
