#include "preload/libraries/handle.h"

#include <fmt/core.h>

namespace wg::preload::libraries {

void HandleCalls::add_lifetime(bool owns_memory) const {
  const auto advice = std::make_shared<const check::StreamAdvice>(check::StreamAdvice{
      .help =
          fmt::format("the {} works on the default stream, since `{}SetStream` was never called on it", noun, prefix)});
  table.add(prefix + "Create" + suffix, [make = make, advice](Call& call, void** handle) {
    void*& variable = deref(handle);
    call.context();
    LibraryHandle& made = make(call);
    made.advice = advice;
    variable = made.handle();
  });
  table.add(prefix + "Destroy" + suffix, [find = find, owns_memory](Call& call, const void* handle) {
    call.handles.remove(find(call, handle));
    if (owns_memory) wait_for_device(call);
  });
}

void HandleCalls::add_streams() const {
  table.add(prefix + "SetStream" + suffix, [find = find](Call& call, const void* handle, const void* stream) {
    Queue& queue = find(call, handle);
    queue.stream = stream;
    queue.advice.reset();
  });
  table.add(prefix + "GetStream" + suffix, [find = find](Call& call, const void* handle, const void** stream) {
    deref(stream) = find(call, handle).stream;
  });
}

void HandleCalls::add_pointer_modes() const {
  enum PointerMode : int { kHost = 0, kDevice = 1 };
  table.add(prefix + "SetPointerMode" + suffix,
            [find = find, prefix = prefix](Call& call, const void* handle, int mode) {
              Queue& queue = find(call, handle);
              if (mode != kHost && mode != kDevice)
                throw Error(Status::kInvalidValue, fmt::format("the mode is no {}PointerMode_t", prefix));
              queue.scalars_on_device = mode == kDevice;
            });
  table.add(prefix + "GetPointerMode" + suffix, [find = find](Call& call, const void* handle, int* mode) {
    deref(mode) = find(call, handle).scalars_on_device ? kDevice : kHost;
  });
}

void HandleCalls::add_modes(std::span<const Mode> modes) const {
  for (const Mode& mode : modes) {
    table.add(fmt::format("{}Set{}", prefix, mode.name),
              [find = find, &mode](Call& call, const void* number, int value) {
                LibraryHandle& handle = find(call, number);
                if (!mode.allows(value))
                  throw Error(Status::kInvalidValue, fmt::format("{} is no valid setting", value));
                handle.modes[mode.name] = value;
              });
    table.add(fmt::format("{}Get{}", prefix, mode.name),
              [find = find, &mode](Call& call, const void* handle, int* value) {
                deref(value) = find(call, handle).modes.try_emplace(mode.name, mode.initial).first->second;
              });
  }
}

}  // namespace wg::preload::libraries
