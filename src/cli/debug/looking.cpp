// The commands that look at a stopped program.
#include <fmt/format.h>

#include <algorithm>

#include "cli/debug/console.h"
#include "debugger/code/names.h"
#include "support/error.h"

namespace wg::cli {
namespace {

using debugger::Item;
using debugger::Reply;
using debugger::Verb;

constexpr int kListedLines = 10;
constexpr size_t kLongestArgument = 40;

/// gdb's /NFU.
void take_letters(std::string_view letters, debugger::Request& request) {
  const std::string_view digits = letters.substr(0, letters.find_first_not_of("0123456789"));
  const bool examines = request.verb == Verb::kExamine;
  const bool counts = examines || request.verb == Verb::kTensorCells;
  if (counts) request.count = parse_count(digits, 1);
  for (const char letter : letters.substr(counts ? digits.size() : 0)) {
    const auto is_among = [&](std::string_view set) { return set.find(letter) != std::string_view::npos; };
    if (!is_among(examines ? "xduotcfsbhwg" : "xduotcf"))
      throw InputError(fmt::format("`{}` is no format here", letter));
    (is_among("bhwg") ? request.unit : request.format) = letter;
  }
}

/// "3", "3,1" or "(3,1,0)".
Dim3 parse_position(std::string_view text) {
  std::array<uint32_t, 3> parts{};
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  for (size_t index = 0; !text.empty(); ++index) {
    if (index == parts.size()) throw InputError("a position has at most three numbers");
    const std::string_view part = text.substr(0, text.find(','));
    parts[index] = parse_count(part, 0);
    text.remove_prefix(std::min(part.size() + 1, text.size()));
  }
  return {parts[0], parts[1], parts[2]};
}

}  // namespace

void Console::load_stack() {
  frame_ = 0;
  Reply reply = session_.ask_for_stack(request(Verb::kBacktrace));
  stack_ = std::move(reply.stack);
  device_frames_ = reply.device_frames;
  if (const report::Frame* own = session_.sources.lead(stack_); own != nullptr && device_frames_ == 0)
    frame_ = static_cast<uint32_t>(own - stack_.data());
}

std::string Console::describe(const report::Frame& frame, std::string_view arguments) const {
  const std::string name = frame.function.empty() ? "??" : debugger::short_function_name(frame.function);
  const std::string place = frame.line != 0
                                ? fmt::format(" at {}:{}", session_.sources.shown_path(frame.file), frame.line)
                            : frame.object.empty() ? ""
                                                   : " from " + session_.sources.shown_path(frame.object);
  return fmt::format("{} ({}){}", name, arguments, place);
}

std::string Console::describe_frame(uint32_t number) {
  std::vector<std::string> arguments;
  debugger::Request question = request(Verb::kArguments);
  question.frame = number;
  for (const Item& item : number < device_frames_ ? session_.ask(question).items : std::vector<Item>())
    arguments.push_back(item.name + '=' + (item.value.size() <= kLongestArgument ? item.value : "..."));
  return describe(stack_[number], fmt::format("{}", fmt::join(arguments, ", ")));
}

void Console::show_frame(bool with_heading) {
  const report::Frame& frame = stack_[frame_];
  const std::string* line = session_.sources.line(frame.file, frame.line);
  if (with_heading || line == nullptr) say(fmt::format("#{:<2} {}", frame_, describe_frame(frame_)));
  if (shows_instructions_ && frame_ < device_frames_)
    inquire({.text = "0", .variant = static_cast<int>(Verb::kInstructions)});
  if (line != nullptr) say_line(frame.line, *line);
  listed_file_ = frame.file;
  listed_until_ = 0;
}

void Console::say_line(int number, std::string_view text) {
  std::string spaced;
  for (const char letter : text) spaced += letter == '\t' ? "    " : std::string(1, letter);
  say(fmt::format("{:<7} {}", number, spaced));
}

void Console::backtrace(const Arguments& arguments) {
  session_.ask(request(Verb::kBacktrace));  // for its refusal
  const bool full = arguments.text == "full";
  const uint64_t most = parse_count(full ? "" : arguments.text, UINT32_MAX);
  for (uint32_t number = 0; number < stack_.size() && number < most; ++number) {
    if (number == device_frames_ && launch_ != 0) say("    launched from the host:");
    say(fmt::format("#{:<2} {}", number, describe_frame(number)));
    debugger::Request question = request(Verb::kLocals);
    question.frame = number;
    for (const Item& item : full&& number < device_frames_ ? session_.ask(question).items : std::vector<Item>())
      say(fmt::format("        {} = {}", item.name, item.value));
  }
}

void Console::select_frame(const Arguments& arguments) {
  session_.ask(request(Verb::kBacktrace));
  const int64_t wanted = arguments.variant == 0
                             ? parse_count(arguments.text, frame_)
                             : frame_ + arguments.variant * static_cast<int64_t>(parse_count(arguments.text, 1));
  if (wanted < 0 || wanted >= std::ssize(stack_)) throw InputError(fmt::format("there is no frame {}", wanted));
  frame_ = static_cast<uint32_t>(wanted);
  show_frame(true);
}

void Console::list(const Arguments& arguments) {
  const size_t comma = arguments.text.rfind(',');
  const std::string place = arguments.text.substr(0, comma);
  int first = listed_until_ + 1;
  std::string file = listed_file_;
  if (!place.empty() || listed_until_ == 0) {
    const debugger::Breakpoint location = parse_location(place);
    const auto frame = std::ranges::find_if(stack_, [&](const report::Frame& each) {
      return location.line != 0 ? ('/' + each.file).ends_with('/' + location.place)
                                : debugger::short_function_name(each.function) == location.place;
    });
    if (location.line == 0 && frame == stack_.end())
      throw InputError("`list` knows only the functions on the stack; give FILE:LINE");
    file = frame != stack_.end() ? frame->file : location.place;
    const int line = location.line != 0 ? location.line : frame->line;
    first = comma != std::string::npos ? line : std::max(line - kListedLines / 2, 1);
  }
  std::string_view rest = comma != std::string::npos ? std::string_view(arguments.text).substr(comma + 1) : "";
  const uint64_t last = parse_count(take_word(rest), uint64_t{kListedLines} + first - 1);
  if (!session_.sources.readable(file)) throw InputError(fmt::format("{} cannot be read", file));
  if (session_.sources.line(file, first) == nullptr) throw InputError(fmt::format("{} has no line {}", file, first));
  listed_file_ = file;
  for (int number = first; std::cmp_less_equal(number, last) && session_.sources.line(file, number) != nullptr;
       ++number)
    say_line(listed_until_ = number, *session_.sources.line(file, number));
}

void Console::print(const Arguments& arguments) {
  debugger::Request question = request(Verb::kEvaluate, arguments.text.empty() ? "$" : arguments.text);
  take_letters(arguments.letters, question);
  question.text = session_.assign_own(question).value_or(question.text);
  question.count = 1;
  const Item item = session_.ask(question).items.at(0);
  const bool is_pointer = item.type.ends_with('*') && item.value.starts_with("0x") && question.format == 0;
  say(fmt::format("{} = {}{}", item.name.empty() ? question.text : item.name, is_pointer ? '(' + item.type + ") " : "",
                  item.value));
}

void Console::display(const Arguments& arguments) {
  debugger::Request question;
  take_letters(arguments.letters, question);
  check_condition(arguments.text);
  if (!arguments.text.empty()) displays_.emplace_back(arguments.text, question.format);
  if (session_.stop) show_displays();
}

void Console::undisplay(const Arguments& /*arguments*/) { displays_.clear(); }

void Console::show_displays() {
  for (const auto& [expression, format] : displays_) {
    debugger::Request question = request(Verb::kEvaluate, expression);
    question.format = format;
    try {
      say(fmt::format("{} = {}", expression, session_.ask(question).items.at(0).value));
    } catch (const InputError& error) {
      say(fmt::format("{} = <{}>", expression, error.what()));
    }
  }
}

void Console::inquire(const Arguments& arguments) {
  debugger::Request question = request(static_cast<Verb>(arguments.variant), arguments.text);
  take_letters(arguments.letters, question);
  if (question.verb == Verb::kInstructions) question.count = parse_count(arguments.text, kListedLines / 2);
  const Reply reply = session_.ask_for_stack(question);
  for (const Item& item : reply.items) say(fmt::format("{} = {}", item.name, item.value));
  for (const std::string& line : reply.lines) say(line);
  if (reply.items.empty() && reply.lines.empty()) say("None.");
  for (const report::Frame& frame : reply.stack) {
    if (session_.sources.is_library(frame)) continue;
    say("  in " + describe(frame));
    const std::string* line = session_.sources.line(frame.file, frame.line);
    if (line != nullptr && &frame == session_.sources.lead(reply.stack)) say_line(frame.line, *line);
  }
}

void Console::info_cuda(const Arguments& arguments) {
  static constexpr auto kTables = std::to_array<Command>({
      {"devices", "", nullptr, static_cast<int>(Verb::kDevices)},
      {"kernels", "", nullptr, static_cast<int>(Verb::kKernels)},
      {"blocks", "", nullptr, static_cast<int>(Verb::kBlocks)},
      {"warps", "lanes", nullptr, static_cast<int>(Verb::kWarps)},
      {"threads", "", nullptr, static_cast<int>(Verb::kThreads)},
      {"barriers", "", nullptr, static_cast<int>(Verb::kBarriers)},
      {"tensor-columns", "tmem", nullptr, static_cast<int>(Verb::kTensorAllocations)},
  });
  const Command& table = find(kTables, arguments.text, "table");
  const Reply reply = session_.ask(request(static_cast<Verb>(table.variant)));
  reply.table.size() > 1 ? say_table(reply.table) : say(fmt::format("No {} are in use.", table.name));
  for (const std::string& line : reply.lines) say(line);
}

void Console::info_threads(const Arguments& /*arguments*/) { info_cuda({.text = "threads"}); }

void Console::info_frame(const Arguments& /*arguments*/) {
  session_.ask(request(Verb::kBacktrace));  // for its refusal
  if (frame_ >= stack_.size()) throw InputError("no frame is selected");
  const bool on_device = thread_ && frame_ < device_frames_;
  say(fmt::format("Frame {}, {}:", frame_, on_device ? "of " + thread_text(*thread_) : "on the host"));
  say("  " + describe_frame(frame_));
  if (frame_ + 1 < stack_.size())
    say(fmt::format("  {} by {}", frame_ + 1 == device_frames_ ? "launched" : "called", describe(stack_[frame_ + 1])));
  if (frame_ > 0) say("  caller of " + describe(stack_[frame_ - 1]));
}

void Console::focus(const Arguments& arguments) {
  debugger::Request question = request(Verb::kFocus);
  report::Thread wanted = thread_.value_or(report::Thread{{0, 0, 0}, {0, 0, 0}});
  std::string text = arguments.text;
  for (size_t at = text.find(", "); at != std::string::npos; at = text.find(", ")) text.erase(at + 1, 1);
  bool by_warp = false;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view noun = take_word(rest);
    const std::string_view value =
        rest.empty() || std::isalpha(static_cast<unsigned char>(rest[0])) != 0 ? "" : take_word(rest);
    if (noun != "block" && noun != "thread" && noun != "warp" && noun != "lane")
      throw InputError(fmt::format("`cuda` takes block, thread, warp and lane, not `{}`", noun));
    if (value.empty()) continue;
    by_warp = by_warp || noun == "warp" || noun == "lane";
    if (noun == "block" || noun == "thread") (noun == "block" ? wanted.block : wanted.thread) = parse_position(value);
    if (noun == "warp" || noun == "lane")
      (noun == "warp" ? wanted.warp : wanted.lane) = static_cast<int>(parse_count(value, 0));
  }
  if (!by_warp) wanted.warp = -1;
  question.thread = wanted;
  thread_ = session_.ask(question).threads.at(0);
  load_stack();
  say(fmt::format("[{}, warp {} lane {}]", thread_text(*thread_), thread_->warp, thread_->lane));
  show_frame(true);
}

}  // namespace wg::cli
