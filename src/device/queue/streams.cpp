#include "device/queue/streams.h"

#include <algorithm>

#include "device/model/architecture.h"
#include "device/model/capture.h"
#include "device/model/status.h"
#include "device/model/stream.h"

namespace wg::device {

Stream& create_stream(Call& call, unsigned flags, int priority) {
  require(flags <= CU_STREAM_NON_BLOCKING, "the flags are not those of a stream");
  const auto kind = flags == CU_STREAM_NON_BLOCKING ? Stream::Kind::kNonBlocking : Stream::Kind::kBlocking;
  Stream& stream = call.handles.make<Stream>(call.context(), kind, call.stack());
  stream.priority = std::clamp(priority, kHighestPriority, 0);
  return stream;
}

void destroy_stream(Call& call, const void* handle) {
  Stream& stream = call.stream(handle);
  require(stream.kind() == Stream::Kind::kBlocking || stream.kind() == Stream::Kind::kNonBlocking,
          "a default stream cannot be destroyed", Status::kInvalidHandle);
  if (stream.capture && stream.capture->streams.front().get() == &stream) stream.capture->abandon(call);
  call.handles.remove(stream);
}

}  // namespace wg::device
