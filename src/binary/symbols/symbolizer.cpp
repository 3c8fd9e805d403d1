#include "binary/symbols/symbolizer.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "binary/symbols/debug_object.h"
#include "support/demangle.h"
#include "support/function_name.h"
#include "support/soname.h"

namespace wg::binary {
namespace {

using report::Frame;
using report::Stack;

constexpr std::string_view kStub = "__device_stub_";

bool is_start_up(const Frame& frame) {
  constexpr std::array<std::string_view, 6> kNames{"_start", "start_thread",      "clone",
                                                   "clone3", "__libc_start_main", "__libc_start_call_main"};
  return std::ranges::count(kNames, frame.function) != 0 || (frame.function.empty() && is_c_library(frame.object));
}

/// nvcc's stubs, and the C++ overloads of the runtime API, which bear the names of the calls that they wrap.
bool is_wrapper(const Frame& frame) {
  if (frame.function.find(kStub) != std::string::npos || frame.file.ends_with(".stub.c")) return true;
  const std::string name = bare_function_name(frame.function);
  if (name.starts_with("__cuda")) return true;
  if (!frame.file.empty()) return frame.file.ends_with("/cuda_runtime.h");
  // With no line to go by, only the overloads' return type tells them from a user's own cudaSomething.
  return frame.function.starts_with("cudaError cuda") || name == "cudaMallocHost" || name == "cudaEventCreate";
}

/// Whether `frame` is the host function that stands for the kernel of `stub`, whose name holds the kernel's own.
bool is_kernel_twin(const Frame& frame, const Frame& stub) {
  const std::string stub_name = bare_function_name(stub.function);
  const size_t at = stub_name.find(kStub);
  if (at == std::string::npos) return false;
  const std::string kernel = demangle(stub_name.substr(at + kStub.size()));
  if (frame.function.ends_with(')')) return frame.function == kernel;
  // extern "C" and static functions come without scope or parameters.
  return ("::" + bare_function_name(kernel)).ends_with("::" + bare_function_name(frame.function));
}

}  // namespace

Stack without_plumbing(Stack stack) {
  auto first = std::ranges::find_if_not(stack, is_wrapper);
  if (first != stack.end() &&
      std::any_of(stack.begin(), first, [&](auto& stub) { return is_kernel_twin(*first, stub); })) {
    ++first;
  }
  auto last = stack.end();
  while (last != first && is_start_up(last[-1])) --last;
  return first == last ? stack : Stack(first, last);
}

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

DebugObject& Symbolizer::object(const std::string& path) {
  // A test script may build another program at the same path.
  struct stat status{};
  stat(path.c_str(), &status);
  auto& known =
      objects_[fmt::format("{} {} {} {}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec, path)];
  if (!known) known = std::make_unique<DebugObject>(path);
  return *known;
}

std::string Symbolizer::function_at(const std::string& path, const std::string& file, int line) {
  return object(path).function_at(file, line);
}

bool Symbolizer::has_device_code(const std::string& path) { return object(path).has_device_code(); }

Stack Symbolizer::resolve(const Stack& stack) {
  const auto host = std::ranges::find_if(stack, [](const Frame& frame) { return !frame.object.empty(); });
  Stack whole(stack.begin(), host), frames;
  for (const Frame& frame : std::ranges::subrange(host, stack.end())) {
    if (!frame.file.empty()) {  // Python's
      frames.push_back(frame);
      continue;
    }
    std::ranges::copy(object(frame.object).frames_at(frame.offset), std::back_inserter(frames));
    if (frames.back().function == "main") break;
  }
  std::ranges::move(without_plumbing(std::move(frames)), std::back_inserter(whole));
  return whole;
}

}  // namespace wg::binary
