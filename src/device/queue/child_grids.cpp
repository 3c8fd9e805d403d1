#include "device/queue/child_grids.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace wg::device {
namespace {

bool is_tail(const GridRequest& request) { return request.stream.kind == GridStream::Kind::kTail; }

}  // namespace

ChildGrids::ChildGrids(Submission& submission, const KernelWork& root)
    : kernels(submission.call, root),
      node_stack(submission.node_stack),
      reservation(submission, 1),
      clock(reservation.start),
      stack_{{.is_last = true, .holds_slot = false}},
      kin_(std::make_shared<check::Kin>(check::Kin{std::make_shared<check::Family>()})) {}

std::optional<KernelWork> ChildGrids::advance(std::vector<GridRequest> requests) {
  pending_.all += std::ranges::count(requests, GridRequest::Kind::kLaunch, &GridRequest::kind);
  pending_.certain += std::ranges::stable_partition(requests, std::not_fn(is_tail)).size();
  std::ranges::reverse(requests);
  stack_.back().requests = std::move(requests);
  stack_.back().all = kin_->known;
  while (!stack_.empty()) {
    Parent& parent = stack_.back();
    if (parent.requests.empty()) {
      complete();
      continue;
    }
    GridRequest request = std::move(parent.requests.back());
    parent.requests.pop_back();
    if (request.kind == GridRequest::Kind::kLaunch) return start(std::move(request));
    check::Clock &stream = parent.streams[request.stream], &event = parent.events[request.event];
    if (request.kind == GridRequest::Kind::kRecord) {
      (event = stream).join(request.known);
    } else {
      stream.join(event);
    }
  }
  return std::nullopt;
}

KernelWork ChildGrids::start(GridRequest request) {
  Parent& parent = stack_.back();
  Parent child{.stream = request.stream, .is_last = parent.is_last && is_tail(request), .start = parent.start};
  child.start.join(request.known);
  child.start.join(is_tail(request) ? parent.all : parent.streams[request.stream]);
  if (child.is_last) child.start = {};
  kin_ = std::make_shared<check::Kin>(
      check::Kin{child.is_last ? std::make_shared<check::Family>() : kin_->family, child.start});
  if (!is_tail(request)) {
    ++pending_.certain;
  } else {
    // The parent has completed, as far as its slot goes.
    const uint64_t freed = std::exchange(parent.holds_slot, false) ? 1 : 0;
    pending_ = {pending_.all - freed, pending_.certain - freed};
    if (parent.requests.empty()) {
      child.stream = parent.stream;
      stack_.pop_back();
    }
  }
  stack_.push_back(std::move(child));
  return std::move(request.work);
}

void ChildGrids::complete() {
  const Parent done = std::move(stack_.back());
  stack_.pop_back();
  if (done.holds_slot) pending_ = {pending_.all - 1, pending_.certain - 1};
  if (stack_.empty()) return;
  stack_.back().all.join(done.all);
  if (done.stream.kind != GridStream::Kind::kFireAndForget) stack_.back().streams[done.stream] = done.all;
}

}  // namespace wg::device
