// Batches of copies. A GPU runs those of one batch in no fixed order. Here they run one after another, which hides no
// race with other work, and a pair whose order would matter is reported.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "device/memory/allocations.h"
#include "device/model/run.h"
#include "device/queue/executor.h"
#include "device/queue/submit.h"
#include "device/queue/transfer.h"
#include "device/queue/waits.h"
#include "preload/cudart/convert.h"
#include "preload/transfer_pair.h"

namespace wg::preload::cudart {
namespace {

/// cudaMemcpyAttributes, which headers before CUDA 12.8 lack.
struct CopyAttributes {
  enum Order : int { kInStream = 1, kDuringCall = 2, kAnyTime = 3 };

  Order source_order;
  cudaMemLocation source_hint, destination_hint;  // harmless: they say only where managed memory is likely to be
  unsigned flags;                                 // harmless: the one flag chooses an engine for the copy
};

struct Batch {
  void* const* to;
  const void* const* from;
  const size_t* sizes;
  size_t count;
  const CopyAttributes* attributes;
  const size_t* firsts;  // the copy from which each of the attributes applies
  size_t attribute_count;
};

void validate_batch(const Batch& batch) {
  require(batch.to != nullptr && batch.from != nullptr && batch.sizes != nullptr && batch.attributes != nullptr &&
              batch.firsts != nullptr,
          "a pointer argument is null");
  require(batch.count != 0 && std::count(batch.sizes, batch.sizes + batch.count, 0) == 0,
          "the batch, or one of its copies, is empty");
  const std::span firsts(batch.firsts, batch.attribute_count);
  require(!firsts.empty() && firsts.front() == 0 && firsts.back() < batch.count &&
              std::ranges::adjacent_find(firsts, std::greater_equal()) == firsts.end(),
          "`attrsIdxs` must start at 0, rise, and stay below the count of copies");
  for (const CopyAttributes& each : std::span(batch.attributes, batch.attribute_count)) {
    require(each.source_order >= CopyAttributes::kInStream && each.source_order <= CopyAttributes::kAnyTime,
            "`srcAccessOrder` is not set to any cudaMemcpySrcAccessOrder");
    require(each.flags <= 1, "the flags are not those of a copy");
  }
}

void report_dependent_copies(Call& call, const Batch& batch) {
  struct Side {
    Address first = 0, end = 0;
    size_t copy = 0;
    bool writes = false;
  };
  const auto shift = [&](size_t copy) { return address_of(batch.to[copy]) - address_of(batch.from[copy]); };
  std::vector<Side> sides;
  for (size_t copy = 0; copy < batch.count; ++copy) {
    const Address to = address_of(batch.to[copy]), from = address_of(batch.from[copy]);
    if (to == from) continue;
    sides.push_back({to, to + batch.sizes[copy], copy, true});
    sides.push_back({from, from + batch.sizes[copy], copy, false});
  }
  std::ranges::sort(sides, {}, &Side::first);
  Side read, written;  // of the sides so far, those that reach furthest
  for (const Side& side : sides) {
    for (const Side* other : {&written, &read}) {
      if (other->end <= side.first || other->copy == side.copy || (!other->writes && !side.writes)) continue;
      const bool both_write = other->writes && side.writes;
      if (both_write && shift(other->copy) == shift(side.copy)) continue;  // they bring the same bytes
      const auto [writer, user] = other->writes ? std::pair(other->copy, side.copy) : std::pair(side.copy, other->copy);
      return device::run_sink().finding(
          {.kind = report::Kind::kApiError,
           .message = fmt::format("copy {} of `{}` {} bytes that copy {} writes, so the result is undefined", user,
                                  call.name(), both_write ? "writes" : "reads", writer),
           .sites = {{.role = "call", .stack = call.stack().frames()}},
           .why = "the copies of one batch run in no fixed order.",
           .help = "put the two copies in batches of their own"});
    }
    Side& furthest = side.writes ? written : read;
    if (side.end > furthest.end) furthest = side;
  }
}

void copy_batch(Call& call, const Batch& batch, cudaStream_t handle) {
  device::Stream& stream = call.stream(handle);
  validate_batch(batch);
  require(stream.kind() != device::Stream::Kind::kLegacy, "a batch cannot use the default stream");
  require(!stream.capture, "a batch of copies cannot be captured", Status::kCaptureUnsupported);
  if (device::run_options().checks.api) report_dependent_copies(call, batch);
  for (size_t index = 0, which = 0; index < batch.count; ++index) {
    if (which + 1 < batch.attribute_count && batch.firsts[which + 1] == index) ++which;
    const CopyAttributes::Order order = batch.attributes[which].source_order;
    const bool pageable = device::allocation_at(call, address_of(batch.from[index])) == nullptr;
    // A copy takes a pageable source during the call, and any other in the order of the stream. Where the attribute
    // asks for the opposite, an H200's driver makes the host wait.
    if (pageable && order == CopyAttributes::kInStream)
      device::executor().wait_for(device::next_submission(call, stream).clock);
    carry_out(call, stream, copy_of(batch.to[index], batch.from[index], batch.sizes[index], cudaMemcpyDefault),
              device::Blocking::kAsynchronous);
    if (!pageable && order == CopyAttributes::kDuringCall) device::synchronize(call, stream.clock, stream.context);
  }
}

}  // namespace

void add_batches(Table& table) {
  table.add(in_12("cudaMemcpyBatchAsync"), [](Call& call, void* const* to, const void* const* from, const size_t* sizes,
                                              size_t count, const CopyAttributes* attributes, const size_t* firsts,
                                              size_t attribute_count, size_t* failed, cudaStream_t stream) {
    set_optional(failed, SIZE_MAX);
    copy_batch(call, {to, from, sizes, count, attributes, firsts, attribute_count}, stream);
  });
  table.add(in_13("cudaMemcpyBatchAsync"),
            [](Call& call, void* const* to, const void* const* from, const size_t* sizes, size_t count,
               const CopyAttributes* attributes, const size_t* firsts, size_t attribute_count, cudaStream_t stream) {
              copy_batch(call, {to, from, sizes, count, attributes, firsts, attribute_count}, stream);
            });
}

}  // namespace wg::preload::cudart
