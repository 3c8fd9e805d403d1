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
  engine::Provenance::wanted = true;
  auto* agent = new Agent(std::move(*channel));
  device::DebuggerHooks::installed = agent;
  device::subscribe(*agent);
}

Agent::Agent(Channel channel)
    : breakpoints([this](Bound bound) { channel_.send(std::move(bound)); }), channel_(std::move(channel)) {
  if (std::optional<Message> first = channel_.receive(true)) breakpoints.replace(std::get<Request>(*first).breakpoints);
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

std::optional<Request> Agent::next_request(bool wait) {
  while (std::optional<Message> message = channel_.receive(wait)) {
    auto& request = std::get<Request>(*message);
    if (request.verb > Verb::kInterrupt) return std::move(request);
    if (request.verb == Verb::kBreakpoints) breakpoints.replace(std::move(request.breakpoints));
    interrupted_ = interrupted_ || request.verb == Verb::kInterrupt;
  }
  if (channel_.closed()) breakpoints.replace({});
  return std::nullopt;
}

bool Agent::poll() {
  next_request(false);
  return std::exchange(interrupted_, false);
}

bool Agent::offer(const report::Finding& finding) {
  channel_.send(Offer{finding});
  const std::optional<Request> answer = next_request(true);
  return answer && answer->verb == Verb::kAccept;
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
