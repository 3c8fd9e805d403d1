#include "preload/libraries/nccl/operation.h"

#include <fmt/core.h>

#include <cstring>

#include "check/kernel_checks.h"
#include "device/memory/kernel_checks.h"
#include "preload/libraries/nccl/reduction.h"
#include "preload/libraries/nccl/reports.h"

namespace wg::preload::libraries::nccl {
namespace {

constexpr uint64_t kLeastToShare = 64 << 10;

uint64_t next_number(Communicator& communicator, const Signature& signature) {
  if (signature.is_collective()) return ++communicator.collectives;
  return ++(signature.pattern == Pattern::kSend ? communicator.sends : communicator.receives)[signature.root];
}

/// Programs gather and scatter serialised objects as bytes that are padded to one length, and read them whole on the
/// host.
bool is_padded_message(const Signature& signature, const check::Range& input) {
  const Pattern pattern = signature.pattern;
  return signature.element == Element::kU8 &&
         (pattern == Pattern::kAllGather || pattern == Pattern::kGather || pattern == Pattern::kScatter) &&
         device::kernel_checks().is_defined({input.allocation, input.offset, 1});
}

}  // namespace

Operation::Operation(Communicator& communicator, const Request& request)
    : communicator_(communicator), request_(request), number_(next_number(communicator, request.signature)) {}

std::vector<int> Operation::missing() const {
  const int rank = communicator_.rank, peer = signature_.root;
  if (step_ == Step::kEnd) return {};
  if (signature_.pattern == Pattern::kSend) {
    const bool is_ready = communicator_.channel(rank, peer).received + (step_ == Step::kPost ? 1 : 0) >= number_;
    return is_ready ? std::vector<int>() : std::vector{peer};
  }
  if (signature_.pattern == Pattern::kReceive) {
    const Channel& channel = communicator_.channel(peer, rank);
    return channel.received + 1 == number_ && channel.sent == number_ ? std::vector<int>() : std::vector{peer};
  }
  std::vector<int> ranks;
  for (int other = 0; other < communicator_.size; ++other) {
    const Member& member = communicator_.member(other);
    const uint64_t reached = step_ == Step::kPost    ? member.finished + 1
                             : step_ == Step::kMatch ? member.posted.load()
                                                     : member.reduced.load();
    if (reached < number_) ranks.push_back(other);
  }
  return ranks;
}

Operation::Progress Operation::advance() {
  bool has_moved = false;
  for (; step_ != Step::kEnd; has_moved = true) {
    if (communicator_.is_aborted) return Progress::kDone;
    std::vector<int> ranks = missing();
    if (ranks.empty() && (step_ != Step::kMatch || match())) {
      take_step();
      continue;
    }
    if (communicator_.failure() != device::Status::kSuccess) {
      communicator_.break_up_all_of_device();
      return Progress::kFailed;
    }
    // One that has left may have done its part just before.
    std::erase_if(ranks, [&](int other) { return !communicator_.has_left(other); });
    for (const int other : ranks.empty() ? ranks : missing()) {
      if (std::ranges::count(ranks, other) != 0) report_departure(communicator_, site(), signature_, other);
    }
    return has_moved ? Progress::kMoved : Progress::kWaiting;
  }
  return Progress::kDone;
}

void Operation::take_step() {
  const int rank = communicator_.rank;
  Member& self = communicator_.member(rank);
  const Step step = std::exchange(step_, step_ == Step::kPost ? Step::kMatch : Step::kEnd);
  if (signature_.pattern == Pattern::kSend) {
    if (step != Step::kPost) return;
    Channel& channel = communicator_.channel(rank, signature_.root);
    post(channel.message);
    channel.sent = number_;
  } else if (signature_.pattern == Pattern::kReceive) {
    if (step == Step::kPost) return;
    receive(false);
    communicator_.channel(signature_.root, rank).received = number_;
  } else if (step == Step::kPost) {
    post(self.message);
    self.posted = number_;
  } else if (step == Step::kMatch && shares_work()) {
    uint64_t count = 0;
    const Piece share = share_of(rank, count);
    reduce_into(share.from, count, communicator_.make_room(self.message, 0) + share.from);
    self.reduced = number_;
    step_ = Step::kGather;
  } else {
    receive(step == Step::kGather);
    self.finished = number_;
  }
}

void Operation::post(Message& message) {
  const Buffer& input = request_.input;
  const uint64_t bytes = signature_.input_bytes(communicator_.rank, communicator_.size);
  const auto handed_on = [&] {
    return report::Site{"call", fmt::format("rank {} gives it to `{}`", communicator_.rank, signature_.call()),
                        request_.stack.frames()};
  };
  const std::string undefined =
      input.range.allocation != nullptr && !is_padded_message(signature_, input.range)
          ? device::kernel_checks().pack_undefined(input.range, size_of(signature_.element), handed_on)
          : "";
  uint8_t* const box = communicator_.make_room(message, bytes + undefined.size());
  input.bytes() != nullptr ? std::memcpy(box, input.bytes(), bytes) : std::memset(box, 0, bytes);
  if (const uint8_t* factor = request_.factor.bytes())
    scale(signature_.element, factor, bytes / size_of(signature_.element), box);
  std::ranges::copy(undefined, box + bytes);
  message = {signature_, communicator_.store(request_.stack), message.box, bytes, undefined.size()};
}

const Message& Operation::message_of(int rank) const {
  return signature_.is_collective() ? communicator_.member(rank).message
                                    : communicator_.channel(rank, communicator_.rank).message;
}

bool Operation::match() {
  if (signature_.pattern == Pattern::kSend) return true;
  if (signature_.pattern == Pattern::kReceive) {
    const Message own{signature_, communicator_.store(request_.stack)};
    return agree(communicator_,
                 std::to_array<Caller>({{communicator_.rank, &own}, {signature_.root, &message_of(signature_.root)}}),
                 number_);
  }
  std::vector<Caller> callers;
  callers.reserve(communicator_.size);
  for (int rank = 0; rank < communicator_.size; ++rank) callers.push_back({rank, &message_of(rank)});
  return agree(communicator_, callers, number_);
}

bool Operation::shares_work() const {
  return signature_.pattern == Pattern::kAllReduce && communicator_.size > 2 && signature_.bytes() >= kLeastToShare;
}

Piece Operation::share_of(int rank, uint64_t& count) const {
  const uint64_t first = signature_.count * rank / communicator_.size;
  count = signature_.count * (rank + 1) / communicator_.size - first;
  return {rank, first * size_of(signature_.element), first * size_of(signature_.element)};
}

void Operation::reduce_into(uint64_t from, uint64_t count, uint8_t* to) {
  std::vector<const uint8_t*> inputs;
  inputs.reserve(communicator_.size);
  for (int rank = 0; rank < communicator_.size; ++rank)
    inputs.push_back(communicator_.contents(message_of(rank)) + from);
  reduce(signature_.element, signature_.reduction, inputs, count, to);
}

void Operation::receive(bool is_reduced) {
  const Buffer& output = request_.output;
  const std::vector<Piece> pieces = signature_.pieces(communicator_.rank, communicator_.size);
  if (output.bytes() == nullptr || pieces.empty()) return;
  if (signature_.reduces() && !is_reduced) reduce_into(pieces.front().from, signature_.count, output.bytes());
  for (int rank = 0; rank < communicator_.size && is_reduced; ++rank) {
    uint64_t count = 0;
    const Piece share = share_of(rank, count);
    std::memcpy(output.bytes() + share.to, communicator_.contents(message_of(rank)) + share.from,
                count * size_of(signature_.element));
  }
  check::KernelChecks& checks = device::kernel_checks();
  for (const Piece& piece : pieces) {
    const Message& message = message_of(piece.rank);
    const uint8_t* const box = communicator_.contents(message);
    if (!signature_.reduces()) {
      if (piece.rank == communicator_.rank && request_.input.bytes() + piece.from == output.bytes() + piece.to)
        continue;
      std::memcpy(output.bytes() + piece.to, box + piece.from, signature_.bytes());
    }
    if (output.range.allocation == nullptr) continue;
    const check::Range to{output.range.allocation, output.range.offset + piece.to, signature_.bytes()};
    if (!signature_.reduces() || &piece == pieces.data()) checks.defined_by_routine(to);
    checks.unpack_undefined({reinterpret_cast<const char*>(box + message.data_bytes), message.undefined_bytes},
                            piece.from, to, signature_.reduces() && communicator_.size > 1);
  }
}

std::vector<RemoteFile> Operation::awaited() const {
  std::vector<RemoteFile> cards;
  for (const int rank : missing()) {
    // An earlier operation of its own speaks for itself.
    if (rank != communicator_.rank || !signature_.is_collective()) cards.push_back(communicator_.member(rank).card);
  }
  return cards;
}

report::Site Operation::site() const {
  const std::string others = signature_.is_collective() ? ", for " + ranks_text(missing()) : "";
  return {"wait",
          fmt::format("rank {} of {} waits in {}{}", communicator_.rank, communicator_.size, signature_.text(), others),
          request_.stack.frames()};
}

}  // namespace wg::preload::libraries::nccl
