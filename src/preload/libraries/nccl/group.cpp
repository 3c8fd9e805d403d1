// The operations of a group on one communicator become one routine, in which they all go on side by side. That is what
// lets two ranks send to each other.
#include "preload/libraries/nccl/group.h"

#include <algorithm>
#include <chrono>
#include <list>
#include <thread>

#include "device/model/lock.h"
#include "device/model/run.h"
#include "device/queue/routine_task.h"
#include "device/queue/submit.h"
#include "preload/libraries/nccl/operation.h"
#include "support/number_formats.h"

namespace wg::preload::libraries::nccl {
namespace {

using namespace std::chrono_literals;
using device::Call;
using device::Operand;

constexpr auto kSilenceWhileJoining = 30s;

struct Group {
  int depth = 0;
  std::vector<Order> orders;
  std::vector<Joining> joinings;
};

Group& own_group() {
  thread_local Group group;
  return group;
}

/// Those of each order, in the routine.
enum Role : uint8_t { kInput, kOutput, kFactor, kRoles };

const NumberFormat* format_of(Element element) {
  if (element == Element::kF16 || element == Element::kBf16)
    return element == Element::kF16 ? &formats::kF16 : &formats::kBf16;
  return element == Element::kF32 ? &formats::kF32 : element == Element::kF64 ? &formats::kF64 : nullptr;
}

std::array<Operand, kRoles> operands_of(const Order& order) {
  const Signature& signature = order.signature;
  const int rank = order.communicator->rank, ranks = order.communicator->size;
  const uint32_t size = size_of(signature.element);
  const auto operand = [&](const char* name, Operand::Access access, memory::Address base, uint64_t bytes) {
    return Operand{.name = name,
                   .access = access,
                   .base = base,
                   .element_bytes = size,
                   .axes = {{order.host_bytes ? 0 : bytes / size, size}},
                   .format = format_of(signature.element)};
  };
  const uint64_t output_bytes = signature.output_bytes(rank, ranks);
  const bool reads_factor = order.factor && order.factor->device_address;
  const uint64_t factor = reads_factor ? *order.factor->device_address : 0;
  std::array operands = {operand("sendbuff", Operand::Access::kMove, order.input, signature.input_bytes(rank, ranks)),
                         operand("recvbuff", Operand::Access::kCarry, order.output, output_bytes),
                         operand("scalar", Operand::Access::kRead, factor, reads_factor ? size : 0)};
  // What is in its place already is not written.
  for (const Piece& piece : signature.pieces(rank, ranks)) {
    if (signature.reduces() || piece.rank != rank || order.input + piece.from != order.output + piece.to) continue;
    const uint64_t end = piece.to + signature.bytes();
    operands[kOutput].runs = {{0, piece.to}, {static_cast<int64_t>(end), output_bytes - end}};
    std::erase_if(*operands[kOutput].runs, [](Operand::Run run) { return run.bytes == 0; });
  }
  return operands;
}

class Operations final : public device::Exchange {
 public:
  Operations(std::shared_ptr<const std::vector<Order>> orders, std::span<const check::Range> operands)
      : orders_(std::move(orders)) {
    for (const Order& order : *orders_) {
      Request request{order.signature, order.stack, {operands[kInput]}, {operands[kOutput]}, {operands[kFactor]}};
      if (order.factor && !order.factor->device_address)
        request.factor.own = reinterpret_cast<uint8_t*>(const_cast<uint64_t*>(&order.factor->bits));
      if (order.host_bytes) {
        request.input.own = order.host_bytes->data();
        request.output.own = request.input.own + order.signature.bytes();
      }
      running_.emplace_back(*order.communicator, request);
      operands = operands.subspan(kRoles);
    }
  }

 private:
  Progress advance() override {
    Progress all = Progress::kWaiting;
    for (auto operation = running_.begin(); operation != running_.end();) {
      const Progress progress = operation->advance();
      if (progress == Progress::kFailed) return progress;
      if (progress != Progress::kWaiting) all = Progress::kMoved;
      operation = progress == Progress::kDone ? running_.erase(operation) : std::next(operation);
    }
    if (running_.empty()) return Progress::kDone;
    if (all == Progress::kWaiting) look_for_deadlock();
    return all;
  }

