#include "device/model/stream.h"

#include <memory>

#include "device/model/host_thread.h"

namespace wg::device {

Stream::Stream(Context& context, Kind kind, binary::HostStack made)
    : context(context),
      label(std::make_shared<check::StreamLabel>()),
      generation(context.generation),
      owner_(share(context)) {
  static uint64_t streams = 0, created = 0;
  *label = {.kind = kind, .id = ++streams, .device = context.device.ordinal, .made = made};
  if (kind == Kind::kPerThread) label->number = HostThread::current().number;
  if (kind == Kind::kBlocking || kind == Kind::kNonBlocking) label->number = ++created;
}

Event::Event(Context& context, unsigned flags)
    : context(context), generation(context.generation), flags(flags), owner_(share(context)) {}

}  // namespace wg::device
