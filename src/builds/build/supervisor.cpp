// One thread and one poll loop: it relays the build's output and signals, answers the wrappers and samples the
// compiles.
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <list>
#include <system_error>

#include "builds/build/admission.h"
#include "builds/build/advice.h"
#include "builds/build/build.h"
#include "builds/build/console.h"
#include "builds/build/history.h"
#include "builds/build/launch.h"
#include "builds/build/stale.h"
#include "builds/machine/files.h"
#include "builds/machine/resources.h"
#include "builds/machine/subprocess.h"
#include "builds/provenance/commands.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

// How long an interrupted build may take to clean up, and then how long its leftovers may.
constexpr double kCommandGrace = 10, kLeftoverGrace = 2;
// Without a terminal, how long a log may go without a sign of life.
constexpr double kHeartbeat = 30;

struct Client {
  FileDescriptor socket;
  Job* job = nullptr;
};

bool is_same_file(int first, int second) {
  struct stat one{}, other{};
  return fstat(first, &one) == 0 && fstat(second, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

/// A setup.py tries out flags and headers on a temporary host source, which it removes, and such a compile may fail.
bool is_real_failure(const Job& job) {
  const bool temporary = has_text(job.source, "/tmp") && !has_text(job.source, "/pip-") && !is_file(job.source);
  return job.failed() && (job.device_code || !temporary);
}

std::string log_of(const Job& job) {
  std::string log = job.repeat + "\n" + job.diagnostics;
  // A driver that died of a signal has said nothing, so say it as a shell would.
  if (job.outcome != Outcome::kFailed && job.status > 128 && job.status < 128 + SIGRTMIN) {
    log.append(strsignal(job.status - 128)) += '\n';
  }
  return log;
}

class Supervisor {
 public:
  Supervisor(const BuildOptions& options, const std::string& helpers)
      : options_(options),
        admission_(result_.slots = options.jobs != 0 ? options.jobs : resources_.cores()),
        stale_(options) {
    if (!listener_)
      throw std::system_error(errno, std::generic_category(), "cannot open a socket in " + folder_.path());
    install_hook(options, helpers, folder_.path());
    prctl(PR_SET_CHILD_SUBREAPER, 1);
  }

  BuildResult run() {
    const double began = last_said_ = seconds_now();
    result_.budget = budget_ = current_budget();
    for (const std::string& folder : folders_to_sweep(options_.command)) sweep(folder);
    // Two streams that end in one place share a pipe, which keeps their order.
    if (options_.keep_stdout_clear || is_same_file(STDOUT_FILENO, STDERR_FILENO)) err_.writer = {};
    command_ = start_command(options_.command, out_, err_);
    allow_many_clients();
    while (!ended_) step();
    wind_up();
    result_.seconds = seconds_now() - began;
    return std::move(result_);
  }

 private:
  /// Each waiting compile holds a connection, and `make -j` starts them all at once.
  static void allow_many_clients() {
    rlimit files{};
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }

  void step() {
    std::vector<pollfd> watched{
        {signals_.get(), POLLIN}, {listener_.get(), POLLIN}, {out_.reader.get(), POLLIN}, {err_.reader.get(), POLLIN}};
    size_t index = watched.size();
    for (const Client& client : clients_) watched.push_back({client.socket.get(), POLLIN});
    poll(watched.data(), watched.size(), static_cast<int>(std::max(0.0, monitor_.due() - seconds_now()) * 1000) + 1);

    relay_output();
    for (auto client = clients_.begin(); client != clients_.end();) {
      client = watched[index++].revents == 0 || serve(*client) ? std::next(client) : clients_.erase(client);
    }
    if (watched[1].revents != 0) {
      if (FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)); socket) {
        clients_.push_back({std::move(socket)});
      }
    }
    take_signals();
    if (seconds_now() >= monitor_.due()) observe();
    admit();
  }

  /// Returns whether there was any.
  bool relay_output() {
    const auto relay = [&](Pipe& pipe, int to) {
      const std::string text = pipe.take();
      write_all(log_.get(), text);
      // The command then meets the broken pipe itself, as it would without us.
      if (!console_.relay(to, text) && errno == EPIPE) pipe.reader = {};
      return !text.empty();
    };
    const bool any = relay(out_, options_.keep_stdout_clear ? STDERR_FILENO : STDOUT_FILENO);
    return relay(err_, STDERR_FILENO) || any;
  }

  void take_signals() {
    for (signalfd_siginfo signal{}; read(signals_.get(), &signal, sizeof signal) > 0;) {
      const auto number = static_cast<int>(signal.ssi_signo);
      if (number == SIGCHLD || number == SIGPIPE) continue;
      // The terminal has sent it to the command as well.
      if (signal.ssi_code != SI_KERNEL || number == SIGHUP) kill(command_, number);
      if (number == SIGUSR1 || number == SIGUSR2) continue;
      give_up_at_ = seconds_now() + (result_.interrupted ? 0 : kCommandGrace);
      // make, sent SIGINT alone, waits for its compiles to end.
      for (const Job* job : open_) kill(job->pid, number);
      result_.interrupted = true;
    }
    if (result_.interrupted && seconds_now() >= give_up_at_) kill(command_, SIGKILL);
    int status = 0;
    for (int pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid != command_) continue;
      result_.wait_status = status;
      ended_ = true;
    }
  }

  /// Returns false once the client has gone.
  bool serve(Client& client) {
    const std::optional<Words> message = receive_message(client.socket.get());
    if (!message) {
      if (client.job != nullptr) close_job(client, Outcome::kInterrupted);
      return false;
    }
    const Words& words = *message;
    if (words[0] == "compile" && words.size() > 5) {
      open_job(client, words);
    } else if (words[0] == "done" && words.size() == 9 && client.job != nullptr) {
      end_attempt(client, words);
    } else if (words[0] == "targets" && words.size() == 3 && client.job != nullptr) {
      client.job->fit = words[1];
      client.job->requested = words[2];
    } else if (words[0] == "enter" && words.size() == 2) {
      sweep(words[1]);
      send_message(client.socket.get(), {"accept"});
    } else {
      for (const std::string& object : std::span(words).subspan(1)) {
        if (stale_.is_stale(object)) add_once(reused_, object);
      }
      send_message(client.socket.get(), {"accept", order(options_.flavor, false)});
    }
    return true;
  }

  std::string order(Flavor flavor, bool alone) const {
    return Order{.flavor = flavor,
                 .gpu = options_.gpu,
                 .variant = options_.variant(),
                 .command_id = command_id_,
                 .defer = flavor == Flavor::kPtxOnly && !options_.eager,
                 .record = options_.record,
                 .alone = alone,
                 .is_partial = !options_.only.empty()}
        .encode();
  }

  void sweep(const std::string& folder) {
    const bool had_given_up = stale_.gave_up();
    if (const size_t count = stale_.sweep(folder); count != 0) {
      say(fmt::format("{} compiled under other flags, now marked out of date",
                      counted(count, "file was", "files were")));
    }
    if (stale_.gave_up() && !had_given_up && options_.flavor != Flavor::kPlain) {
      warn({"tree-too-large", short_path(folder) + " is too large to search for objects made under other flags. Build "
                                                   "from the project's own folder, or from clean."});
    }
  }

  void open_job(Client& client, const Words& request) {
    const auto has = [&](char trait) { return request[4].find(trait) != std::string::npos; };
    Job& job = result_.jobs.emplace_back(Job{.source = request[5],
                                             .output = request[1],
                                             .by_nvcc = request[2] == "nvcc",
                                             .device_code = has(kDeviceCode),
                                             .through_cache = has(kThroughCache),
                                             .runs_elsewhere = has(kRunsElsewhere),
                                             .queued = seconds_now()});
    for (const std::string& source : std::span(request).subspan(5)) {
      if (job.by_nvcc && job.device_code) job.flavor = std::max(job.flavor, options_.flavor_for(source));
    }
    job.plain_debug = has(kDeviceDebug) && !lacks_machine_code(job.flavor);
    ucred peer{};
    socklen_t size = sizeof peer;
    getsockopt(client.socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
    // No id means another process namespace. The socket's own closing then ends the wrapper.
    job.pid = peer.pid > 0 ? peer.pid : std::numeric_limits<int>::max();
    history_.recall(job, request[3]);
    open_.push_back(client.job = &job);
    if (result_.interrupted) kill(job.pid, SIGTERM);
  }

  void end_attempt(Client& client, const Words& report) {
    Job& job = *client.job;
    const auto number = [&](size_t at) { return leading_number(report[at]).value_or(0); };
    const auto outcome = static_cast<Outcome>(number(1));
    job.status = static_cast<int>(number(2));
    job.cpu_seconds = static_cast<double>(number(3)) / 1e6;
    job.peak = std::max(job.peak, number(4));
    job.seconds = seconds_now() - job.started;
    job.folder = report[5];
    job.repeat = report[6];
    job.diagnostics = report[7];
    job.deferred = report[8];

    const bool killed = outcome == Outcome::kOutOfMemory;
    if (outcome == Outcome::kYielded) {
      ++job.yields;
    } else if ((killed || outcome == Outcome::kCrashed) && !job.alone && !result_.interrupted) {
      job.alone = true;
      say(fmt::format("{}: the compiler {} at {}; it will be tried again alone", short_path(job.source),
                      killed ? "ran out of memory" : "crashed", size_text(job.peak)));
    } else {
      send_message(client.socket.get(), {"accept"});
      return close_job(client, outcome);
    }
    job.state = Job::State::kWaiting;
    job.queued = seconds_now();
  }

  void close_job(Client& client, Outcome outcome) {
    Job& job = *std::exchange(client.job, nullptr);
    std::erase(open_, &job);
    job.state = Job::State::kDone;
    job.outcome = outcome;
    if (outcome == Outcome::kInterrupted) return;
    if (!job.failed()) job.repeat = {};
    // A hit in a compiler cache says nothing about what a miss needs.
    const bool measured = !job.runs_elsewhere && (!job.through_cache || job.peak > 32 * kMiB);
    if (measured && outcome != Outcome::kFailed) {
      admission_.learn(job);
      history_.remember(job);
    }
    const char* verb = job.deferred == "file" ? "deferred" : "compiled";
    if (job.failed()) verb = "FAILED";
    say(fmt::format("[{}] {} {} in {}, {}", result_.jobs.size() - open_.size(), short_path(job.source), verb,
                    duration_text(job.seconds), size_text(job.peak)));
  }

  uint64_t current_budget() const {
    const Memory memory = resources_.memory();
    uint64_t room = memory.total == 0 ? std::numeric_limits<int64_t>::max() : memory.available;
    for (const Job* job : open_) room += job->anonymous;
    // The rest is for the build tool, the linker and growth between two samples.
    room -= room / 10;
    return options_.memory != 0 ? std::min(options_.memory, room) : room;
  }

  void observe() {
    for (const Stray& stray : monitor_.sample(open_)) {
      if (!std::exchange(warned_stray_, true)) warn(warning_about(stray));
    }
    budget_ = current_budget();
    const double now = seconds_now();
    // After Ctrl-Z or a suspended machine, the compiles have not stalled: they were stopped, and so were we.
    const bool resumed = now - std::exchange(last_observed_, now) > 5;
    uint64_t resident = 0;
    for (Job* job : open_) {
      resident += job->resident;
      if (resumed) job->last_progress = now;
      if (!job->is_active()) continue;
      if (std::optional<BuildWarning> warning = warning_about(*job, options_, now)) warn(std::move(*warning));
    }
    result_.peak = std::max(result_.peak, resident);

    if (Job* job = Admission::next_to_yield(open_, budget_)) {
      job->state = Job::State::kYielding;
      send(*job, {"yield"});
      say(fmt::format("the compiles hold {} of {}; {} will start again later", size_text(resident), size_text(budget_),
                      short_path(job->source)));
    }
    const std::string progress = progress_line(open_, result_.jobs.size() - open_.size(), budget_, now);
    console_.show_status(progress);
    if (!console_.is_terminal() && !progress.empty() && now > last_said_ + kHeartbeat) say(progress);
    // An hour's peaks must survive the build's being killed.
    if (now > last_saved_ + kHeartbeat) {
      history_.save();
      last_saved_ = now;
    }
  }

  void admit() {
    for (Job* job = nullptr; !result_.interrupted && (job = admission_.next_to_start(open_, budget_)) != nullptr;) {
      job->state = Job::State::kRunning;
      job->started = job->last_progress = seconds_now();
      job->waited += job->started - job->queued;
      job->stages = {};
      job->resident = job->anonymous = 0;
      ++job->attempts;
      send(*job, {"go", order(job->flavor, job->alone)});
    }
  }

  void send(const Job& job, const Words& message) {
    send_message(std::ranges::find(clients_, &job, &Client::job)->socket.get(), message);
  }

  void say(std::string_view line) {
    console_.say(line);
    last_said_ = seconds_now();
  }

  void warn(BuildWarning warning) {
    say("warning: " + warning.message);
    result_.warnings.push_back(std::move(warning));
  }

  void wind_up() {
    // After a build that ended by itself, what remains is a daemon, such as sccache's, and is meant to stay.
    if (result_.interrupted || WIFSIGNALED(result_.wait_status) || !open_.empty()) end_descendants(kLeftoverGrace);
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
    // A pipe holds one read's worth, and a daemon may go on writing for ever.
    for (int round = 0; round < 32 && relay_output();) ++round;
    console_.finish();
    history_.save();

    Words without_machine_code;
    for (const Job& job : result_.jobs) {
      result_.peak = std::max(result_.peak, job.peak);
      if (lacks_machine_code(job.flavor) && job.outcome == Outcome::kCompiled)
        without_machine_code.push_back(job.output);
    }
    Words kept = stale_.finish(without_machine_code);
    std::erase_if(kept, [&](const std::string& path) { return std::ranges::find(reused_, path) != reused_.end(); });
    for (BuildWarning& warning : closing_warnings(result_, options_, reused_, kept)) {
      result_.warnings.push_back(std::move(warning));
    }
    if (result_.wait_status != 0 && !result_.interrupted) find_cause();
  }

  void find_cause() {
    const auto culprit = std::ranges::find_if(result_.jobs, is_real_failure);
    if (culprit != result_.jobs.end()) {
      result_.culprit = static_cast<int>(culprit - result_.jobs.begin());
      result_.explanation = explain(log_of(*culprit));
      // pip cleans up after a failed build.
      Words gone;
      for (const std::string& folder : {culprit->folder, folder_of(culprit->output)}) {
        if (!is_folder(folder)) add_once(gone, folder);
      }
      if (!gone.empty()) culprit->repeat = fmt::format("mkdir -p {} && {}", shell_command(gone), culprit->repeat);
    } else if (lseek(log_.get(), 0, SEEK_SET) == 0) {
      result_.explanation = explain_stream(log_.get());
    }
  }

  const BuildOptions& options_;
  std::string command_id_ = options_.record ? remember_command(options_.command_line) : "";
  BuildResult result_;
  FileDescriptor signals_ = catch_signals({SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE});
  ScratchFolder folder_;
  FileDescriptor listener_ = listen_in(folder_.path());
  FileDescriptor log_{open((folder_.path() + "/log").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
  Resources resources_;
  Admission admission_;
  History history_;
  Monitor monitor_;
  StaleFiles stale_;
  Console console_;
  Pipe out_, err_;
  std::list<Client> clients_;
  std::vector<Job*> open_;  // those not done, in order of arrival
  Words reused_;
  int command_ = 0;
  uint64_t budget_ = 0;
  double give_up_at_ = 0, last_said_ = 0, last_saved_ = 0, last_observed_ = 0;
  bool ended_ = false, warned_stray_ = false;
};

}  // namespace

BuildResult run_build(const BuildOptions& options, const std::string& helpers) {
  return Supervisor(options, helpers).run();
}

}  // namespace wg::builds
