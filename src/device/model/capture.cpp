#include "device/model/capture.h"

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "device/model/handles.h"
#include "device/model/status.h"
#include "device/model/stream.h"

namespace wg::device {

std::vector<std::shared_ptr<Capture>>& open_captures() {
  static auto* const captures = new std::vector<std::shared_ptr<Capture>>;
  return *captures;
}

void require_valid(const Capture& capture) {
  // The call that invalidated it has been reported.
  if (capture.invalidated) throw Error::quiet(Status::kCaptureInvalidated);
}

void add_to_frontier(Stream& stream, std::span<const Handle> nodes) {
  for (const Handle node : nodes) {
    if (std::ranges::count(stream.frontier, node) == 0) stream.frontier.push_back(node);
  }
}

void break_capture(Capture& capture, Status status, const std::string& reason) {
  capture.invalidated = true;
  throw Error(status, reason);
}

Capture* implicit_capture(const Stream& stream) {
  if (stream.kind() != Stream::Kind::kLegacy) return nullptr;
  for (const auto& capture : open_captures()) {
    for (const auto& member : capture->streams) {
      if (member->blocking() && &member->context == &stream.context) return capture.get();
    }
  }
  return nullptr;
}

void forbid_capture(Stream& stream) {
  if (stream.capture) break_capture(*stream.capture, Status::kCaptureUnsupported, "the stream is being captured");
  if (Capture* capture = implicit_capture(stream)) {
    break_capture(*capture, Status::kCaptureImplicit,
                  "the default stream waits for a blocking stream that is being captured");
  }
}

void forbid_during_captures(Call& call) {
  if (call.thread.capture_mode == CaptureMode::kRelaxed) return;
  for (const auto& capture : open_captures()) {
    const bool own = capture->thread == call.thread.number && capture->mode != CaptureMode::kRelaxed;
    const bool global = capture->mode == CaptureMode::kGlobal && call.thread.capture_mode == CaptureMode::kGlobal;
    if (own || global)
      break_capture(*capture, Status::kCaptureUnsupported, "it is not allowed while a stream is being captured");
  }
}

}  // namespace wg::device
