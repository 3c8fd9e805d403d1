// A second process, forked before CUDA starts, and a line to it that carries values and file descriptors.
#pragma once

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

class Partner {
 public:
  Partner() {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0) abort();
    child = fork();
    line_ = ends[child == 0];
    close(ends[child != 0]);
  }

  bool is_child() const { return child == 0; }

  template <class T>
  void send(const T& value) const {
    if (write(line_, &value, sizeof value) != sizeof value) _exit(3);
  }
  template <class T>
  T receive() const {
    T value;
    if (read(line_, &value, sizeof value) != sizeof value) _exit(3);
    return value;
  }

  void signal() const { send('.'); }
  void await() const { receive<char>(); }
  /// Lets the other process go on until it signals.
  void take_turns() const {
    signal();
    await();
  }
  void await_exit() const { waitpid(child, nullptr, 0); }

  void send_descriptor(int descriptor) const {
    Parcel parcel;
    *CMSG_FIRSTHDR(&parcel.message) = {CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), &descriptor, sizeof descriptor);
    if (sendmsg(line_, &parcel.message, 0) != 1) _exit(3);
  }
  int receive_descriptor() const {
    Parcel parcel;
    int descriptor = -1;
    if (recvmsg(line_, &parcel.message, 0) != 1) _exit(3);
    memcpy(&descriptor, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof descriptor);
    return descriptor;
  }

  pid_t child;

 private:
  struct Parcel {
    char byte = 0;
    iovec part{&byte, 1};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{nullptr, 0, &part, 1, control, sizeof control, 0};
  };

  int line_;
};
