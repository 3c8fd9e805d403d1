// One program under the debugger, as the prompt and the Debug Adapter Protocol both drive it.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "cli/debug/own_variables.h"
#include "cli/run/collector.h"
#include "cli/run/preload.h"
#include "cli/run/signals.h"
#include "debugger/wire/protocol.h"

namespace wg::cli {

struct UserBreakpoint : debugger::Breakpoint {
  bool enabled = true, temporary = false;
  bool bound = false;  // some launch has had its code
  int bound_line = 0;
  uint64_t hits = 0, ignored = 0;     // `ignored` counts down
  std::vector<std::string> commands;  // which the console runs at each hit
};

/// The kinds of finding that begin with a value, at whose making the debugger can stop.
inline constexpr std::array kCatchable{report::Kind::kNonFinite, report::Kind::kIntegerOverflow};

/// What the user asks and the program refuses is an InputError.
class Session {
 public:
  enum class Event : uint8_t { kStopped, kExited, kInput, kInterrupt, kTerminate };

  explicit Session(RunSettings settings);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { kill(); }

  /// Ends the last run, if it is still going.
  void start();
  void kill();
  /// Runs until something happens. `input` may be a descriptor to watch, and `idle` is called all the while.
  Event wait(int input = -1, const std::function<void()>& idle = {});
  /// Stops the running kernel, or else the next.
  void interrupt();
  void resume(debugger::Request request);
  debugger::Reply ask(debugger::Request request);
  /// If the request's text assigns to a variable of the user's own, does that and returns its name.
  std::optional<std::string> assign_own(debugger::Request request);
  /// With the host's frames resolved.
  debugger::Reply ask_for_stack(debugger::Request request);

  UserBreakpoint& add_breakpoint(debugger::Breakpoint breakpoint);
  /// `at` has the thread and frame. `remarks` gets what the program has to say of it.
  UserBreakpoint& add_watchpoint(debugger::Breakpoint breakpoint, debugger::Request at,
                                 std::vector<std::string>& remarks);
  /// Call it after changing `breakpoints`.
  void send_breakpoints();

  bool is_alive() const { return program_ != 0; }

  RunSettings settings;
  Variables variables;  // for the program's environment
  int input = -1;       // its standard input, if not ours
  std::map<uint32_t, UserBreakpoint> breakpoints;
  std::function<void(const UserBreakpoint&)> on_bound;
  std::function<void(std::string_view)> on_printed;  // by a dprintf
  report::Sources sources;
  std::set<report::Kind> caught;  // of these it stops where the value is made, whatever becomes of it

  /// While it is stopped.
  std::optional<debugger::Stop> stop;
  std::optional<UserBreakpoint> hit;  // a copy, since a temporary one has gone
  std::string finding_text;
  /// Once it has exited, as a shell would give it.
  int exit_status = 0;

 private:
  struct Run;

  /// Returns whether it is a stop to show.
  bool take(debugger::Channel& channel, debugger::Message message);
  bool take_stop(debugger::Channel& channel, debugger::Stop made);
  debugger::Request breakpoint_list() const;
  /// Why nothing can be asked, when the program is not stopped.
  std::string refusal() const;
  debugger::Channel& stopped_channel() const;
  bool reap();
  void end_run();

  HeldSignals signals_;
  std::shared_ptr<Run> run_;
  pid_t program_ = 0;
  debugger::Channel* stopped_ = nullptr;
  debugger::Request last_resume_;
  OwnVariables own_;
  bool interrupting_ = false;
  bool going_back_ = false;  // and so passing each dprintf in silence
  uint32_t last_number_ = 0;
};

/// Throws InputError if it is not fit to be a breakpoint's condition.
void check_condition(const std::string& condition);

}  // namespace wg::cli
