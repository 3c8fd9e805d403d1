#include "check/sync/misuse.h"

#include <fmt/core.h>

#include <algorithm>

namespace wg::check {
namespace {

using engine::Misuse;
using report::Finding;

std::string count_text(uint32_t count) { return count == 0 ? "the whole block" : fmt::format("{} threads", count); }

Finding describe_misuse(const LaunchFindings& findings, const Misuse& misuse) {
  Finding finding;
  std::string here = "reached", there = "reached";
  switch (misuse.kind) {
    case Misuse::Kind::kOutsideMask:
      finding.message = fmt::format("lane {} takes part in a warp operation whose mask, {:#010x}, leaves it out",
                                    misuse.where.thread % engine::kWarpSize, misuse.value);
      finding.help = "give each lane a mask that names itself and every other lane that makes the same call";
      break;
    case Misuse::Kind::kMaskMismatch:
      finding.message = "lanes that name each other in a warp operation pass different masks";
      here = fmt::format("mask {:#010x} passed", misuse.value);
      there = fmt::format("mask {:#010x} passed", misuse.other_value);
      break;
    case Misuse::Kind::kDivergentBarrier:
      finding.message = "threads of one block wait at different barriers";
      finding.why =
          "every live thread must reach the same __syncthreads() or aligned barrier. A GPU may hang, or pair the wrong "
          "arrivals.";
      finding.help = "make the condition or loop bound around the barrier the same for the whole block";
      break;
    case Misuse::Kind::kBarriersApart:
      finding.severity = report::Severity::kWarning;
      finding.message = "whole warps of one block wait at different barriers";
      finding.why =
          "the manual asks every thread to reach the same __syncthreads(). Today's GPUs only count the warps that "
          "arrive, and these all come to equally many barriers.";
      finding.help = "move the barrier out of the branches, or use barrier.sync, which need not be aligned";
      break;
    case Misuse::Kind::kUnevenBarriers:
      finding.severity = report::Severity::kWarning;
      finding.message = "threads of one block wait at different barriers, and some come to more of them than others";
      finding.why = "a barrier pairs each thread's next arrival with the others', wherever those are.";
      finding.help = "make the condition or loop bound around the barrier the same for the whole block";
      break;
    case Misuse::Kind::kDivergentCollective:
      finding.message = "lanes of one warp are at different instructions, where all must run the same one";
      break;
    case Misuse::Kind::kBadBarrier:
      finding.message = fmt::format("there is no barrier {}: a block has barriers 0 to 15", misuse.value);
      break;
    case Misuse::Kind::kBadCount:
      finding.message = fmt::format("a barrier's thread count, {}, is not a positive multiple of 32", misuse.value);
      break;
    case Misuse::Kind::kCountMismatch:
      finding.message = "warps arrive at one barrier with different thread counts";
      here = count_text(misuse.value) + " expected";
      there = count_text(misuse.other_value) + " expected";
      break;
    default:
      if (misuse.kind == Misuse::Kind::kTolerated || misuse.kind == Misuse::Kind::kAwaitedByCompiler)
        finding.severity = report::Severity::kWarning;
      finding.message = misuse.text;
      finding.help = misuse.help;
      if (!misuse.other_label.empty()) there = misuse.other_label;
      break;
  }
  finding.sites.push_back(findings.site("wait", misuse.where, here));
  if (misuse.other) finding.sites.push_back(findings.site("other wait", *misuse.other, there));
  return finding;
}

}  // namespace

void report_misuse(LaunchFindings& findings, const Misuse& misuse) {
  const uint64_t here = misuse.where.site, there = misuse.other ? misuse.other->site : 0;
  const bool is_race = misuse.kind == Misuse::Kind::kInFlight || misuse.kind == Misuse::Kind::kAwaitedByCompiler;
  const report::Kind kind = is_race ? report::Kind::kDataRace : report::Kind::kBarrierError;
  findings.add({kind, 0, std::min(here, there), std::max(here, there), static_cast<uint64_t>(misuse.kind)},
               misuse.where, misuse.count, [&] {
                 Finding finding = describe_misuse(findings, misuse);
                 if (kind == report::Kind::kDataRace) {
                   for (report::Site& site : finding.sites) site.role = "access";
                 }
                 return finding;
               });
}

}  // namespace wg::check
