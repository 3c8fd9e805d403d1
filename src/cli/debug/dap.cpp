// The Debug Adapter Protocol's requests, over the same session as the prompt.
//
// Each CUDA thread of a running block is one of the protocol's threads. Thread 1 is the host.
#include "cli/debug/dap.h"

#include <fmt/format.h>

#include <filesystem>

#include "cli/debug/console.h"
#include "cli/debug/dap_link.h"
#include "cli/run/captures.h"
#include "cli/run/program.h"
#include "debugger/code/names.h"
#include "snapshot/file.h"
#include "support/error.h"

namespace wg::cli {
namespace {

using debugger::Item;
using debugger::Reply;
using debugger::Request;
using debugger::Verb;
using Kind = debugger::Breakpoint::Kind;

constexpr int kHostThread = 1;

Json describe(const UserBreakpoint& breakpoint) {
  Json described = {{"id", breakpoint.number}, {"verified", breakpoint.bound}};
  if (breakpoint.kind == Kind::kLine) described["line"] = breakpoint.bound ? breakpoint.bound_line : breakpoint.line;
  if (!breakpoint.bound)
    described.update({{"reason", "pending"}, {"message", "No kernel with this code has been launched yet."}});
  return described;
}

const char* name_of(debugger::Stop::Reason reason) {
  constexpr std::array kNames = {"breakpoint", "data breakpoint", "exception", "step", "pause", "entry", "step"};
  return kNames.at(static_cast<size_t>(reason));
}

class Adapter {
 public:
  explicit Adapter(Session& session) : session_(session) {
    session.settings.colour = RunSettings::Colour::kNever;
    session.on_bound = [this](const UserBreakpoint& breakpoint) {
      link_.event("breakpoint", {{"reason", "changed"}, {"breakpoint", describe(breakpoint)}});
    };
  }

  int serve() try {
    while (!finished_) {
      const Session::Event event = session_.wait(link_.descriptor(), [this] { link_.forward_output(); });
      link_.forward_output();
      if (event == Session::Event::kStopped) announce_stop();
      if (event == Session::Event::kExited) announce_exit();
      if (event == Session::Event::kTerminate || (event == Session::Event::kInput && !link_.fill())) break;
      while (const std::optional<Json> request = finished_ ? std::nullopt : link_.take()) handle(*request);
    }
    return 0;
  } catch (const InputError& error) {
    link_.event("output", {{"category", "important"}, {"output", error.what()}});
    return 2;
  }

 private:
  using Handler = Json (Adapter::*)(const Json&);

  void handle(const Json& request) {
    static const std::map<std::string, Handler> kHandlers = {
        {"initialize", &Adapter::initialize},
        {"launch", &Adapter::launch},
        {"configurationDone", &Adapter::configuration_done},
        {"restart", &Adapter::restart},
        {"terminate", &Adapter::terminate},
        {"disconnect", &Adapter::disconnect},
        {"pause", &Adapter::pause},
        {"continue", &Adapter::move<Verb::kContinue>},
        {"next", &Adapter::move<Verb::kNext>},
        {"stepIn", &Adapter::move<Verb::kStep>},
        {"stepOut", &Adapter::move<Verb::kFinish>},
        {"stepBack", &Adapter::move<Verb::kNext, true>},
        {"reverseContinue", &Adapter::move<Verb::kContinue, true>},
        {"setBreakpoints", &Adapter::set_line_breakpoints},
        {"setFunctionBreakpoints", &Adapter::set_function_breakpoints},
        {"setExceptionBreakpoints", &Adapter::set_exception_breakpoints},
        {"dataBreakpointInfo", &Adapter::data_breakpoint_info},
        {"setDataBreakpoints", &Adapter::set_data_breakpoints},
        {"threads", &Adapter::threads},
        {"stackTrace", &Adapter::stack_trace},
        {"scopes", &Adapter::scopes},
        {"variables", &Adapter::variables},
        {"setVariable", &Adapter::set_variable},
        {"evaluate", &Adapter::evaluate},
        {"exceptionInfo", &Adapter::exception_info},
    };
    try {
      const std::string command = request.at("command");
      const auto handler = kHandlers.find(command);
      if (handler == kHandlers.end()) throw InputError(fmt::format("the request `{}` is not supported", command));
      const Json arguments = request.value("arguments", Json());
      link_.respond(request, (this->*handler->second)(arguments.is_null() ? Json::object() : arguments));
    } catch (const std::exception& error) {
      link_.refuse(request, error.what());
    }
    for (const std::string& name : std::exchange(due_events_, {})) link_.event(name);
  }

