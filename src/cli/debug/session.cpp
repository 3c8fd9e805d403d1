#include "cli/debug/session.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>

#include "cli/run/program.h"
#include "cli/run/supervisor.h"
#include "debugger/values/expression.h"
#include "support/error.h"
#include "support/process_table.h"

namespace wg::cli {

using debugger::Channel;
using debugger::Reply;
using debugger::Request;
using debugger::Verb;

struct Session::Run {
  explicit Run(const RunSettings& settings) : collector(settings, spool, getpid()) {
    spool.header().collector = getpid();
  }

  LibraryFolder libraries;
  report::Spool spool = report::Spool::create();
  report::Lifeline lifeline{spool};
  Collector collector;
  std::string socket_name;
  FileDescriptor listener = Channel::listen(socket_name);
  std::list<Channel> channels;  // one for each process that uses CUDA
};

void check_condition(const std::string& condition) {
  if (!condition.empty() && debugger::parse_expression(condition).assigns())
    throw InputError("a condition cannot assign; to compare, write `==`");
}

Session::Session(RunSettings settings)
    : settings(std::move(settings)), sources(current_folder(), this->settings.recorded_sources) {
  this->settings.progress = 0;
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // so that `kill` finds the orphans
}

void Session::start() {
  kill();
  const ProgramStart program = program_for(settings);
  if (const std::optional<report::Gap> obstacle = obstacle_in(program.path))
    throw InputError(obstacle->message + "; " + obstacle->help);
  reset_report_files(settings);
  run_ = std::make_shared<Run>(settings);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  Variables preload = preload_variables(run_->libraries.path, settings.options,
                                        {report::shared_path(run_->spool.fd()), run_->spool.header().token});
  preload[debugger::kSocketVariable] = run_->socket_name;
  for (auto& [number, breakpoint] : breakpoints) breakpoint.hits = 0;
  last_resume_ = {};
  going_back_ = false;
  program_ = start_program({.path = program.path,
                            .arguments = program.arguments,
                            .variables = std::move(preload),
                            .input = input,
                            .deaf_to_interrupt = true},
                           signals_);
}

void Session::kill() {
  if (!is_alive()) return;
  for (const ProcessEntry& process : descendants_of(getpid())) ::kill(process.pid, SIGKILL);
  waitpid(program_, nullptr, 0);
  end_run();
}

void Session::end_run() {
  program_ = 0;
  stop.reset();
  stopped_ = nullptr;
  interrupting_ = false;
  run_.reset();
  std::erase_if(breakpoints, [](const auto& entry) { return entry.second.watches(); });
}

bool Session::reap() {
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &status, WNOHANG)) > 0 && ended != program_) {
  }
  if (ended != program_) return false;
  Collector& collector = run_->collector;
  while (collector.poll()) {
  }
  exit_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  WIFSIGNALED(status) ? collector.program_killed(program_, WTERMSIG(status)) : collector.program_exited(exit_status);
  collector.finish();
  end_run();
  return true;
}

Session::Event Session::wait(int watched, const std::function<void()>& idle) {
  while (true) {
    std::vector<pollfd> descriptors{{watched, POLLIN}};
    if (is_alive() && !stop) {
      run_->channels.remove_if(std::mem_fn(&Channel::closed));
      for (Channel& channel : run_->channels) {
        while (std::optional<debugger::Message> message = channel.receive(false)) {
          if (take(channel, std::move(*message))) return Event::kStopped;
        }
        descriptors.push_back({channel.descriptor(), POLLIN});
      }
      run_->collector.poll();
      if (reap()) return Event::kExited;
      descriptors.push_back({run_->listener.get(), POLLIN});
    }
    if (idle) idle();
    poll(descriptors.data(), descriptors.size(), static_cast<int>(kPollInterval.count()));
    if (descriptors.size() > 1 && descriptors.back().revents != 0) {
      if (std::optional<Channel> channel = Channel::accept(run_->listener.get())) {
        run_->channels.emplace_back(std::move(*channel)).send(breakpoint_list());
        if (interrupting_) run_->channels.back().send(Request{Verb::kInterrupt});
      }
    }
    if (const int signal = signals_.wait({}).signal; signal != 0 && signal != SIGUSR1 && signal != SIGUSR2)
      return signal == SIGINT ? Event::kInterrupt : Event::kTerminate;
    if (descriptors.front().revents != 0) return Event::kInput;
  }
}

bool Session::take(Channel& channel, debugger::Message message) {
  if (auto* offer = std::get_if<debugger::Offer>(&message)) {
    const report::Finding& finding = offer->finding;
    const bool is_birth = !finding.sites.empty() && finding.sites.front().role == "birth";
    const bool stops = (!is_birth || caught.contains(finding.kind)) && run_->collector.is_news(finding);
    channel.send(Request{stops ? Verb::kAccept : Verb::kPassOver});
  } else if (const auto* bound = std::get_if<debugger::Bound>(&message)) {
    const auto found = breakpoints.find(bound->number);
    if (found == breakpoints.end()) return false;
    found->second.bound = true;
    found->second.bound_line = bound->line;
    if (on_bound) on_bound(found->second);
  } else if (auto* made = std::get_if<debugger::Stop>(&message)) {
    return take_stop(channel, std::move(*made));
  }
  return false;
}

