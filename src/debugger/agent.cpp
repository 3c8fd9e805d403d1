#include "debugger/agent.h"

#include <cstdlib>

#include "debugger/inspector.h"
#include "debugger/time/recording.h"
#include "device/model/devices.h"
#include "support/error.h"

namespace wg::debugger {

void attach() {
  const char* name = std::getenv(kSocketVariable);
  std::optional<Channel> channel = name != nullptr ? Channel::connect(name) : std::nullopt;
  if (!channel) return;
  engine::DebugMap::wanted = true;
  auto* agent = new Agent(std::move(*channel));
  device::DebuggerHooks::installed = agent;
  device::subscribe(*agent);
}

std::unique_ptr<device::DebuggedLaunch> Agent::launch(engine::Engine& engine, engine::LaunchSpec spec,
                                                      Observe observe) {
  const std::scoped_lock lock(mutex);
  return std::make_unique<Recording>(*this, engine, std::move(spec), std::move(observe));
}

void Agent::touched(const check::CommandPtr& command, const device::Touched& what) {
  const std::scoped_lock lock(mutex);
  ++turns;
  memory::AddressSpace& space = device::address_space();
  const memory::AddressSpace::Hold hold(space);
  const auto author =
      std::make_shared<Author>(Author{command->call, command->node_stack ? command->node_stack : command->stack});
  for (const check::MemorySpan& span : what.spans) {
    const memory::Allocation* allocation = span.use != check::Use::kRead ? space.find(span.first) : nullptr;
    if (allocation == nullptr) continue;
    global_writes.add(
        {author, Write::Rows{allocation->id, span.first - allocation->base, span.width, span.rows, span.pitch}});
  }
}

void Agent::found(const report::Finding& finding) {
  if (finding.kind == report::Kind::kLeak) return;  // the program is over, or its memory gone
  const std::scoped_lock lock(mutex);
  if (offer(finding)) hold({{.reason = Stop::Reason::kFinding, .finding = finding}}, nullptr);
}

void Agent::hold(Halt halt, Recording* recording) {
  ++stops;
  if (recording != nullptr) {
    halt.stop.kernel = recording->author().name;
    halt.stop.launch = recording->author().launch.number;
  }
  channel_.send(halt.stop);
  Inspector inspector(*this, recording, halt);
  while (const std::optional<Request> request = next_request(true)) {
    const bool resumes = request->verb <= Verb::kOtherSide;
    Reply reply;
    try {
      if (!resumes) {
        reply = inspector.answer(*request);
      } else if (recording != nullptr) {
        recording->plan(*request, halt);
      } else if (request->verb != Verb::kContinue || request->backward) {
        throw InputError("no kernel is stopped, so the program can only continue");
      }
    } catch (const std::exception& error) {
      reply.error = error.what();
    }
    channel_.send(reply);
    if (resumes && reply.error.empty()) break;
  }
  interrupted_ = false;
}

}  // namespace wg::debugger