  const std::shared_ptr<const std::vector<Order>> orders_;
  std::list<Operation> running_;
};

/// NCCL runs the operations of one communicator one after another, whatever their streams, and a group joins its
/// streams.
void submit_orders(Call& call, std::vector<Order> given) {
  const auto orders = std::make_shared<const std::vector<Order>>(std::move(given));
  const Order& first = orders->front();
  Communicator& communicator = *first.communicator;
  device::Stream& stream = *first.stream;
  auto routine = std::make_shared<device::Routine>(device::Routine{
      .name = orders->size() == 1 ? first.signature.call() : "ncclGroupEnd", .device = communicator.device});
  for (const Order& order : *orders) {
    std::ranges::move(operands_of(order), std::back_inserter(routine->operands));
    if (order.stream == first.stream) continue;
    if (stream.capture || order.stream->capture)
      throw Unsupported("a group that has several streams for one communicator cannot be captured");
    device::advance(stream, device::next_place(*order.stream));
  }
  routine->exchange = [orders](std::span<const check::Range> operands) {
    return std::make_unique<Operations>(orders, operands);
  };
  if (!stream.capture && !stream.clock.covers(communicator.latest)) {
    check::StreamClock place = stream.clock;
    place.join(communicator.latest);
    device::advance(stream, place);
  }
  call.attribute_to(first.stack);
  submit(call, stream, device::RoutineWork{std::move(routine)});
  if (stream.capture) return;
  communicator.latest = stream.clock;
  for (const Order& order : *orders) device::advance(*order.stream, communicator.latest);
}

void wait_for_joinings(Call& call, std::vector<Joining> joinings) {
  const auto began = std::chrono::steady_clock::now();
  for (bool has_spoken = false;;) {
    std::erase_if(joinings, [&](Joining& joining) { return joining(call); });
    if (joinings.empty()) return;
    const auto waited = std::chrono::steady_clock::now() - began;
    if (waited > kSilenceWhileJoining && !std::exchange(has_spoken, true)) {
      device::run_sink().note(
          "a rank is still waiting for the others to join its communicator. A thread that joins as several ranks must "
          "do so between ncclGroupStart and ncclGroupEnd");
    }
    const device::Unlocked unlocked;
    std::this_thread::sleep_for(std::clamp<std::chrono::steady_clock::duration>(waited / 8, 50us, 10ms));
  }
}

void run_group(Call& call) {
  Group group = std::exchange(own_group(), {});
  for (auto rest = group.orders.begin(); rest != group.orders.end();) {
    const auto end = std::stable_partition(
        rest, group.orders.end(), [of = rest->communicator](const Order& order) { return order.communicator == of; });
    submit_orders(call, {rest, end});
    rest = end;
  }
  wait_for_joinings(call, std::move(group.joinings));
}

}  // namespace

void start_group() { ++own_group().depth; }

void end_group(Call& call) {
  if (own_group().depth == 0) throw device::Error(kInvalidUsage, "no group has been started");
  if (--own_group().depth == 0) run_group(call);
}

void add_to_group(Call& call, Order order) {
  own_group().orders.push_back(std::move(order));
  if (own_group().depth == 0) run_group(call);
}

void add_to_group(Call& call, Joining joining) {
  own_group().joinings.push_back(std::move(joining));
  if (own_group().depth == 0) run_group(call);
}

void on_device(Call& call, int device, FunctionRef<void()> action) {
  device::Context& before = call.context_even_if_failed();
  if (before.device.ordinal == device) return action();
  device::make_current(call, device::primary_context(call, device));
  const std::shared_ptr<void> restore(nullptr, [&](void*) { device::make_current(call, before); });
  action();
}

}  // namespace wg::preload::libraries::nccl
