// Input and output straight to and from pinned or managed memory. Linux fails such a call on a page that we have
// protected, so it is given the engine's view of the same bytes, and what it moved is checked as the host's access.
// Where a call cannot be given another address, its memory is no longer protected.
#include <aio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <span>
#include <utility>
#include <vector>

#include "device/host/host_guard.h"
#include "device/host/registered_pages.h"
#include "device/model/process_life.h"
#include "preload/hook.h"
#include "preload/io_rings.h"

namespace wg::preload {
namespace {

constexpr bool kFills = true, kDrains = false;  // what the call does to the buffer

device::HostGuard* watch_of(const void* buffer) {
  if (!device::is_running() || !device::HostGuard::installed->may_protect(reinterpret_cast<uintptr_t>(buffer)))
    return nullptr;
  return device::HostGuard::installed;
}

void note(const void* buffer, uint64_t bytes, bool written) {
  const int saved_errno = errno;
  device::HostGuard::installed->system_call_touched(buffer, bytes, written);
  errno = saved_errno;
}

/// No destructor does the counting: a thread that is cancelled in the call is unwound by another C++ library than ours.
template <class Call>
auto as_transfer(Call call) {
  ++device::RegisteredPages::transfers;
  const auto result = call();
  --device::RegisteredPages::transfers;
  return result;
}

/// `call` takes the buffer, and returns how many elements of `element_bytes` it moved.
template <class Call>
auto with_buffer(const void* buffer, bool written, Call call, size_t element_bytes = 1) {
  return as_transfer([&] {
    device::HostGuard* watch = watch_of(buffer);
    if (watch == nullptr) return call(const_cast<void*>(buffer));
    const auto moved = call(watch->unprotected(buffer));
    if (moved > 0) note(buffer, moved * element_bytes, written);
    return moved;
  });
}

template <class Call>
ssize_t with_views(const iovec* vector, size_t count, bool written, Call call) {
  if (!device::is_running() || vector == nullptr || count > IOV_MAX) return call(vector);
  const std::span buffers(vector, count);
  if (std::ranges::none_of(buffers, [](const iovec& buffer) { return watch_of(buffer.iov_base); })) return call(vector);
  std::vector<iovec> views(buffers.begin(), buffers.end());
  for (iovec& view : views) {
    if (device::HostGuard* watch = watch_of(view.iov_base)) view.iov_base = watch->unprotected(view.iov_base);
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

template <class Call>
ssize_t with_buffers(const iovec* vector, size_t count, bool written, Call call) {
  return as_transfer([&] { return with_views(vector, count, written, call); });
}

/// On x86-64 Linux, every system call and its wrapper take their arguments in six registers.
using Words = std::array<long, 6>;

template <class T>
T* pointer_in(long word) {
  return reinterpret_cast<T*>(word);
}

void exempt(const volatile void* buffer) {
  if (device::is_running()) device::HostGuard::installed->exempt(const_cast<const void*>(buffer));
}

void exempt_arguments(const Words& words, const char* /*name*/) {
  for (const long word : words) {
    if (watch_of(pointer_in<void>(word)) != nullptr) exempt(pointer_in<void>(word));
  }
}

void exempt_request(const Words& words, const char* /*name*/) { exempt(pointer_in<aiocb>(words[0])->aio_buf); }

void exempt_all(const Words& /*words*/, const char* name) {
  if (device::is_running()) device::HostGuard::installed->exempt_all(name);
}

/// For process_vm_readv and process_vm_writev, with which MPI moves most large messages.
void exempt_for_process_copy(const Words& words, const char* name) {
  const auto is_watched = [](const iovec& buffer) { return watch_of(buffer.iov_base) != nullptr; };
  if (static_cast<pid_t>(words[0]) == getpid() || words[1] == 0 || static_cast<size_t>(words[2]) > IOV_MAX ||
      std::ranges::any_of(std::span(pointer_in<iovec>(words[1]), words[2]), is_watched))
    exempt_all(words, name);
}

/// Not the C library's `syscall`: allocators call that while they start, when looking it up could call them again.
long enter_kernel(long number, const Words& words) {
  long result = number;
  // NOLINTNEXTLINE(hicpp-no-assembler, portability-no-assembler)
  asm volatile("mov 24(%[words]), %%r10; mov 32(%[words]), %%r8; mov 40(%[words]), %%r9; syscall"
               : "+a"(result)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), [words] "r"(words.data())
               : "r8", "r9", "r10", "rcx", "r11", "memory");
  constexpr long kLargestErrno = 4095;
  if (result >= 0 || result < -kLargestErrno) return result;
  errno = static_cast<int>(-result);
  return -1;
}

long make_system_call(long number, Words words) {
  const auto with_argument = [&](size_t index) {
    return [&words, number, index](const void* view) {
      words.at(index) = reinterpret_cast<long>(view);
      return enter_kernel(number, words);
    };
  };
  const auto buffer_call = [&](size_t index, bool written) {
    return with_buffer(pointer_in<void>(words.at(index)), written, with_argument(index));
  };
  switch (number) {
    case SYS_getrandom:
      return buffer_call(0, kFills);
    case SYS_read:
    case SYS_pread64:
    case SYS_recvfrom:
      return buffer_call(1, kFills);
    case SYS_write:
    case SYS_pwrite64:
    case SYS_sendto:
      return buffer_call(1, kDrains);
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
      return with_buffers(pointer_in<iovec>(words[1]), words[2], kFills, with_argument(1));
    case SYS_writev:
    case SYS_pwritev:
    case SYS_pwritev2:
      return with_buffers(pointer_in<iovec>(words[1]), words[2], kDrains, with_argument(1));
    case SYS_recvmsg:
    case SYS_sendmsg:
    case SYS_recvmmsg:
    case SYS_sendmmsg:
    case SYS_vmsplice:
    case SYS_io_submit:
      exempt_all(words, "syscall");
      break;
    case SYS_io_uring_enter:
      if (device::is_running() && ring_may_move_data(words[0])) exempt_all(words, "syscall");
      break;
    case SYS_io_uring_setup: {
      const long file = enter_kernel(number, words);
      if (file >= 0) ring_made(file, pointer_in<void>(words[1]));
      return file;
    }
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
      exempt_for_process_copy(words, "syscall");
      break;
    // These touch no bytes. UCX sends our own mappings this way, while the address space is locked.
    case SYS_mmap:
    case SYS_mremap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_madvise:
      break;
    default:
      exempt_arguments(words, "syscall");
  }
  return enter_kernel(number, words);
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

/// Any function of up to six whole numbers and pointers. `prepare` sees them first.
#define WG_EXEMPTING_HOOK(name, prepare)                                                 \
  WG_EXPORT long hook_##name(long a, long b, long c, long d, long e, long f) asm(#name); \
  long hook_##name(long a, long b, long c, long d, long e, long f) {                     \
    static constinit Hidden<long(long, long, long, long, long, long)> next(#name);       \
    prepare({a, b, c, d, e, f}, #name);                                                  \
    return next.get()(a, b, c, d, e, f);                                                 \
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
WG_BUFFER_HOOK(size_t, __fread_unlocked_chk, kFills, size, (void* buffer, size_t room, size_t size, size_t count, FILE* file),
               (view, room, size, count, file))
WG_BUFFER_HOOK(ssize_t, __recv_chk, kFills, 1, (int fd, void* buffer, size_t size, size_t room, int flags),
               (fd, view, size, room, flags))
WG_BUFFER_HOOK(ssize_t, __recvfrom_chk, kFills, 1,
               (int fd, void* buffer, size_t size, size_t room, int flags, sockaddr* from, socklen_t* length),
               (fd, view, size, room, flags, from, length))
WG_BUFFER_HOOK(ssize_t, getrandom, kFills, 1, (void* buffer, size_t size, unsigned flags), (view, size, flags))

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
WG_VECTOR_HOOK(preadv2, kFills, (int fd, const iovec* vector, int count, off_t at, int flags), (fd, views, count, at, flags))
WG_VECTOR_HOOK(preadv64v2, kFills, (int fd, const iovec* vector, int count, off_t at, int flags), (fd, views, count, at, flags))
WG_VECTOR_HOOK(pwritev2, kDrains, (int fd, const iovec* vector, int count, off_t at, int flags), (fd, views, count, at, flags))
WG_VECTOR_HOOK(pwritev64v2, kDrains, (int fd, const iovec* vector, int count, off_t at, int flags), (fd, views, count, at, flags))

WG_EXEMPTING_HOOK(getentropy, exempt_arguments)
WG_EXEMPTING_HOOK(ioctl, exempt_arguments)
WG_EXEMPTING_HOOK(msgsnd, exempt_arguments)
WG_EXEMPTING_HOOK(msgrcv, exempt_arguments)
WG_EXEMPTING_HOOK(mq_send, exempt_arguments)
WG_EXEMPTING_HOOK(mq_receive, exempt_arguments)
WG_EXEMPTING_HOOK(aio_read, exempt_request)
WG_EXEMPTING_HOOK(aio_read64, exempt_request)
WG_EXEMPTING_HOOK(aio_write, exempt_request)
WG_EXEMPTING_HOOK(aio_write64, exempt_request)
WG_EXEMPTING_HOOK(lio_listio, exempt_all)
WG_EXEMPTING_HOOK(lio_listio64, exempt_all)
WG_EXEMPTING_HOOK(recvmmsg, exempt_all)
WG_EXEMPTING_HOOK(sendmmsg, exempt_all)
WG_EXEMPTING_HOOK(vmsplice, exempt_all)
WG_EXEMPTING_HOOK(process_vm_readv, exempt_for_process_copy)
WG_EXEMPTING_HOOK(process_vm_writev, exempt_for_process_copy)
// clang-format on

WG_EXPORT long syscall(long number, ...) noexcept {
  Words words{};
  std::va_list arguments;
  va_start(arguments, number);
  for (long& word : words) word = va_arg(arguments, long);
  va_end(arguments);
  return make_system_call(number, words);
}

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
