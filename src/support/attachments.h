// Lets code on a higher floor keep its own state inside an object, which knows nothing of that state's type.
#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <memory>

namespace wg {

/// At most one object of each type. Looking one up costs two loads. `Owner` only keeps the numbering of the types apart
/// from that of other owners.
template <class Owner>
class Attachments {
 public:
  /// Null if there is none yet.
  template <class T>
  T* find() const {
    return static_cast<T*>(objects_[kIndex<T>].get());
  }

  /// Makes it at the first call.
  template <class T>
  T& get() {
    if (find<T>() == nullptr) [[unlikely]]
      objects_[kIndex<T>] = {new T, {[](void* object) { delete static_cast<T*>(object); }}};
    return *find<T>();
  }

 private:
  static constexpr size_t kMostTypes = 8;

  struct Deleter {
    void (*destroy)(void*);

    void operator()(void* object) const { destroy(object); }
  };

  /// Types are numbered while the program loads, so that one too many is seen by any test at once.
  static size_t next_index() {
    static size_t count = 0;
    if (count == kMostTypes) std::abort();
    return count++;
  }
  template <class T>
  static inline const size_t kIndex = next_index();

  std::array<std::unique_ptr<void, Deleter>, kMostTypes> objects_;
};

}  // namespace wg
