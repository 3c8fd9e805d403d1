// Ranks that disagree, leave or wait for each other, and operations that are misused like any other work in a stream.
//@ nvcc: -l:libnccl.so.2
//@ options: --devices 3
//@ scenarios: operation count type same_bytes root reduction short_receive left killed crossed_communicators
//@ scenarios: crossed_sends slow short_buffer other_stream early_read undefined padding one_gpu bad_root
#include <csignal>

#include "ranks.h"

/// With 8 zeros in each rank.
template <class Body>
static void with_data(int size, Body body) {
  in_processes(size, [&](Rank own) {
    const Ints data(kDevice, 8);
    body(own, data.at);
    cudaStreamSynchronize(own.stream);
  });
}

static int sum(const Rank& own, int* at, size_t count = 8, ncclDataType_t type = ncclInt, ncclRedOp_t op = ncclSum) {
  return ncclAllReduce(at, at, count, type, op, own.comm, own.stream);
  //~^ [count] api-error: different counts
  //~^^ [type, reduction] api-error: with different
  //~^^^ [left] deadlock: waits for rank 2, which has destroyed the communicator
  //~^^^^ [killed] deadlock: waits for rank 2, whose process has ended
  //~^^^^^ [crossed_communicators] deadlock: rank 1 of 2 waits in
  //~^^^^^^ [short_buffer] out-of-bounds
}

SCENARIO(operation) {
  with_data(3, [](Rank own, int* at) {
    sum(own, at);
    if (own.rank != 1) sum(own, at);                     //~ [operation] api-error: ranks 0, 2
    ncclBcast(at, 8, ncclInt, 0, own.comm, own.stream);  //~ [operation] api-error: collective 2
  });
}
SCENARIO(count) {
  with_data(2, [](Rank own, int* at) { sum(own, at, 8 - own.rank); });
}
SCENARIO(type) {
  with_data(2, [](Rank own, int* at) { sum(own, at, 8, own.rank ? ncclFloat : ncclInt); });
}
SCENARIO(reduction) {
  with_data(2, [](Rank own, int* at) { sum(own, at, 8, ncclInt, own.rank ? ncclMax : ncclSum); });
}
SCENARIO(same_bytes) {
  with_data(2, [](Rank own, int* at) {
    ncclBcast(at, 8, own.rank ? ncclFloat : ncclInt, 0, own.comm, own.stream);  //~ [same_bytes] warning api-error
  });
}
SCENARIO(root) {
  with_data(2, [](Rank own, int* at) {
    ncclBcast(at, 8, ncclInt, own.rank, own.comm, own.stream);  //~ [root] api-error: different roots
  });
}
SCENARIO(short_receive) {
  with_data(2, [](Rank own, int* at) {
    if (own.rank == 0) ncclSend(at, 8, ncclInt, 1, own.comm, own.stream);  //~ [short_receive] api-error
    if (own.rank == 1) ncclRecv(at, 4, ncclInt, 0, own.comm, own.stream);  //~ [short_receive] api-error
  });
}

SCENARIO(left) {
  with_data(3, [](Rank own, int* at) {
    if (own.rank != 2) sum(own, at);
  });
}
SCENARIO(killed) {
  with_data(3, [](Rank own, int* at) {
    sum(own, at);
    cudaStreamSynchronize(own.stream);
    if (own.rank == 2) raise(SIGKILL);
    // A rank that comes after another has met the failure is told by the call, and has nothing to wait for.
    EXPECT(sum(own, at) != ncclSuccess || cudaStreamSynchronize(own.stream) != cudaSuccess);
    EXPECT(sum(own, at) != ncclSuccess);
  });
}

SCENARIO(crossed_communicators) {
  with_data(2, [](Rank own, int* at) {
    Rank other = own;
    NCCL(ncclCommSplit(own.comm, 0, 0, &other.comm, nullptr));
    sum(own.rank ? own : other, at);
    sum(own.rank ? other : own, at);
  });
}
SCENARIO(crossed_sends) {
  with_data(2, [](Rank own, int* at) {
    ncclRecv(at, 4, ncclInt, 1 - own.rank, own.comm, own.stream);  //~ [crossed_sends] deadlock: into one group
    ncclSend(at + 4, 4, ncclInt, 1 - own.rank, own.comm, own.stream);
  });
}
SCENARIO(slow) {
  with_data(2, [](Rank own, int* at) {
    if (own.rank == 1) sleep(2);
    sum(own, at);
  });
}

SCENARIO(short_buffer) {
  with_data(2, [](Rank own, int* at) { sum(own, at + own.rank); });
}
SCENARIO(other_stream) {
  with_data(2, [](Rank own, int* at) {
    cudaMemsetAsync(at, 1, 32, new_stream());  //~ [other_stream] stream-race
    sum(own, at);                              //~ [other_stream] stream-race
  });
}
SCENARIO(early_read) {
  with_data(2, [](Rank own, int* at) {
    sum(own, at);  //~ [early_read] stream-race
    fetch(at);     //~ [early_read] stream-race
  });
}

__global__ void index_with(int* at) {
  at[*at & 1] = 1;  //~ [undefined] uninitialized-read: rank 1 gives it to `ncclAllReduce`
}

/// Rank 1 leaves its second half unwritten, and rank 0 uses one element of the sum.
static void use_after_sum(int index) {
  in_processes(2, [&](Rank own) {
    int* at;
    OK(cudaMalloc(&at, 32));
    OK(cudaMemsetAsync(at, 0, own.rank == 1 ? 16 : 32, own.stream));
    sum(own, at);
    if (own.rank == 0) index_with<<<1, 1, 0, own.stream>>>(at + index);
    OK(cudaFree(at));
  });
}
SCENARIO(undefined) { use_after_sum(4); }
SCENARIO(padding) { use_after_sum(3); }

SCENARIO(one_gpu) {
  ncclComm_t comms[2];
  const int devices[] = {1, 1};
  EXPECT(ncclCommInitAll(comms, 2, devices) == ncclInvalidUsage);  //~ [one_gpu] api-error
}
SCENARIO(bad_root) {
  with_data(1, [](Rank own, int* at) {
    EXPECT(ncclBcast(at, 8, ncclInt, 1, own.comm, own.stream) == ncclInvalidArgument);  //~ [bad_root] api-error: root is 1
  });
}
