// The opaque pointers that the program holds.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <unordered_map>

#include "device/model/status.h"

namespace wg::device {

/// A handle is a number that is never used again, so a stale one is always recognised.
using Handle = void*;

/// Whatever has a handle. A derived class names itself for messages in `static constexpr std::string_view kNoun`.
class Object : public std::enable_shared_from_this<Object> {
 public:
  virtual ~Object() = default;

  Handle handle() const { return handle_; }

 private:
  friend class Handles;
  Handle handle_ = nullptr;
};

/// Shares the ownership of an object.
template <class T>
std::shared_ptr<T> share(T& object) {
  return std::static_pointer_cast<T>(object.shared_from_this());
}

/// Owns every object that the program can name.
class Handles {
 public:
  template <class T, class... Arguments>
  T& make(Arguments&&... arguments) {
    auto object = std::make_shared<T>(std::forward<Arguments>(arguments)...);
    add(object);
    return *object;
  }

  template <class T>
  T* find(const void* handle) const {
    return dynamic_cast<T*>(find_object(handle));
  }

  /// Throws an Error that says what is wrong with the handle: T::kBadHandle if there is one, else kInvalidHandle.
  template <class T>
  T& get(const void* handle) const {
    if (T* object = find<T>(handle)) return *object;
    if constexpr (requires { T::kBadHandle; }) refuse(handle, T::kNoun, T::kBadHandle);
    refuse(handle, T::kNoun);
  }

  /// Gives a handle to an object that others own. Its destructor must call `remove`.
  void add_unowned(Object& object) { add(std::shared_ptr<Object>(std::shared_ptr<Object>(), &object)); }

  /// The object lives on while others share it.
  void remove(const Object& object);

 private:
  void add(const std::shared_ptr<Object>& object);
  Object* find_object(const void* handle) const;
  [[noreturn]] void refuse(const void* handle, std::string_view noun, Status status = Status::kInvalidHandle) const;

  std::unordered_map<const void*, std::shared_ptr<Object>> objects_;
  uint64_t made_ = 0;
};

/// Those of this process.
Handles& all_handles();

}  // namespace wg::device