bool Session::take_stop(Channel& channel, debugger::Stop made) {
  stopped_ = &channel;
  stop = std::move(made);
  hit.reset();
  if (const auto found = breakpoints.find(stop->breakpoint); found != breakpoints.end()) {
    UserBreakpoint& breakpoint = found->second;
    ++breakpoint.hits;
    const bool ignored = breakpoint.ignored != 0 && last_resume_.verb == Verb::kContinue;
    const bool prints = !breakpoint.format.empty();
    if (!stop->printed.empty() && !(ignored && prints)) on_printed(stop->printed);
    if (ignored) --breakpoint.ignored;
    if (ignored || (prints && last_resume_.verb == Verb::kContinue && stop->lines.empty() && !interrupting_)) {
      resume(last_resume_);
      return false;
    }
    if (!prints) hit = breakpoint;
    if (breakpoint.temporary) {
      breakpoints.erase(found);
      send_breakpoints();
    }
  }
  interrupting_ = false;
  while (run_->collector.poll()) {
  }
  finding_text = stop->finding ? run_->collector.show_early(*stop->finding) : "";
  return true;
}

void Session::interrupt() {
  if (!is_alive() || stop) return;
  interrupting_ = true;
  for (Channel& channel : run_->channels) channel.send(Request{Verb::kInterrupt});
}

std::string Session::refusal() const {
  return is_alive() ? "the program is running host code" : "the program is not being run";
}

Channel& Session::stopped_channel() const {
  if (!stop) throw InputError(refusal());
  return *stopped_;
}

std::optional<std::string> Session::assign_own(Request request) {
  const std::optional<OwnVariables::Assignment> assignment = OwnVariables::assignment_in(request.text);
  if (!assignment) return std::nullopt;
  if (stop && request.thread && !own_.values.contains(assignment->name)) {
    request.verb = Verb::kRegisters;
    try {
      // Inline PTX may give a register any name.
      if (std::ranges::count(ask(request).items, assignment->name, &debugger::Item::name) != 0) return std::nullopt;
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a host frame has no registers
    }
  }
  request.verb = Verb::kConstant;
  request.text = assignment->value;
  own_.values[assignment->name] = ask(std::move(request)).lines.at(0);
  send_breakpoints();
  return assignment->name;
}

Reply Session::ask(Request request) {
  request.text = own_.substituted(request.text);
  if (!stop && (request.verb == Verb::kEvaluate || request.verb == Verb::kConstant || request.verb == Verb::kPrintf))
    return answer_alone(request, refusal());
  Channel& channel = stopped_channel();
  channel.send(std::move(request));
  while (std::optional<debugger::Message> message = channel.receive(true)) {
    auto* reply = std::get_if<Reply>(&*message);
    if (reply == nullptr) {
      take(channel, std::move(*message));
    } else if (reply->error.empty()) {
      return std::move(*reply);
    } else {
      throw InputError(reply->error);
    }
  }
  stop.reset();
  throw InputError("the process has ended meanwhile");
}

Reply Session::ask_for_stack(Request request) {
  Reply reply = ask(std::move(request));
  run_->collector.resolve(reply.stack);
  return reply;
}

void Session::resume(Request request) {
  const bool goes_on = is_alive() && !stop && request.verb == Verb::kContinue && !request.backward;
  if (std::exchange(going_back_, request.backward) != request.backward) send_breakpoints();
  if (!goes_on) ask(request);
  last_resume_ = std::move(request);
  stop.reset();
}

Request Session::breakpoint_list() const {
  Request request{Verb::kBreakpoints};
  for (const auto& [number, breakpoint] : breakpoints) {
    if (!breakpoint.enabled || (going_back_ && !breakpoint.format.empty())) continue;
    debugger::Breakpoint& sent = request.breakpoints.emplace_back(breakpoint);
    sent.condition = own_.substituted(sent.condition);
    sent.format = own_.substituted(sent.format);
  }
  return request;
}

void Session::send_breakpoints() {
  if (!is_alive()) return;
  for (Channel& channel : run_->channels) channel.send(breakpoint_list());
}

UserBreakpoint& Session::add_breakpoint(debugger::Breakpoint breakpoint) {
  check_condition(breakpoint.condition);
  if (breakpoint.kind == debugger::Breakpoint::Kind::kLine) breakpoint.place = report::normal_path(breakpoint.place);
  breakpoint.number = ++last_number_;
  UserBreakpoint& added = breakpoints[last_number_] = {std::move(breakpoint)};
  added.bound = added.watches();
  send_breakpoints();
  return added;
}

UserBreakpoint& Session::add_watchpoint(debugger::Breakpoint breakpoint, Request at,
                                        std::vector<std::string>& remarks) {
  check_condition(breakpoint.condition);
  at.verb = Verb::kWatch;
  at.text = breakpoint.place;
  at.start = last_number_ + 1;
  remarks = ask(std::move(at)).lines;
  return add_breakpoint(std::move(breakpoint));
}

}  // namespace wg::cli
