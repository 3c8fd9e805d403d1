#include "builds/wrap/protocol.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

namespace wg::builds {
namespace {

FileDescriptor open_socket(const std::string& folder, bool listening) {
  // An address holds 107 bytes, which a deep TMPDIR exceeds.
  const FileDescriptor place(open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  FileDescriptor end(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!place || !end) return {};
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::string path = (folder.size() < 96 ? folder : "/proc/self/fd/" + std::to_string(place.get())) + "/socket";
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  const bool ready = listening ? bind(end.get(), generic, sizeof address) == 0 && listen(end.get(), SOMAXCONN) == 0
                               : connect(end.get(), generic, sizeof address) == 0;
  return ready ? std::move(end) : FileDescriptor();
}

bool receive_exactly(int socket, void* into, size_t size) {
  for (size_t filled = 0; filled < size;) {
    const ssize_t got = recv(socket, static_cast<char*>(into) + filled, size - filled, 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) filled += static_cast<size_t>(got);
  }
  return true;
}

}  // namespace

std::string Order::encode() const {
  const auto bit = [](bool set) { return set ? "1" : "0"; };
  return pack_words(Words{std::string(name_of(flavor)), std::to_string(gpu), variant, command_id, bit(defer),
                          bit(record), bit(alone), bit(is_partial)});
}

Order Order::decode(const std::string& packed) {
  const Words words = unpack_words(packed);
  if (words.size() != 8) return {};
  return {flavor_named(words[0]),
          static_cast<int>(leading_number(words[1]).value_or(0)),
          words[2],
          words[3],
          words[4] == "1",
          words[5] == "1",
          words[6] == "1",
          words[7] == "1"};
}

FileDescriptor listen_in(const std::string& folder) { return open_socket(folder, true); }
FileDescriptor connect_in(const std::string& folder) { return open_socket(folder, false); }

bool send_message(int socket, const Words& message) {
  const std::string bytes = pack_words(Words{pack_words(message)});
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) rest.remove_prefix(static_cast<size_t>(sent));
  }
  return true;
}

std::optional<Words> receive_message(int socket) {
  uint32_t size = 0;
  if (!receive_exactly(socket, &size, sizeof size) || size > 64 * kMiB) return std::nullopt;
  std::string body(size, '\0');
  if (!receive_exactly(socket, body.data(), body.size())) return std::nullopt;
  Words message = unpack_words(body);
  return message.empty() ? std::nullopt : std::optional(std::move(message));
}

}  // namespace wg::builds
