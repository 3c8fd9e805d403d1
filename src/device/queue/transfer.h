// Copies and fills, with the synchronisation that the manual's "API synchronization behavior" gives each.
#pragma once

#include "device/memory/box.h"
#include "device/model/call.h"
#include "device/model/context.h"
#include "device/model/stream.h"
#include "device/model/work.h"

namespace wg::device {

enum class Blocking : uint8_t {
  kSynchronous,   // cudaMemcpy, cudaMemset: the host waits, or not, as the kinds of memory decide
  kAsynchronous,  // cudaMemcpyAsync, cudaMemsetAsync
};

enum class Residence : uint8_t { kPageable, kPinned, kManaged, kDevice };

Residence residence_of(const Box& box);
/// Fills in how the host waits for a copy of `bytes`. Returns what it then knows to have run, if
/// `submission.host_waits`: true for the copy itself, and false for only what came before it.
bool plan_copy(Submission& submission, Residence to, Residence from, uint64_t bytes, Blocking blocking);

/// Reports a range that is out of bounds or freed, and throws what the real call returns.
void validate(Call& call, const CopyWork& work);
void validate(Call& call, const FillWork& work);
void validate(Call& call, const ValueWork& work);

void enqueue(Submission& submission, const CopyWork& work);
void enqueue(Submission& submission, const FillWork& work);
void enqueue(Submission& submission, const ValueWork& work);

/// These validate first.
void copy(Call& call, Stream& stream, const CopyWork& work, Blocking blocking);
/// cudaMemcpyPeer: the host does not wait, but the copy is ordered with the default streams of both devices too.
void copy_between(Call& call, Device& to, Device& from, const CopyWork& work);
void fill(Call& call, Stream& stream, const FillWork& work, Blocking blocking);

/// An adapter is running. From now on it judges its framework's copies to the host, if the framework's policy says so.
void leave_copies_to_adapter();

}  // namespace wg::device