  // Running.

  Json initialize(const Json& arguments) {
    if (!arguments.value("linesStartAt1", true)) throw InputError("lines must count from 1");
    due_events_.emplace_back("initialized");
    Json capabilities;
    for (const char* name : {"ConfigurationDoneRequest", "ConditionalBreakpoints", "FunctionBreakpoints",
                             "DataBreakpoints", "StepBack", "SetVariable", "EvaluateForHovers", "SteppingGranularity",
                             "ExceptionInfoRequest", "RestartRequest", "TerminateRequest", "ValueFormattingOptions"})
      capabilities[std::string("supports") + name] = true;
    for (const report::Kind kind : kCatchable) {
      capabilities["exceptionBreakpointFilters"].push_back(
          {{"filter", report::name_of(kind)},
           {"label", fmt::format("Where a {} value is made", report::name_of(kind))}});
    }
    return capabilities;
  }

  Json launch(const Json& arguments) {
    std::vector<std::string>& command = session_.settings.command;
    if (arguments.contains("program")) {
      command = arguments.value("args", std::vector<std::string>());
      command.insert(command.begin(), arguments.at("program"));
    }
    if (command.empty()) throw InputError("the launch needs a `program`");
    if (arguments.contains("cwd")) std::filesystem::current_path(arguments.at("cwd").get<std::string>());
    if (snapshot::is_snapshot_file(command[0])) {
      prepare_replay(session_.settings);
      session_.sources = report::Sources(current_folder(), session_.settings.recorded_sources);
    }
    program_for(session_.settings);
    session_.variables = arguments.value("env", Variables());
    if (arguments.value("stopOnEntry", false)) session_.add_breakpoint({.kind = Kind::kAnyKernel}).temporary = true;
    launched_ = true;
    if (configured_) session_.start();
    return {};
  }

  Json configuration_done(const Json& /*arguments*/) {
    if (!std::exchange(configured_, true) && launched_) session_.start();
    return {};
  }

  Json restart(const Json& /*arguments*/) {
    if (!launched_) throw InputError("nothing has been launched");
    session_.start();
    return {};
  }

  Json terminate(const Json& /*arguments*/) {
    session_.kill();
    due_events_.emplace_back("terminated");
    return {};
  }

  Json disconnect(const Json& /*arguments*/) {
    finished_ = true;
    return {};
  }

  Json pause(const Json& /*arguments*/) {
    session_.interrupt();
    return {};
  }

  template <Verb kVerb, bool kBackward = false>
  Json move(const Json& arguments) {
    const bool by_instruction =
        kVerb != Verb::kContinue && kVerb != Verb::kFinish && arguments.value("granularity", "") == "instruction";
    session_.resume({.verb = by_instruction ? Verb::kStepInstruction : kVerb,
                     .thread = thread_numbered(arguments.value("threadId", kHostThread)),
                     .backward = kBackward});
    return {{"allThreadsContinued", true}};
  }

  void announce_stop() {
    const debugger::Stop& stop = *session_.stop;
    handles_.clear();
    std::string text = session_.finding_text;
    for (const std::string& line : stop.lines) text += line + '\n';
    if (!text.empty()) link_.event("output", {{"category", "console"}, {"output", text}});
    Json body = {{"reason", name_of(stop.reason)}, {"threadId", number_of(stop.thread)}, {"allThreadsStopped", true}};
    if (session_.hit) body["hitBreakpointIds"] = {session_.hit->number};
    if (stop.finding)
      body.update({{"description", report::name_of(stop.finding->kind)}, {"text", stop.finding->message}});
    link_.event("stopped", std::move(body));
  }

