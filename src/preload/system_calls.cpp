// Input and output straight to and from pinned or managed memory. Linux fails such a call on a page that we have
// protected, so it is given the engine's view of the same bytes, and what it moved is checked as the host's access.
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <span>
#include <utility>
#include <vector>

#include "device/host/host_watch.h"
#include "device/model/process_life.h"
#include "preload/hook.h"

namespace wg::preload {
namespace {

constexpr bool kFills = true, kDrains = false;  // what the call does to the buffer

device::HostWatch* watch_of(const void* buffer) {
  if (!memory::AddressSpace::is_device_address(reinterpret_cast<uintptr_t>(buffer))) return nullptr;
  return device::is_running() ? &device::host_watch() : nullptr;
}

void note(const void* buffer, uint64_t bytes, bool written) {
  const int saved_errno = errno;
  if (device::HostWatch* watch = watch_of(buffer)) watch->system_call_touched(buffer, bytes, written);
  errno = saved_errno;
}

/// `call` takes the buffer, and returns how many elements of `element_bytes` it moved.
template <class Call>
auto with_buffer(const void* buffer, bool written, Call call, size_t element_bytes = 1) {
  device::HostWatch* watch = watch_of(buffer);
  if (watch == nullptr) return call(const_cast<void*>(buffer));
  const auto moved = call(watch->unprotected(buffer));
  if (moved > 0) note(buffer, moved * element_bytes, written);
  return moved;
}

template <class Call>
ssize_t with_buffers(const iovec* vector, size_t count, bool written, Call call) {
  if (!device::is_running() || vector == nullptr || count > IOV_MAX) return call(vector);
  const std::span buffers(vector, count);
  if (std::ranges::none_of(buffers, [](const iovec& buffer) { return watch_of(buffer.iov_base); })) return call(vector);
  std::vector<iovec> views(buffers.begin(), buffers.end());
  for (iovec& view : views) {
    if (device::HostWatch* watch = watch_of(view.iov_base)) view.iov_base = watch->unprotected(view.iov_base);
  }
  const ssize_t moved = call(views.data());
  size_t left = std::max<ssize_t>(moved, 0);
  for (const iovec& buffer : buffers) {
    const size_t bytes = std::min(left, buffer.iov_len);
    if (bytes != 0) note(buffer.iov_base, bytes, written);
    left -= bytes;
  }
  return moved;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier,
// bugprone-macro-parentheses)

/// A function whose parameters include `buffer`; `arguments` pass `view` in its place.
#define WG_BUFFER_HOOK(Result, name, direction, element_bytes, parameters, arguments)                              \
  namespace {                                                                                                      \
  WG_HIDDEN(name, Result parameters);                                                                              \
  }                                                                                                                \
  WG_EXPORT Result name parameters {                                                                               \
    return with_buffer(buffer, direction, [&](void* view) { return next_##name.get() arguments; }, element_bytes); \
  }

#define WG_VECTOR_HOOK(name, direction, parameters, arguments)                                                      \
  namespace {                                                                                                       \
  WG_HIDDEN(name, ssize_t parameters);                                                                              \
  }                                                                                                                 \
  WG_EXPORT ssize_t name parameters {                                                                               \
    return with_buffers(vector, count, direction, [&](const iovec* views) { return next_##name.get() arguments; }); \
  }

// clang-format off
WG_BUFFER_HOOK(ssize_t, read, kFills, 1, (int fd, void* buffer, size_t size), (fd, view, size))
WG_BUFFER_HOOK(ssize_t, pread, kFills, 1, (int fd, void* buffer, size_t size, off_t at), (fd, view, size, at))
WG_BUFFER_HOOK(ssize_t, pread64, kFills, 1, (int fd, void* buffer, size_t size, off_t at), (fd, view, size, at))
WG_BUFFER_HOOK(ssize_t, recv, kFills, 1, (int fd, void* buffer, size_t size, int flags), (fd, view, size, flags))
WG_BUFFER_HOOK(ssize_t, recvfrom, kFills, 1, (int fd, void* buffer, size_t size, int flags, sockaddr* from, socklen_t* length),
               (fd, view, size, flags, from, length))
WG_BUFFER_HOOK(size_t, fread, kFills, size, (void* buffer, size_t size, size_t count, FILE* file), (view, size, count, file))
WG_BUFFER_HOOK(size_t, fread_unlocked, kFills, size, (void* buffer, size_t size, size_t count, FILE* file),
               (view, size, count, file))
WG_BUFFER_HOOK(ssize_t, __read_chk, kFills, 1, (int fd, void* buffer, size_t size, size_t room), (fd, view, size, room))
WG_BUFFER_HOOK(ssize_t, __pread_chk, kFills, 1, (int fd, void* buffer, size_t size, off_t at, size_t room),
               (fd, view, size, at, room))
WG_BUFFER_HOOK(ssize_t, __pread64_chk, kFills, 1, (int fd, void* buffer, size_t size, off_t at, size_t room),
               (fd, view, size, at, room))
WG_BUFFER_HOOK(size_t, __fread_chk, kFills, size, (void* buffer, size_t room, size_t size, size_t count, FILE* file),
               (view, room, size, count, file))

WG_BUFFER_HOOK(ssize_t, write, kDrains, 1, (int fd, const void* buffer, size_t size), (fd, view, size))
WG_BUFFER_HOOK(ssize_t, pwrite, kDrains, 1, (int fd, const void* buffer, size_t size, off_t at), (fd, view, size, at))
WG_BUFFER_HOOK(ssize_t, pwrite64, kDrains, 1, (int fd, const void* buffer, size_t size, off_t at), (fd, view, size, at))
WG_BUFFER_HOOK(ssize_t, send, kDrains, 1, (int fd, const void* buffer, size_t size, int flags), (fd, view, size, flags))
WG_BUFFER_HOOK(ssize_t, sendto, kDrains, 1,
               (int fd, const void* buffer, size_t size, int flags, const sockaddr* to, socklen_t length),
               (fd, view, size, flags, to, length))
WG_BUFFER_HOOK(size_t, fwrite, kDrains, size, (const void* buffer, size_t size, size_t count, FILE* file),
               (view, size, count, file))
WG_BUFFER_HOOK(size_t, fwrite_unlocked, kDrains, size, (const void* buffer, size_t size, size_t count, FILE* file),
               (view, size, count, file))

WG_VECTOR_HOOK(readv, kFills, (int fd, const iovec* vector, int count), (fd, views, count))
WG_VECTOR_HOOK(preadv, kFills, (int fd, const iovec* vector, int count, off_t at), (fd, views, count, at))
WG_VECTOR_HOOK(preadv64, kFills, (int fd, const iovec* vector, int count, off_t at), (fd, views, count, at))
WG_VECTOR_HOOK(writev, kDrains, (int fd, const iovec* vector, int count), (fd, views, count))
WG_VECTOR_HOOK(pwritev, kDrains, (int fd, const iovec* vector, int count, off_t at), (fd, views, count, at))
WG_VECTOR_HOOK(pwritev64, kDrains, (int fd, const iovec* vector, int count, off_t at), (fd, views, count, at))
// clang-format on

namespace {
WG_HIDDEN(recvmsg, ssize_t(int, msghdr*, int));
WG_HIDDEN(sendmsg, ssize_t(int, const msghdr*, int));
}  // namespace

WG_EXPORT ssize_t recvmsg(int fd, msghdr* message, int flags) {
  if (message == nullptr) return next_recvmsg.get()(fd, message, flags);
  return with_buffers(message->msg_iov, message->msg_iovlen, kFills, [&](const iovec* views) {
    iovec* const own = std::exchange(message->msg_iov, const_cast<iovec*>(views));
    const ssize_t moved = next_recvmsg.get()(fd, message, flags);
    message->msg_iov = own;
    return moved;
  });
}

WG_EXPORT ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  if (message == nullptr) return next_sendmsg.get()(fd, message, flags);
  return with_buffers(message->msg_iov, message->msg_iovlen, kDrains, [&](const iovec* views) {
    msghdr copy = *message;
    copy.msg_iov = const_cast<iovec*>(views);
    return next_sendmsg.get()(fd, &copy, flags);
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier,
// bugprone-macro-parentheses)

}  // namespace wg::preload
