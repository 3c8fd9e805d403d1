#pragma once

#include <optional>

#include "gpu/driver.h"

namespace wg::gpu {

/// How many captures of streams the real driver has under way. The device lock guards it.
inline int captures_under_way = 0;

/// Makes a context current for a scope, and lets the thread make any call while other streams are being captured.
class OwnCalls {
 public:
  /// For calls that wait, during which another thread may begin a capture.
  static constexpr bool kWaits = true;

  explicit OwnCalls(CUcontext context, bool waits = false);
  OwnCalls(const OwnCalls&) = delete;
  OwnCalls& operator=(const OwnCalls&) = delete;
  ~OwnCalls();

 private:
  bool pushed_ = false;
  std::optional<CUstreamCaptureMode> mode_;
};

}  // namespace wg::gpu
