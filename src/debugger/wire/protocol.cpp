#include "debugger/wire/protocol.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstddef>
#include <system_error>

#include "report/codec.h"

namespace wg::debugger {

using report::Is;

auto fields(Is<Breakpoint> auto& v) { return std::tie(v.number, v.kind, v.place, v.line, v.condition, v.format); }
auto fields(Is<Request> auto& v) {
  return std::tie(v.verb, v.text, v.thread, v.frame, v.backward, v.format, v.unit, v.start, v.count, v.breakpoints);
}
auto fields(Is<Item> auto& v) { return std::tie(v.name, v.value, v.type, v.expression, v.children, v.indexed); }
auto fields(Is<Reply> auto& v) {
  return std::tie(v.error, v.lines, v.items, v.table, v.stack, v.device_frames, v.threads);
}
auto fields(Is<Stop> auto& v) {
  return std::tie(v.reason, v.breakpoint, v.lines, v.finding, v.thread, v.kernel, v.launch, v.printed);
}
auto fields(Is<Offer> auto& v) { return std::tie(v.finding); }
auto fields(Is<Bound> auto& v) { return std::tie(v.number, v.file, v.line); }

namespace {

constexpr socklen_t kNameOffset = offsetof(sockaddr_un, sun_path) + 1;  // an abstract name starts with a zero byte

FileDescriptor new_socket() { return FileDescriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

}  // namespace

FileDescriptor Channel::listen(std::string& name) {
  FileDescriptor listener = new_socket();
  sockaddr_un address{.sun_family = AF_UNIX};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  // Given no name, Linux picks one that is free.
  if (bind(listener.get(), generic, sizeof address.sun_family) != 0 || ::listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic, &length) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot open the debugger's socket");
  name.assign(&address.sun_path[1], length - kNameOffset);
  return listener;
}

std::optional<Channel> Channel::to_own_user(FileDescriptor socket) {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0 || peer.uid != geteuid())
    return std::nullopt;
  return Channel(std::move(socket), peer.pid);
}

std::optional<Channel> Channel::accept(int listener) {
  return to_own_user(FileDescriptor(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)));
}

std::optional<Channel> Channel::connect(const std::string& name) {
  FileDescriptor socket = new_socket();
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  if (::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), kNameOffset + length) != 0) return std::nullopt;
  return to_own_user(std::move(socket));
}

void Channel::send(const Message& message) {
  const std::string line = report::written_fields(message) + '\n';
  for (std::string_view rest = line; !rest.empty() && !closed_;) {
    const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent > 0) rest.remove_prefix(sent);
    closed_ = sent < 0 && errno != EINTR;
  }
}

std::optional<Message> Channel::receive(bool wait) {
  size_t end = unread_.find('\n');
  while (end == std::string::npos && !closed_) {
    std::array<char, 1 << 14> buffer;
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), wait ? 0 : MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    closed_ = count == 0 || (count < 0 && errno != EINTR);
    if (count <= 0) continue;
    unread_.append(buffer.data(), count);
    end = unread_.find('\n', unread_.size() - count);
  }
  Message message;
  if (end == std::string::npos || !report::read_fields(std::string_view(unread_).substr(0, end), message)) {
    closed_ = true;
    return std::nullopt;
  }
  unread_.erase(0, end + 1);
  return message;
}

}  // namespace wg::debugger
