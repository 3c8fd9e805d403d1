#include "preload/libraries/statuses.h"

#include <algorithm>

namespace wg::preload::libraries {
namespace {

device::Status kind_of(device::Status status) {
  using enum device::Status;
  switch (status) {
    case kSuccess:
    case kNotInitialized:
    case kOutOfMemory:
    case kInvalidValue:
    case kNotSupported:
    case kUnknown:
      return status;
    case kNoDevice:
      return kNotInitialized;
    case kInvalidPitch:
      return kInvalidValue;
    case kCaptureUnsupported:
      return kUnknown;
    default:
      return kLaunchFailure;
  }
}

}  // namespace

const StatusText& text_of(Statuses statuses, int code) {
  static constexpr StatusText kUnknown{-1, "<unknown>", std::nullopt, "<unknown>"};
  const auto found = std::ranges::find(statuses, code, &StatusText::code);
  return found != statuses.end() ? *found : kUnknown;
}

const StatusText& text_of(Statuses statuses, device::Status status) {
  if (const std::optional<int> code = own_code(status)) return text_of(statuses, *code);
  const auto found = std::ranges::find(statuses, kind_of(status), &StatusText::stands_for);
  return found != statuses.end() ? *found : statuses.back();
}

}  // namespace wg::preload::libraries
