#include "gpu/comparing.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "engine/passes/symbols.h"
#include "gpu/findings.h"
#include "report/channel.h"
#include "snapshot/comparison.h"
#include "support/function_name.h"
#include "support/printable.h"

namespace wg::gpu {
namespace {

using snapshot::Snapshot;

std::span<const uint8_t> bytes_of(const snapshot::Buffer& buffer) { return {buffer.bytes.get(), buffer.size}; }

const Pointer* pointer_into(const PendingLaunch& launch, const snapshot::Buffer& buffer) {
  const auto found =
      std::ranges::find_if(launch.pointers, [&](const Pointer& each) { return each.at - buffer.base < buffer.size; });
  return found != launch.pointers.end() ? &*found : nullptr;
}

/// Makes the GPU's bytes agree wherever the engine has nothing to say.
void blank(std::vector<uint8_t>& theirs, const snapshot::Buffer& before, const snapshot::Buffer& after, bool sampled) {
  const uint8_t* ours = after.bytes.get();
  for (const auto [offset, bytes] : after.undefined) std::memcpy(&theirs[offset], ours + offset, bytes);
  // What the sample left as it was, the other blocks may have written.
  for (size_t at = 0; sampled && at < theirs.size(); ++at) {
    if (ours[at] == before.bytes.get()[at]) theirs[at] = ours[at];
  }
}

/// The launch again, with its warps and blocks in another order.
Snapshot in_another_order(const Snapshot& before) {
  RunOptions options = report::process_options();
  options.checks = CheckSet::none();
  options.seed = options.seed == 2 ? 1 : 2;
  Snapshot other = snapshot::copy_of(before);
  snapshot::DryRunner(options).run(other, {.keep_results = true});
  return other;
}

report::Finding describe(const PendingLaunch& launch, const snapshot::Buffer& buffer,
                         const snapshot::Difference& difference, bool inexact) {
  const Pointer* pointer = pointer_into(launch, buffer);
  const std::string what = !buffer.symbol.empty() ? fmt::format("the variable `{}`", engine::source_name(buffer.symbol))
                           : pointer != nullptr   ? "the buffer in " + place_of(launch, *pointer)
                                                  : "a buffer of " + counted(buffer.size, "byte");
  report::Finding finding = finding_on(launch, report::Kind::kMismatch);
  finding.severity = report::Severity::kWarning;
  finding.message = fmt::format("after `{}`, the GPU and the engine differ in {} of {}",
                                bare_function_name(finding.kernel), counted(difference.count, "element"), what);
  finding.sites = {{"launch", "launched here", launch.command->stack.frames()}};
  if (!buffer.made.stack.empty())
    finding.sites.push_back({"allocation", "the buffer is allocated here", buffer.made.stack});
  finding.notes.push_back(fmt::format("the first is at byte {}: {} on the GPU, and {} on the engine", difference.offset,
                                      difference.theirs, difference.ours));
  finding.why = fmt::format(
      "{}. So it relies on something that PTX leaves undefined, other work wrote the buffer meanwhile, or the engine "
      "is wrong.",
      inexact ? "that is beyond the tolerance for its approximate, fused and matrix instructions"
              : "the manual fixes every bit of this kernel's results");
  return finding;
}

}  // namespace

void compare_results(GpuContext& context, const PendingLaunch& launch, const DeepJob& job, report::Sink& sink) {
  if (!job.before) return;
  const std::string name = bare_function_name(launch.command->kernel);
  const bool sampled = job.dry_run.running_blocks < job.snapshot.shape.grid.volume();
  if (sampled && job.effects.has(engine::effect::kAtomic))
    return sink.note(
        fmt::format("`{}` is not compared: it has atomics, and only some of its blocks ran on the engine", name));
  sink.add_stats({.compared_launches = 1});
  std::optional<Snapshot> other;
  std::vector<uint8_t> theirs;
  for (size_t index = 0; index < job.snapshot.buffers.size(); ++index) {
    const snapshot::Buffer& buffer = job.snapshot.buffers[index];
    if (!buffer.live || buffer.reinitialised) continue;
    theirs.resize(buffer.size);
    download(context, buffer, theirs.data());
    blank(theirs, job.before->buffers[index], buffer, sampled);
    const Pointer* pointer = pointer_into(launch, buffer);
    const std::string_view type = pointer != nullptr && pointer->whole
                                      ? launch.kernel->type_of(launch.kernel->parameter_at(pointer->parameter_offset))
                                      : "";
    const std::optional<snapshot::Difference> difference =
        snapshot::compare(bytes_of(buffer), theirs, job.effects.has(engine::effect::kInexact), type);
    if (!difference) continue;
    if (!job.effects.has(engine::effect::kUnrepeatable) && !other) other = in_another_order(*job.before);
    if (job.effects.has(engine::effect::kUnrepeatable)) {
      sink.note(
          fmt::format("`{}` gives other results on the GPU, as it may: it can see clocks, the SM that it runs on, "
                      "which lanes are together, or the heap's addresses",
                      name));
    } else if (snapshot::compare(bytes_of(buffer), bytes_of(other->buffers[index]),
                                 job.effects.has(engine::effect::kInexact), type)) {
      sink.note(
          fmt::format("`{}` gives other results on the GPU, as it may: they depend on the order of its threads", name));
    } else {
      sink.finding(describe(launch, buffer, *difference, job.effects.has(engine::effect::kInexact)));
    }
  }
}

}  // namespace wg::gpu
