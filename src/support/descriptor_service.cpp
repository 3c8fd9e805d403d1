#include "support/descriptor_service.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <random>

#include "support/error.h"
#include "support/thread.h"

namespace wg {
namespace {

/// Returns what `use`, which is bind or connect, does.
int use_address(int (*use)(int, const sockaddr*, socklen_t), const FileDescriptor& socket, uint64_t service) {
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "warpgrind-{:x}", service);
  return use(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

FileDescriptor new_socket() { return FileDescriptor(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)); }

/// Also keeps a silent peer from holding this end up for ever.
bool is_same_user(const FileDescriptor& connection) {
  constexpr timeval kPatience{.tv_sec = 30};
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() &&
         setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience) == 0;
}

struct Message {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

void answer(const FileDescriptor& connection, const std::function<FileDescriptor(uint64_t)>& find) {
  uint64_t key = 0;
  if (!is_same_user(connection) || recv(connection.get(), &key, sizeof key, 0) != sizeof key) return;
  const FileDescriptor file = find(key);
  if (!file) return;
  Message message;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  const int number = file.get();
  std::memcpy(CMSG_DATA(rights), &number, sizeof number);
  sendmsg(connection.get(), &message.header, MSG_NOSIGNAL);
}

}  // namespace

uint64_t serve_descriptors(std::function<FileDescriptor(uint64_t key)> find) {
  std::random_device random;
  const uint64_t service = uint64_t{random()} << 32 | random();
  FileDescriptor listener = new_socket();
  if (use_address(bind, listener, service) != 0 || listen(listener.get(), SOMAXCONN) != 0)
    throw Unsupported(fmt::format("warpgrind could not open a local socket: {}", std::strerror(errno)));
  pthread_detach(start_thread("wg-descriptors", [door = listener.release(), find = std::move(find)] {
    for (;;) {
      const FileDescriptor connection(accept4(door, nullptr, nullptr, SOCK_CLOEXEC));
      if (!connection && errno != EINTR && errno != ECONNABORTED) return;
      answer(connection, find);
    }
  }));
  return service;
}

FileDescriptor ask_for_descriptor(uint64_t service, uint64_t key) {
  const FileDescriptor connection = new_socket();
  Message message;
  if (use_address(connect, connection, service) != 0 || !is_same_user(connection) ||
      send(connection.get(), &key, sizeof key, MSG_NOSIGNAL) != sizeof key ||
      TEMP_FAILURE_RETRY(recvmsg(connection.get(), &message.header, MSG_CMSG_CLOEXEC)) != 1)
    return {};
  const cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  int number = -1;
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) std::memcpy(&number, CMSG_DATA(rights), sizeof number);
  return FileDescriptor(number);
}

}  // namespace wg