  void announce_exit() {
    link_.event("exited", {{"exitCode", session_.exit_status}});
    link_.event("terminated");
  }

  Json exception_info(const Json& /*arguments*/) {
    if (!session_.stop || !session_.stop->finding) throw InputError("the program is not stopped at a finding");
    return {{"exceptionId", report::name_of(session_.stop->finding->kind)},
            {"description", session_.stop->finding->message},
            {"breakMode", "always"},
            {"details", {{"message", session_.finding_text}}}};
  }

  // Breakpoints. Each request replaces a whole group.

  template <class Belongs, class Add>
  Json replace_breakpoints(const Json& arguments, Belongs belongs, Add add) {
    std::erase_if(session_.breakpoints, [&](const auto& entry) { return belongs(entry.second); });
    Json results = Json::array();
    for (const Json& wanted : arguments.value("breakpoints", Json::array())) {
      try {
        const Json condition = wanted.value("condition", Json());
        results.push_back(describe(add(wanted, condition.is_string() ? condition.get<std::string>() : "")));
      } catch (const InputError& error) {
        results.push_back({{"verified", false}, {"reason", "failed"}, {"message", error.what()}});
      }
    }
    session_.send_breakpoints();
    return {{"breakpoints", results}};
  }

  Json set_line_breakpoints(const Json& arguments) {
    const std::string file = report::normal_path(arguments.at("source").at("path"));
    return replace_breakpoints(
        arguments, [&](const UserBreakpoint& old) { return old.kind == Kind::kLine && old.place == file; },
        [&](const Json& wanted, const std::string& condition) {
          return session_.add_breakpoint({0, Kind::kLine, file, wanted.at("line"), condition});
        });
  }

  Json set_function_breakpoints(const Json& arguments) {
    return replace_breakpoints(
        arguments, [](const UserBreakpoint& old) { return old.kind == Kind::kFunction; },
        [&](const Json& wanted, const std::string& condition) {
          return session_.add_breakpoint({0, Kind::kFunction, wanted.at("name"), 0, condition});
        });
  }

  /// Whatever the filters say, the debugger stops at every finding that is not suppressed.
  Json set_exception_breakpoints(const Json& arguments) {
    const std::vector<std::string> filters = arguments.value("filters", std::vector<std::string>());
    session_.caught.clear();
    for (const report::Kind kind : kCatchable) {
      if (std::ranges::count(filters, report::name_of(kind)) != 0) session_.caught.insert(kind);
    }
    return {{"breakpoints", Json::array()}};
  }

  Json data_breakpoint_info(const Json& arguments) {
    Request at =
        arguments.contains("variablesReference") ? child_named(arguments) : frame_of(arguments, arguments.at("name"));
    std::vector<std::string> remarks;
    try {
      UserBreakpoint& added = session_.add_watchpoint({.kind = Kind::kWrite, .place = at.text}, at, remarks);
      // The program now knows the bytes by this number, whichever frame is selected when it is switched on.
      offered_watches_[added.number] = added;
      session_.breakpoints.erase(offered_watches_.rbegin()->first);
      session_.send_breakpoints();
    } catch (const InputError& error) {
      return {{"dataId", nullptr}, {"description", error.what()}};
    }
    return {{"dataId", std::to_string(offered_watches_.rbegin()->first)},
            {"description", at.text},
            {"accessTypes", {"read", "write", "readWrite"}}};
  }

  Json set_data_breakpoints(const Json& arguments) {
    return replace_breakpoints(
        arguments, std::mem_fn(&UserBreakpoint::watches), [&](const Json& wanted, const std::string& condition) {
          const auto found = offered_watches_.find(parse_count(wanted.at("dataId").get<std::string>(), 0));
          if (found == offered_watches_.end()) throw InputError("there is no such dataId");
          check_condition(condition);
          UserBreakpoint& watch = session_.breakpoints[found->first] = found->second;
          const std::string access = wanted.value("accessType", "write");
          watch.kind = access == "read" ? Kind::kRead : access == "readWrite" ? Kind::kAccess : Kind::kWrite;
          watch.condition = condition;
          return watch;
        });
  }

