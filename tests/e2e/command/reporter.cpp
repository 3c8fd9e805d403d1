// Stands in for a CUDA program in tests of the command: it sends what its arguments say, one step after another.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "binary/host_stack.h"
#include "report/channel.h"
#include "report/process.h"

namespace {

using namespace wg::report;

Sink& sink() {
  [[maybe_unused]] static const int registered = std::atexit(close_process_sink);
  return process_sink();
}

/// A finding at a line of kernel.cu in the current folder.
Finding at_line(const std::string& line, Severity severity) {
  const Frame frame{.file = "kernel.cu", .line = std::stoi(line), .column = 3, .function = "scale(float*, int)"};
  return {.kind = Kind::kOutOfBounds,
          .severity = severity,
          .message = "a write lands outside `data[4]`",
          .kernel = frame.function,
          .sites = {{.role = "write", .label = "4-byte write", .stack = {frame}}}};
}

__attribute__((always_inline)) inline wg::binary::HostStack inlined_allocator() {
  return wg::binary::HostStack::capture();  // the allocation
}

void leak(const std::string& message) {
  const Stack stack = inlined_allocator().frames();  // its caller
  sink().finding({.kind = Kind::kLeak, .message = message, .sites = {{.role = "allocation", .stack = stack}}});
}

/// Between the lines that two digits give.
void race(const std::string& lines) {
  Finding finding = at_line(lines.substr(0, 1), Severity::kError);
  finding.kind = Kind::kDataRace;
  finding.sites.push_back(at_line(lines.substr(1), Severity::kError).sites[0]);
  sink().finding(finding);
}

/// With the file's whole path, as a compiler records it.
void error_here(const std::string& line) {
  Finding finding = at_line(line, Severity::kError);
  finding.sites[0].stack[0].file = std::filesystem::absolute("kernel.cu");
  sink().finding(finding);
}

void fork_and_wait(const std::string& line) {
  const pid_t child = fork();
  if (child == 0) {
    sink().finding(at_line(line, Severity::kError));
    std::exit(0);
  }
  waitpid(child, nullptr, 0);
}

void print_options() {
  const wg::RunOptions& o = process_options();
  std::printf("arch=%s devices=%d strict=%d kernel=%s exclude=%s skip=%lu count=%lu sample=%lu seed=%lu jobs=%d\n",
              o.arch.c_str(), o.devices, static_cast<int>(o.strict), o.kernel.c_str(), o.kernel_exclude.c_str(),
              o.launch_skip, o.launch_count, o.sample_blocks, o.seed, o.jobs);
}

void repeat(const std::string& count, const std::function<void(const std::string&)>& step) {
  for (int index = 1, last = std::stoi(count); index <= last; ++index) step(std::to_string(index));
}

void error(const std::string& line) { sink().finding(at_line(line, Severity::kError)); }

using Value = const std::string&;

const std::map<std::string, void (*)(Value)> kSteps{
    {"launch", [](Value) { sink().add_stats({.launches = 1, .thread_instructions = 4096}); }},
    {"unchecked", [](Value) { sink().add_stats({.launches = 1, .unchecked_launches = 1}); }},
    {"sampled", [](Value) { sink().add_stats({.launches = 1, .unchecked_blocks = 7}); }},
    {"pending",
     [](Value) {
       sink();
       add_pending_work(1);
     }},
    {"allowance", [](Value rule) { sink().allowance(rule, 2); }},
    {"error", error},
    {"here", error_here},
    {"race", race},
    {"warning", [](Value line) { sink().finding(at_line(line, Severity::kWarning)); }},
    {"same", [](Value count) { repeat(count, [](Value) { error("1"); }); }},
    {"distinct", [](Value count) { repeat(count, error); }},
    {"leak", leak},
    {"gap", [](Value text) { sink().gap({.message = text}); }},
    {"note", [](Value text) { sink().note(text); }},
    {"progress", [](Value kernel) { sink().progress(kernel, 3, 8); }},
    {"fork", fork_and_wait},
    {"options", [](Value) { print_options(); }},
    {"print", [](Value text) { std::puts(text.c_str()); }},
    {"flush", [](Value) { std::fflush(stdout); }},
    {"close-files", [](Value) { closefrom(3); }},
    {"sleep", [](Value milliseconds) { usleep(std::stoi(milliseconds) * 1000); }},
    {"signal", [](Value number) { std::raise(std::stoi(number)); }},
    {"exit", [](Value status) { std::exit(std::stoi(status)); }},
    {"_exit", [](Value status) { _exit(status_at_abrupt_exit(std::stoi(status))); }},
    {"end-unless-seed", [](Value seed) { process_options().seed == std::stoull(seed) ? void() : std::exit(0); }},
};

}  // namespace

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    const std::string step = argv[index];
    const size_t equals = step.find('=');
    kSteps.at(step.substr(0, equals))(equals == std::string::npos ? "" : step.substr(equals + 1));
  }
}
