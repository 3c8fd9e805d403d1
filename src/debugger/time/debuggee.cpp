#include "debugger/time/debuggee.h"

#include <utility>

namespace wg::debugger {

Debuggee::Debuggee(Channel channel)
    : breakpoints([this](Bound bound) { channel_.send(std::move(bound)); }), channel_(std::move(channel)) {
  if (std::optional<Message> first = channel_.receive(true)) breakpoints.replace(std::get<Request>(*first).breakpoints);
}

std::optional<Request> Debuggee::next_request(bool wait) {
  while (std::optional<Message> message = channel_.receive(wait)) {
    auto& request = std::get<Request>(*message);
    if (request.verb > Verb::kInterrupt) return std::move(request);
    if (request.verb == Verb::kBreakpoints) breakpoints.replace(std::move(request.breakpoints));
    interrupted_ = interrupted_ || request.verb == Verb::kInterrupt;
  }
  if (channel_.closed()) breakpoints.replace({});
  return std::nullopt;
}

bool Debuggee::poll() {
  next_request(false);
  return std::exchange(interrupted_, false);
}

bool Debuggee::offer(const report::Finding& finding) {
  channel_.send(Offer{finding});
  const std::optional<Request> answer = next_request(true);
  return answer && answer->verb == Verb::kAccept;
}

}  // namespace wg::debugger