  // Looking.

  int number_of(const std::optional<report::Thread>& thread) {
    if (!thread) return kHostThread;
    const auto [entry, added] =
        thread_numbers_.try_emplace(thread_text(*thread), kHostThread + 1 + static_cast<int>(threads_.size()));
    if (added) threads_.push_back(*thread);
    return entry->second;
  }

  std::optional<report::Thread> thread_numbered(int64_t number) const {
    if (number == kHostThread) return std::nullopt;
    if (number <= kHostThread || number - kHostThread > std::ssize(threads_))
      throw InputError("there is no such thread");
    return threads_[number - kHostThread - 1];
  }

  /// A frame, a scope or a variable is the request that looks into it. Handles last until the program runs.
  size_t handle_for(Request request) {
    handles_.push_back(std::move(request));
    return handles_.size();
  }

  const Request& request_for(uint64_t handle) const {
    if (handle == 0 || handle > handles_.size()) throw InputError("that reference is from before the program last ran");
    return handles_[handle - 1];
  }

  Request frame_of(const Json& arguments, const std::string& expression) const {
    Request at = arguments.contains("frameId")
                     ? request_for(arguments.at("frameId"))
                     : Request{.thread = session_.stop ? session_.stop->thread : std::nullopt};
    at.verb = Verb::kEvaluate;
    at.text = expression;
    return at;
  }

  Request child_named(const Json& arguments) {
    Request at = request_for(arguments.at("variablesReference"));
    const std::string name = arguments.at("name");
    if (name.starts_with('['))
      std::tie(at.start, at.count) = std::pair(parse_count(name.substr(1, name.size() - 2), 0), 1);
    for (const Item& item : session_.ask(at).items) {
      if (item.name == name)
        return {.verb = Verb::kEvaluate, .text = item.expression, .thread = at.thread, .frame = at.frame};
    }
    throw InputError(fmt::format("there is no `{}` there", name));
  }

  Json threads(const Json& /*arguments*/) {
    Json all = Json::array({{{"id", kHostThread}, {"name", "host"}}});
    if (!session_.stop || !session_.stop->thread) return {{"threads", all}};
    std::vector<report::Thread> live = session_.ask({Verb::kThreads}).threads;
    const auto is_stopped = [&](const report::Thread& thread) {
      return number_of(thread) == number_of(session_.stop->thread);
    };
    if (std::ranges::none_of(live, is_stopped)) live.push_back(*session_.stop->thread);
    for (const report::Thread& thread : live) all.push_back({{"id", number_of(thread)}, {"name", thread_text(thread)}});
    return {{"threads", all}};
  }

  Json stack_trace(const Json& arguments) {
    const std::optional<report::Thread> thread = thread_numbered(arguments.at("threadId"));
    const Reply reply = session_.ask_for_stack({.verb = Verb::kBacktrace, .thread = thread});
    const uint32_t start = arguments.value("startFrame", 0U), levels = arguments.value("levels", 0U);
    Json frames = Json::array();
    for (uint32_t number = start; number < reply.stack.size() && (levels == 0 || number - start < levels); ++number) {
      const report::Frame& frame = reply.stack[number];
      const bool on_device = number < reply.device_frames;
      Json described = {{"id", handle_for({.thread = on_device ? thread : std::nullopt, .frame = number})},
                        {"name", (on_device ? "" : "[host] ") + debugger::short_function_name(frame.function)},
                        {"line", frame.line},
                        {"column", std::max(frame.column, 1)}};
      if (frame.line != 0)
        described["source"] = {{"name", std::filesystem::path(frame.file).filename()}, {"path", frame.file}};
      if (session_.sources.is_library(frame)) described["presentationHint"] = "subtle";
      frames.push_back(std::move(described));
    }
    return {{"stackFrames", frames}, {"totalFrames", reply.stack.size()}};
  }

