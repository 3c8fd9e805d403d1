// What passes between `warpgrind debug` and the debugger inside the program, a line at a time over a socket.
//
// The command keeps the user's breakpoints, and which thread and frame are selected. The program keeps the launch.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "report/finding.h"
#include "support/file_descriptor.h"

namespace wg::debugger {

/// Holds the name of the command's socket.
constexpr const char* kSocketVariable = "WARPGRIND_DEBUGGER";

struct Breakpoint {
  enum class Kind : uint8_t { kLine, kFunction, kAnyKernel, kWrite, kRead, kAccess };

  uint32_t number = 0;
  Kind kind = Kind::kLine;
  std::string place;  // a file, a function, or the watched expression
  int line = 0;
  std::string condition;
  std::string format;  // with its values, for a dprintf

  bool watches() const { return kind >= Kind::kWrite; }
};

enum class Verb : uint8_t {
  // At any time, and with no reply.
  kBreakpoints,
  kInterrupt,
  // The answers to an Offer.
  kAccept,
  kPassOver,
  // These have a Reply. Unless it is an error, the program then runs.
  kContinue,
  kStep,
  kNext,
  kFinish,
  kStepInstruction,
  kOtherSide,
  // These only have a Reply.
  kBacktrace,
  kEvaluate,
  kConstant,  // the value, as an expression that needs no program
  kPrintf,
  kChildren,
  kLanes,
  kExamine,
  kTypeOf,
  kArguments,
  kLocals,
  kRegisters,
  kInstructions,
  kWhoWrote,
  kWatch,
  kFocus,
  kNames,
  kDevices,
  kKernels,
  kBlocks,
  kWarps,
  kThreads,
  kBarriers,
  kTensorAllocations,
  kTensorCells,
};

struct Request {
  Verb verb = Verb::kContinue;
  std::string text;                      // an expression
  std::optional<report::Thread> thread;  // for kFocus, by its warp and lane unless the warp is negative
  uint32_t frame = 0;
  bool backward = false;
  char format = 0, unit = 0;      // as gdb's letters
  uint64_t start = 0, count = 0;  // of children or units. kWatch: the number; kEvaluate: a count keeps it as $N
  std::vector<Breakpoint> breakpoints;
};

/// A variable, a member or a result.
struct Item {
  std::string name, value, type;
  std::string expression;  // which gives it again
  uint64_t children = 0;
  bool indexed = false;
};

struct Reply {
  std::string error;
  std::vector<std::string> lines;
  std::vector<Item> items;
  std::vector<std::vector<std::string>> table;  // the first row is the heading
  report::Stack stack;
  uint32_t device_frames = 0;  // the host's frames follow them
  std::vector<report::Thread> threads;
};

struct Stop {
  enum class Reason : uint8_t { kBreakpoint, kWatchpoint, kFinding, kStep, kInterrupt, kLaunchStart, kLaunchEnd };

  Reason reason = Reason::kStep;
  uint32_t breakpoint = 0;
  std::vector<std::string> lines;  // what there is to say of it
  std::optional<report::Finding> finding;
  std::optional<report::Thread> thread;  // none outside a launch, and at its end
  std::string kernel;
  uint64_t launch = 0;
  std::string printed;  // by each dprintf at this place
};

/// Asks whether to stop for a finding: only the command can tell one that is suppressed or has been shown.
struct Offer {
  report::Finding finding;
};

/// A breakpoint has met its code.
struct Bound {
  uint32_t number = 0;
  std::string file;
  int line = 0;
};

using Message = std::variant<Request, Reply, Stop, Offer, Bound>;

class Channel {
 public:
  /// A socket with a new name, which only this user may use. Throws std::system_error.
  static FileDescriptor listen(std::string& name);
  static std::optional<Channel> accept(int listener);
  static std::optional<Channel> connect(const std::string& name);

  void send(const Message& message);
  /// None if the other side has gone, or if nothing is there and it is not to `wait`.
  std::optional<Message> receive(bool wait);

  bool closed() const { return closed_; }
  int descriptor() const { return socket_.get(); }
  int peer() const { return peer_; }

 private:
  Channel(FileDescriptor socket, int peer) : socket_(std::move(socket)), peer_(peer) {}
  static std::optional<Channel> to_own_user(FileDescriptor socket);

  FileDescriptor socket_;
  int peer_;  // its process
  std::string unread_;
  bool closed_ = false;
};

}  // namespace wg::debugger
