// How a library numbers and spells its statuses.
#pragma once

#include <optional>
#include <span>

#include "device/model/status.h"

namespace wg::preload::libraries {

/// A status of the library's own, which the model only carries.
constexpr int kFirstOwnStatus = 1 << 16;
constexpr device::Status own_status(int code) { return static_cast<device::Status>(kFirstOwnStatus + code); }
constexpr std::optional<int> own_code(device::Status status) {
  const int code = static_cast<int>(status) - kFirstOwnStatus;
  return code >= 0 ? std::optional(code) : std::nullopt;
}

struct StatusText {
  int code;
  const char* name;
  /// The kind of the model's statuses that it stands for: kSuccess, kNotInitialized, kOutOfMemory, kInvalidValue,
  /// kNotSupported, kUnknown for an internal error, or kLaunchFailure for any other.
  std::optional<device::Status> stands_for;
  const char* meaning = "";
};

/// The last one also stands for each kind that has no row.
using Statuses = std::span<const StatusText>;

const StatusText& text_of(Statuses statuses, int code);
const StatusText& text_of(Statuses statuses, device::Status status);

template <const auto& kStatuses>
int status_code(device::Status status) {
  return text_of(kStatuses, status).code;
}

template <const auto& kStatuses>
const char* status_name(device::Status status) {
  return text_of(kStatuses, status).name;
}

}  // namespace wg::preload::libraries