  Json scopes(const Json& arguments) {
    Request at = request_for(arguments.at("frameId"));
    Json all = Json::array();
    for (const auto& [verb, name, hint] : {std::tuple(Verb::kLocals, "Locals", "locals"),
                                           {Verb::kArguments, "Arguments", "arguments"},
                                           {Verb::kRegisters, "Registers", "registers"}}) {
      at.verb = verb;
      if (!at.thread) break;
      all.push_back({{"name", name},
                     {"presentationHint", hint},
                     {"variablesReference", handle_for(at)},
                     {"expensive", verb == Verb::kRegisters}});
    }
    return {{"scopes", all}};
  }

  Json describe_value(const Item& item, const Request& at, const char* value_key) {
    const Request inside{.verb = Verb::kChildren, .text = item.expression, .thread = at.thread, .frame = at.frame};
    Json described = {{value_key, item.value},
                      {"type", item.type},
                      {"variablesReference", item.children != 0 ? handle_for(inside) : 0}};
    if (item.indexed) described["indexedVariables"] = item.children;
    return described;
  }

  static char format_in(const Json& arguments) {
    return arguments.value("format", Json::object()).value("hex", false) ? 'x' : 0;
  }

  Json variables(const Json& arguments) {
    Request at = request_for(arguments.at("variablesReference"));
    at.start = arguments.value("start", 0U);
    at.count = arguments.value("count", 0U);
    at.format = format_in(arguments);
    Json all = Json::array();
    for (const Item& item : session_.ask(at).items) {
      if (arguments.value("filter", "") == (item.name.starts_with('[') ? "named" : "indexed")) continue;
      all.push_back(describe_value(item, at, "value"));
      all.back().update({{"name", item.name}, {"evaluateName", item.expression}});
    }
    return {{"variables", all}};
  }

  Json set_variable(const Json& arguments) {
    Request at = child_named(arguments);
    const std::string place = at.text;
    at.text = fmt::format("{} = ({})", place, arguments.at("value").get<std::string>());
    Item item = session_.ask(at).items.at(0);
    item.expression = place;
    return describe_value(item, at, "value");
  }

  /// The debug console also takes the commands that the protocol has no request for.
  Json evaluate(const Json& arguments) {
    Request at = frame_of(arguments, arguments.at("expression"));
    at.format = format_in(arguments);
    const bool typed = arguments.value("context", "repl") == "repl";
    std::string_view rest = at.text;
    const std::string word(take_word(rest));
    if (typed && word == "other" && rest.empty()) {
      session_.resume({Verb::kOtherSide});
      return {{"result", ""}, {"variablesReference", 0}};
    }
    if (typed && (word == "who-wrote" || (word == "lanes" && !rest.empty()))) {
      at = {.verb = word == "lanes" ? Verb::kLanes : Verb::kWhoWrote,
            .text = std::string(rest),
            .thread = at.thread,
            .frame = at.frame};
      Reply reply = session_.ask(at);
      for (const Item& item : reply.items) reply.lines.push_back(item.name + " = " + item.value);
      return {{"result", fmt::format("{}", fmt::join(reply.lines, "\n"))}, {"variablesReference", 0}};
    }
    if (!typed) check_condition(at.text);  // hovering over an assignment must not make it
    return describe_value(session_.ask(at).items.at(0), at, "result");
  }

  Session& session_;
  DapLink link_;
  bool launched_ = false, configured_ = false, finished_ = false;
  std::vector<std::string> due_events_;  // after the response
  std::vector<report::Thread> threads_;
  std::map<std::string, int> thread_numbers_;
  std::vector<Request> handles_;
  std::map<uint32_t, UserBreakpoint> offered_watches_;
};

}  // namespace

int serve_dap(Session& session) { return Adapter(session).serve(); }

}  // namespace wg::cli
