// What only the driver API can do with streams and events.
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/submit.h"
#include "device/queue/transfer.h"
#include "preload/driver/convert.h"

namespace wg::preload::driver {
namespace {

using device::ValueWork;

ValueWork wait_of(Address at, uint64_t value, uint32_t bytes, unsigned flags) {
  using Action = ValueWork::Action;
  constexpr std::array kActions = {Action::kWaitAtLeast, Action::kWaitEqual, Action::kWaitAnd, Action::kWaitNor};
  require((flags & CU_STREAM_WAIT_VALUE_FLUSH) == 0, "the device cannot flush remote writes", Status::kNotSupported);
  require(flags < kActions.size(), "the flags are not those of a wait");
  return {kActions[flags], at, value, bytes};
}

ValueWork write_of(Address at, uint64_t value, uint32_t bytes, unsigned flags) {
  require(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER, "the flags are not those of a write");
  return {ValueWork::Action::kWrite, at, value, bytes};
}

void submit(Call& call, Handle handle, std::span<const ValueWork> batch) {
  device::Stream& stream = call.stream(handle);
  for (const ValueWork& work : batch) device::validate(call, work);
  for (const ValueWork& work : batch) device::submit(call, stream, work);
}

template <class Word, auto Make>
void add_word_call(Table& table, calls::Names names) {
  table.add(names, [](Call& call, Handle stream, Address at, Word value, unsigned flags) {
    submit(call, stream, std::array{Make(at, value, sizeof value, flags)});
  });
}

std::vector<ValueWork> batch_of(std::span<const CUstreamBatchMemOpParams> operations) {
  std::vector<ValueWork> batch;
  for (const CUstreamBatchMemOpParams& each : operations) {
    const CUstreamBatchMemOpType type = each.operation;
    // Every operation is a barrier here already.
    if (type == CU_STREAM_MEM_OP_BARRIER || type == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES) continue;
    const bool waits = type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
    const bool wide = type == CU_STREAM_MEM_OP_WAIT_VALUE_64 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
    require(waits || wide || type == CU_STREAM_MEM_OP_WRITE_VALUE_32, "there is no such operation");
    const auto& word = each.waitValue;  // a write has the same fields
    batch.push_back(
        (waits ? wait_of : write_of)(word.address, wide ? word.value64 : word.value, wide ? 8 : 4, word.flags));
  }
  return batch;
}

}  // namespace

void add_streams(Table& table) {
  table.add("cuStreamGetCtx",
            [](Call& call, Handle stream, Handle* context) { deref(context) = call.stream(stream).context.handle(); });
  table.add("cuStreamGetCtx_v2", [](Call& call, Handle stream, Handle* context, Handle* green) {
    set_optional(context, call.stream(stream).context.handle());
    set_optional(green, nullptr);
  });
  table.add("cuStreamGetGreenCtx", [](Call& call, Handle stream, Handle* green) {
    call.stream(stream);
    deref(green) = nullptr;
  });

  add_word_call<uint32_t, wait_of>(table, {"cuStreamWaitValue32", "cuStreamWaitValue32_v2"});
  add_word_call<uint64_t, wait_of>(table, {"cuStreamWaitValue64", "cuStreamWaitValue64_v2"});
  add_word_call<uint32_t, write_of>(table, {"cuStreamWriteValue32", "cuStreamWriteValue32_v2"});
  add_word_call<uint64_t, write_of>(table, {"cuStreamWriteValue64", "cuStreamWriteValue64_v2"});
  table.add({"cuStreamBatchMemOp", "cuStreamBatchMemOp_v2"},
            [](Call& call, Handle stream, unsigned count, const CUstreamBatchMemOpParams* operations, unsigned flags) {
              require(operations != nullptr && count <= 256 && flags == 0,
                      "a batch has at most 256 operations, and no flags");
              submit(call, stream, batch_of({operations, count}));
            });
}

}  // namespace wg::preload::driver
