#include "builds/wrap/wrapper.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "builds/compiler/recording.h"
#include "builds/compiler/rewrite.h"
#include "builds/defer/deferral.h"
#include "builds/machine/files.h"
#include "builds/machine/subprocess.h"
#include "builds/wrap/attempt.h"
#include "builds/wrap/link.h"
#include "builds/wrap/variables.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

std::optional<Words> consult(const Words& message) {
  const FileDescriptor supervisor = connect_in(variable(WG_FOLDER_VARIABLE));
  if (!supervisor || !send_message(supervisor.get(), message)) return std::nullopt;
  return receive_message(supervisor.get());
}

/// Where make or ninja will work, after its -C options.
std::string build_folder(const Words& words) {
  std::string folder = working_folder();
  for (size_t at = 1; at < words.size(); ++at) {
    const std::string& word = words[at];
    if ((word == "-C" || word == "--directory") && at + 1 < words.size()) {
      folder = full_path(words[++at], folder);
    } else if (word.starts_with("-C") || word.starts_with("--directory=")) {
      folder = full_path(word.substr(word[1] == 'C' ? 2 : word.find('=') + 1), folder);
    }
  }
  return folder;
}

/// A changed command holds these variables' flags among its words.
void forget_flag_variables() {
  unsetenv("NVCC_PREPEND_FLAGS");
  unsetenv("NVCC_APPEND_FLAGS");
}

/// ld looks there for `-l`, and for what a library needs. Only the link gets it, so that no program loads the stub.
void show_driver_stub() {
  const std::string folder = variable(WG_DRIVER_VARIABLE);
  if (folder.empty()) return;
  for (const char* name : {"LIBRARY_PATH", "LD_LIBRARY_PATH"}) {
    std::string path = variable(name);
    setenv(name, path.append(path.empty() ? "" : ":").append(folder).c_str(), 1);
  }
}

/// Has the supervisor check the objects.
Order announce_link(const Invocation& call) {
  Words message{"link"};
  for (const std::string& object : call.objects()) message.push_back(full_path(object));
  const std::optional<Words> reply = consult(message);
  return reply ? Order::decode(reply->back()) : Order{};
}

[[noreturn]] void link_objects(const std::string& program, const Invocation& call, const Words& words) {
  const Order order = announce_link(call);
  if (order.flavor == Flavor::kPlain) become(program, words);
  Invocation changed = prepared_link(call, order);
  // Asked for machine code, the device linker would make it from the PTX. Under --only, the other objects have machine
  // code, which it must keep.
  if (call.tool == Tool::kNvcc && lacks_machine_code(order.flavor) && !order.is_partial)
    changed = with_flavor(std::move(changed), order.flavor, order.gpu).call;
  const bool is_changed = changed.words() != call.words();
  if (is_changed) forget_flag_variables();
  const int64_t started = file_time_now();
  const int status = run_in_child([&] { become(program, is_changed ? changed.words() : words); });
  if (status == 0) complete_link(call, order, started);
  end_like(status);
}

/// An install step often strips what it installs, and findings would then lose their host lines.
void try_to_strip_all_but_lines(const std::string& program, const Invocation& call, Words words) {
  if (announce_link(call).flavor == Flavor::kPlain) return;
  words.insert(words.begin() + 1, "--keep-section=.debug_*");
  setenv(WG_INSIDE_VARIABLE, "1", 1);
  // An old strip does not know the option.
  if (run_in_child([&] { become(program, words); }) == 0) end_like(0);
}

class WrappedCompile {
 public:
  WrappedCompile(std::string program, Invocation call, Words words, FileDescriptor supervisor)
      : program_(std::move(program)),
        call_(std::move(call)),
        words_(std::move(words)),
        supervisor_(std::move(supervisor)) {}

  /// Returns the wait status to end with.
  int run() {
    send_message(supervisor_.get(), request());
    Attempt last{.wait_status = W_EXITCODE(0, SIGTERM)};
    for (std::optional<Words> order; (order = next_order()) && order->front() != "accept";) {
      // A "yield" may cross with the end of the attempt that it was meant for.
      if (order->front() != "go" || order->size() != 2) continue;
      last = obey(Order::decode(order->back()));
      if (last.outcome == Outcome::kInterrupted) break;
    }
    write_all(STDOUT_FILENO, last.out);
    write_all(STDERR_FILENO, last.err);
    return signal_ != 0 ? W_EXITCODE(0, signal_) : last.wait_status;
  }

 private:
  Words request() const {
    std::string traits;
    if (call_.has_device_code()) traits += kDeviceCode;
    if (call_.tool == Tool::kNvcc && call_.has("-G")) traits += kDeviceDebug;
    if (call_.through_cache) traits += kThroughCache;
    if (base_name(full_path(program_)) == "sccache") traits += kRunsElsewhere;
    const std::string output = call_.elf_output();
    Words message{"compile", output.empty() ? "" : full_path(output), call_.tool == Tool::kNvcc ? "nvcc" : "host",
                  call_.cost_signature(), traits};
    for (const std::string& source : call_.sources()) message.push_back(full_path(source));
    return message;
  }

