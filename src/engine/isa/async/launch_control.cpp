// clusterlaunchcontrol: a running cluster cancels one that has not started, and does its work instead.
//
// The response is written like a bulk copy of 16 bytes, so the race check requires a wait for its mbarrier, and an
// order between reading it and asking for the next. run/cluster_queue.h says which requests succeed.
#include <cstring>

#include "engine/isa/async/async.h"
#include "engine/isa/memory_ops.h"

namespace wg::engine {
namespace {

using ptx::Type;

/// The manual leaves the layout open.
struct CancelResponse {
  static constexpr uint32_t kCancelled = 0x6c6e6163, kRefused = 0x73666572;

  std::array<uint32_t, 3> first_block{};
  uint32_t verdict = kRefused;
};

/// From two sources, its halves.
CancelResponse response_in(const Context& context, const Instr* instr, unsigned lane) {
  const std::span<const Row> halves = instr->sources();
  return std::bit_cast<CancelResponse>(std::array{context.value(halves[0], lane), context.value(halves[1], lane)});
}

CancelResponse cancel_next_cluster(Context& context) {
  const std::optional<Dim3> cluster = context.worker->cancel_cluster(*context.block->cluster);
  if (!cluster) return {};
  const Dim3 shape = context.worker->grid.spec.cluster;
  return {{cluster->x * shape.x, cluster->y * shape.y, cluster->z * shape.z}, CancelResponse::kCancelled};
}

/// Sources: where the response goes, the mbarrier.
const Instr* run_try_cancel(Context& context, const Instr* instr) {
  const auto op = instr->as<BulkOp>();
  if (context.block->failed_cancel) {
    context.worker->misuse({.where = where(context, instr, context.active),
                            .other = context.block->failed_cancel,
                            .count = lane_count(context.active),
                            .text = "a block tries to cancel a cluster after it has seen such a request fail",
                            .other_label = "the failure was seen",
                            .help = "leave the loop once clusterlaunchcontrol.query_cancel.is_canceled gives false"});
  }
  for (const unsigned lane : lanes_of(context.active)) {
    Delivery delivery{.to = context.value(instr->op[0], lane),
                      .mbarrier = context.value(instr->op[1], lane),
                      .bytes = sizeof(CancelResponse)};
    if (op.multicast) delivery.blocks = (1U << context.block->cluster->blocks.size()) - 1;
    if (!require_alignment(context, instr, lane, Use::kWrite, delivery.to, delivery.bytes, delivery.bytes)) break;
    BulkTransfer transfer(context, instr, lane_bit(lane), delivery.bytes);
    const auto ask = [&] {
      const CancelResponse response = cancel_next_cluster(context);
      std::memcpy(transfer.staged(), &response, sizeof response);
    };
    deliver(context, instr, lane, transfer, delivery, ask,
            [&](uint64_t to) { transfer.write(op.writing(), {&to, 1}, delivery.bytes); });
  }
  return instr + 1;
}

const Instr* run_is_cancelled(Context& context, const Instr* instr) {
  LaneMask cancelled = 0;
  for (const unsigned lane : lanes_of(context.active)) {
    const uint32_t verdict = response_in(context, instr, lane).verdict;
    if (verdict == CancelResponse::kCancelled) cancelled |= lane_bit(lane);
    if (verdict == CancelResponse::kRefused && !context.block->failed_cancel)
      context.block->failed_cancel = where(context, instr, lane_bit(lane));
  }
  context.set_predicate(instr->op[0], cancelled);
  return instr + 1;
}

/// `imm` is the axis. Libraries ask before they test the response, so only a use of a failed one's answer is an error.
const Instr* run_first_block(Context& context, const Instr* instr) {
  LaneMask unspecified = 0;
  for (const unsigned lane : lanes_of(context.active)) {
    const CancelResponse response = response_in(context, instr, lane);
    const bool is_axis = instr->imm < response.first_block.size();
    context.set_value(instr->op[0], lane, is_axis ? response.first_block[instr->imm] : 0);
    if (response.verdict == CancelResponse::kRefused || !is_axis) unspecified |= lane_bit(lane);
  }
  if (unspecified == 0) return instr + 1;
  const char* source = instr->imm < 3 ? "the block index of a failed clusterlaunchcontrol.try_cancel"
                                      : "the fourth result of clusterlaunchcontrol.query_cancel";
  for (Observer& observer : observers_of(context, Event::kRegisters))
    observer.on_unspecified(context, context.frame->site(instr), instr->op[0], unspecified, source);
  return instr + 1;
}

void decode_try_cancel(Decoder& decoder) {
  decoder.skip({"async"});
  const ptx::Space space = take_space(decoder);
  const BulkOp op{.to = ptx::Space::kShared, .multicast = decoder.take("multicast::cluster::all")};
  if (!decoder.take("mbarrier::complete_tx::bytes") || decoder.take_type() != Type::kB128)
    decoder.reject("it must complete on an mbarrier, and have the type .b128");
  if (op.multicast) decoder.declare(effect::kClusterAddress);
  const Regs sources = {generic_address_of(decoder, decoder.operand(0), space),
                        generic_address_of(decoder, decoder.operand(1), space)};
  decoder.emit(&run_try_cancel,
               {Opcode::kOtherAccess, addressed_by(0b11), effect::kAsynchronous | effect::kUnrepeatable}, {}, sources,
               std::bit_cast<uint64_t>(op));
}

void decode_query_cancel(Decoder& decoder) {
  constexpr unsigned kAllAxes = 3, kIsCancelled = 4;
  const auto query = decoder.take_one_of(
      {"get_first_ctaid::x", "get_first_ctaid::y", "get_first_ctaid::z", "get_first_ctaid", "is_canceled"});
  decoder.skip({"v4"});
  const Type type = decoder.take_type();
  if (!query || type != (query == kIsCancelled ? Type::kPred : Type::kB32) || decoder.take_type() != Type::kB128)
    decoder.reject("the query or its types are unknown");
  const Regs response = decoder.sources(decoder.operand(1), Type::kB128);
  const Regs results = decoder.results(decoder.operand(0), type);
  if (response.size() != 2 || results.size() != (query == kAllAxes ? 4 : 1))
    decoder.reject("the operands do not fit the query");
  for (unsigned at = 0; at < results.size(); ++at) {
    decoder.emit(query == kIsCancelled ? &run_is_cancelled : &run_first_block, {Opcode::kThreadValue, kMix},
                 {results[at]}, response, query == kAllAxes ? at : *query);
  }
}

}  // namespace

void add_launch_control(InstructionTable& table) {
  table.add("clusterlaunchcontrol", [](Decoder& decoder) {
    const auto action = decoder.take_one_of({"try_cancel", "query_cancel"});
    if (!action) decoder.reject("the operation is unknown");
    *action == 0 ? decode_try_cancel(decoder) : decode_query_cancel(decoder);
  });
}

}  // namespace wg::engine
