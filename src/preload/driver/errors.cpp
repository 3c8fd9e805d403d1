#include <utility>

#include "preload/driver/table.h"

namespace wg::preload::driver {
namespace {

constexpr std::pair<int, const char*> kNames[] = {
#include "driver_error_names.inc"
};

int give_name(int result, const char** name) {
  if (name != nullptr) *name = result_name(result);
  return result_of(name != nullptr && *name != nullptr ? Status::kSuccess : Status::kInvalidValue);
}

/// The two APIs have the same words for nearly all the statuses that they share.
int give_text(int result, const char** text) {
  if (const int failure = give_name(result, text)) return failure;
  const char* shared = cudart::error_text(result);
  if (shared != cudart::error_name(result)) *text = shared;
  return 0;
}

}  // namespace

const char* result_name(int result) {
  for (const auto& [number, name] : kNames) {
    if (number == result) return name;
  }
  return nullptr;
}

int result_of(Status status) {
  if (status == Status::kInvalidDeviceFunction) status = Status::kInvalidHandle;
  // The runtime's own statuses lie between these two.
  if (status > Status::kUnloading && status < Status::kNoDevice) status = Status::kInvalidValue;
  return static_cast<int>(status);
}

void add_errors(Table& table) {
  table.add("cuGetErrorName", give_name);
  table.add("cuGetErrorString", give_text);
}

}  // namespace wg::preload::driver
