#include "preload/libraries/nccl/reports.h"

#include <fmt/format.h>

#include <algorithm>

#include "device/model/run.h"

namespace wg::preload::libraries::nccl {
namespace {

/// One for each different call, which names the ranks that make it.
std::vector<report::Site> sites_of(const Communicator& communicator, std::span<const Caller> callers) {
  struct Call {
    std::string text, stack;
    Extent stored;
    std::vector<int> ranks;
  };
  std::vector<Call> calls;
  for (const auto& [rank, message] : callers) {
    const Call own{message->signature.text(), communicator.world->load(message->stack), message->stack};
    const auto same =
        std::ranges::find_if(calls, [&](const Call& call) { return call.text == own.text && call.stack == own.stack; });
    (same != calls.end() ? *same : calls.emplace_back(own)).ranks.push_back(rank);
  }
  std::vector<report::Site> sites;
  sites.reserve(calls.size());
  for (const Call& call : calls)
    sites.push_back({"call", fmt::format("{}: {}", ranks_text(call.ranks), call.text), communicator.load(call.stored)});
  return sites;
}

}  // namespace

std::string ranks_text(std::span<const int> ranks) {
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(ranks, ", "));
}

bool agree(Communicator& communicator, std::span<const Caller> callers, uint64_t number) {
  const Signature& first = callers.front().message->signature;
  Difference worst{.is_harmless = true};
  for (const Caller& caller : callers) {
    const Difference difference = compare(first, caller.message->signature);
    if (difference.what != nullptr && worst.is_harmless) worst = difference;
  }
  if (worst.what == nullptr) return true;
  if (worst.is_harmless ? communicator.rank != callers.front().rank : !communicator.may_report())
    return worst.is_harmless;
  report::Finding finding{
      .kind = report::Kind::kApiError,
      .severity = worst.is_harmless ? report::Severity::kWarning : report::Severity::kError,
      .message = first.is_collective()
                     ? fmt::format("the ranks of a communicator meet in its collective {} with different {}", number,
                                   worst.what)
                     : fmt::format("a send and the receive that it meets have different {}", worst.what),
      .sites = sites_of(communicator, callers),
      .why = worst.is_harmless
                 ? "the bytes arrive, but each rank reads them as its own type."
                 : "NCCL pairs calls only by their order, and does not compare them. On GPUs this hangs, or "
                   "gives wrong data.",
      .help = first.is_collective()
                  ? "make every rank call the same collectives in the same order, even one with no data"
                  : ""};
  if (device::run_options().checks.api || !worst.is_harmless) device::run_sink().finding(std::move(finding));
  if (!worst.is_harmless) communicator.break_up(kInvalidUsage);
  return worst.is_harmless;
}

void report_departure(Communicator& communicator, report::Site waiting, const Signature& signature, int rank) {
  if (!communicator.may_report()) return;
  const Member& member = communicator.member(rank);
  const bool has_said = member.state != Member::State::kJoined;
  const char* const how = !has_said                                 ? "whose process has ended"
                          : member.state == Member::State::kAborted ? "which has aborted the communicator"
                                                                    : "which has destroyed the communicator";
  report::Finding finding{
      .kind = report::Kind::kDeadlock,
      .message = fmt::format("`{}` waits for rank {}, {}", signature.call(), rank, how),
      .sites = {std::move(waiting)},
      .help = fmt::format("find why rank {} has stopped before this operation, or has left it out", rank)};
  if (has_said)
    finding.sites.push_back({"call", fmt::format("rank {} leaves", rank), communicator.load(member.farewell)});
  if (member.posted != 0) {
    finding.sites.push_back({"call",
                             fmt::format("rank {}'s last collective: {}", rank, member.message.signature.text()),
                             communicator.load(member.message.stack)});
  }
  device::run_sink().finding(std::move(finding));
  communicator.break_up(kRemoteError);
}

}  // namespace wg::preload::libraries::nccl