  std::optional<Words> next_order() {
    while (true) {
      std::array<pollfd, 2> watched{{{signals_.get(), POLLIN}, {supervisor_.get(), POLLIN}}};
      poll(watched.data(), watched.size(), -1);
      for (signalfd_siginfo signal{}; read(signals_.get(), &signal, sizeof signal) > 0;) {
        if (signal.ssi_signo != SIGCHLD) signal_ = static_cast<int>(signal.ssi_signo);
      }
      if (signal_ != 0) return std::nullopt;
      if (watched[1].revents != 0) return receive_message(supervisor_.get());
    }
  }

  Attempt obey(const Order& order) {
    // Whether a source is to have the flavor has no bearing on what its link needs.
    const Invocation call = prepared_link(order.alone ? with_one_thread(call_) : call_, link_order_);
    Rewritten changed = with_flavor(call, order.flavor, order.gpu);
    const int64_t started = file_time_now();
    Attempt attempt = compile(changed.call, order);
    if (changed.added_arch) {
      // The source may hold instructions that only the newer GPU has. The build must not fail for what we added.
      const bool refused = attempt.outcome == Outcome::kFailed;
      if (refused) attempt = compile((changed = with_flavor(call, order.flavor, std::nullopt)).call, order);
      Words names;
      for (const Arch arch : changed.requested) names.push_back("sm_" + arch.text());
      if (attempt.outcome == Outcome::kCompiled)
        send_message(supervisor_.get(), {"targets", std::string(refused ? kRefused : kAdded), joined(names)});
    }
    if (attempt.outcome == Outcome::kCompiled) complete_link(call_, link_order_, started);
    report(attempt, std::move(changed.call));
    return attempt;
  }

  Attempt compile(const Invocation& changed, const Order& order) {
    const bool is_changed = changed.words() != call_.words();
    if (is_changed) forget_flag_variables();

    // A killed nvcc leaves gigabytes of temporary files, so they go where they will be removed. A cache is left as it
    // is: its server outlives this compile, and ccache gives up when it sees SUNPRO_DEPENDENCIES.
    const ScratchFolder scratch(variable(WG_FOLDER_VARIABLE));
    const std::string listing = scratch.path() + "/headers";
    if (!call_.through_cache) setenv("TMPDIR", scratch.path().c_str(), 1);
    if (order.record && !call_.through_cache && !has_text(listing, " "))
      setenv("SUNPRO_DEPENDENCIES", listing.c_str(), 1);

    const int64_t started = file_time_now();
    const auto run = [&] {
      if (order.flavor == Flavor::kPtxOnly && order.defer) {
        const BuildSite site{variable(WG_FOLDER_VARIABLE), folder_of(variable(WG_WRAPPER_VARIABLE)), listing, started};
        if (const std::optional<int> status = compile_deferring(program_, changed, site)) _exit(*status);
      }
      become(program_, is_changed ? changed.words() : words_);
    };
    Attempt attempt = attempt_compile(run, signals_.get(), supervisor_.get());
    if (attempt.outcome == Outcome::kCompiled && order.record && !call_.elf_output().empty()) {
      CompileRecord record = record_of(call_, order.flavor, listing, started);
      record.variant = order.flavor == Flavor::kPlain ? "" : order.variant;
      record.command_id = order.command_id;
      add_record(call_.elf_output(), record);
    }
    return attempt;
  }

  void report(const Attempt& attempt, Invocation changed) const {
    const bool compiled = attempt.outcome == Outcome::kCompiled;
    if (changed.head.size() > 1) changed.head.erase(changed.head.begin());
    if (!call_.through_cache) changed.head = {program_};
    const std::string repeat = fmt::format("cd {} && {}", shell_word(working_folder()), shell_command(changed.words()));
    send_message(
        supervisor_.get(),
        {"done", std::to_string(static_cast<int>(attempt.outcome)), std::to_string(shell_status(attempt.wait_status)),
         std::to_string(attempt.cpu_microseconds), std::to_string(attempt.peak), working_folder(), repeat,
         compiled ? "" : (attempt.out + attempt.err).substr(0, 8 * kMiB),
         compiled && call_.has_device_code() ? deferred_part(call_.elf_output()) : ""});
  }

  std::string program_;
  Invocation call_;
  Words words_;
  FileDescriptor supervisor_;
  Order link_order_ = call_.links() || !call_.objects().empty() ? announce_link(call_) : Order{};
  FileDescriptor signals_ = catch_signals({SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT});
  int signal_ = 0;
};

}  // namespace

void wrap(const std::string& program, const std::string& executable, const Words& words) {
  const Invocation call = Invocation::parse(executable, words);
  if (call.tool != Tool::kNvcc && call.tool != Tool::kHostCompiler) {
    if (call.tool == Tool::kBuildTool) consult({"enter", build_folder(words)});
    if (call.tool == Tool::kStrip) try_to_strip_all_but_lines(program, call, words);
    setenv(WG_SEEN_VARIABLE, std::to_string(getpid()).c_str(), 1);
    become(program, words);
  }
  setenv(WG_INSIDE_VARIABLE, "1", 1);
  if (call.links()) show_driver_stub();
  if (call.is_probe(working_folder())) become(program, words);
  if (!call.compiles() && (call.links() || !call.objects().empty())) link_objects(program, call, words);
  // With no supervisor, this is a child of a daemon that has outlived the build.
  FileDescriptor supervisor = call.compiles() ? connect_in(variable(WG_FOLDER_VARIABLE)) : FileDescriptor();
  if (!supervisor) become(program, words);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  end_like(WrappedCompile(program, call, words, std::move(supervisor)).run());
}

}  // namespace wg::builds
