#include "device/model/handles.h"

#include <fmt/core.h>

#include "device/model/status.h"

namespace wg::device {
namespace {

// Like device addresses, handles lie where nothing is mapped.
constexpr uintptr_t kFirstHandle = 0x2f00'0000'0000, kHandleStep = 16;

}  // namespace

void Handles::add(const std::shared_ptr<Object>& object) {
  object->handle_ = reinterpret_cast<Handle>(kFirstHandle + kHandleStep * made_++);
  objects_.emplace(object->handle_, object);
}

void Handles::remove(const Object& object) {
  // Taken out first, since its destructor may come back here.
  const auto removed = objects_.extract(object.handle());
}

Object* Handles::find_object(const void* handle) const {
  const auto found = objects_.find(handle);
  return found == objects_.end() ? nullptr : found->second.get();
}

void Handles::refuse(const void* handle, std::string_view noun, Status status) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(handle) - kFirstHandle;
  const char* fault = "was never created; it may be uninitialised";
  if (handle == nullptr) {
    fault = "is null";
  } else if (find_object(handle) != nullptr) {
    fault = "is the handle of something else";
  } else if (offset % kHandleStep == 0 && offset / kHandleStep < made_) {
    fault = "has been destroyed";
  }
  throw Error(status, fmt::format("the {} {}", noun, fault));
}

Handles& all_handles() {
  static auto* const handles = new Handles;
  return *handles;
}

}  // namespace wg::device
