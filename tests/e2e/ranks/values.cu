// Every operation of NCCL gives the right values, and correct use is silent.
//@ nvcc: -l:libnccl.so.2
//@ options: --devices 4
//@ scenarios: reductions formats large movements in_place ring many_sends scaled split shrink graph one_thread alone
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <numeric>

#include "ranks.h"

using Values = std::vector<int>;

static Values counting(size_t count, int from) {
  Values values(count);
  std::iota(values.begin(), values.end(), from);
  return values;
}

template <class T>
static float reduced(const Rank& own, float value, ncclDataType_t type, ncclRedOp_t op) {
  T* const at = upload(std::vector<T>(3, T(value)));
  NCCL(ncclAllReduce(at, at, 3, type, op, own.comm, own.stream));
  return float(download(at, 3, own.stream)[2]);
}

template <class T>
static void expect_reductions(const Rank& own, ncclDataType_t type) {
  const std::pair<ncclRedOp_t, float> results[] = {{ncclSum, 6}, {ncclProd, 6}, {ncclMax, 3}, {ncclMin, 1}, {ncclAvg, 2}};
  for (const auto& [op, result] : results) EXPECT(reduced<T>(own, own.rank + 1, type, op) == result);
}

SCENARIO(reductions) {
  in_processes(3, [](Rank own) {
    expect_reductions<int8_t>(own, ncclInt8);
    expect_reductions<uint8_t>(own, ncclUint8);
    expect_reductions<int32_t>(own, ncclInt32);
    expect_reductions<uint32_t>(own, ncclUint32);
    expect_reductions<int64_t>(own, ncclInt64);
    expect_reductions<uint64_t>(own, ncclUint64);
    EXPECT(reduced<int8_t>(own, own.rank - 1, ncclInt8, ncclMin) == -1);
    EXPECT(reduced<uint8_t>(own, 100, ncclUint8, ncclSum) == 44);
  });
}

SCENARIO(formats) {
  in_processes(3, [](Rank own) {
    expect_reductions<float>(own, ncclFloat);
    expect_reductions<double>(own, ncclDouble);
    expect_reductions<__half>(own, ncclHalf);
    expect_reductions<__nv_bfloat16>(own, ncclBfloat16);
    expect_reductions<__nv_fp8_e4m3>(own, ncclFloat8e4m3);
    expect_reductions<__nv_fp8_e5m2>(own, ncclFloat8e5m2);
  });
}

// The sizes go up and down, and the ranks do not divide them.
SCENARIO(large) {
  in_processes(4, [](Rank own) {
    for (const size_t count : {1, 100003, 5, 300001, 16384}) {
      int* const at = upload(counting(count, own.rank));
      NCCL(ncclAllReduce(at, at, count, ncclInt, ncclSum, own.comm, own.stream));
      const Values sums = download(at, count, own.stream);
      for (size_t i = 0; i < count; ++i) EXPECT(sums[i] == 4 * int(i) + 6);
    }
  });
}

SCENARIO(movements) {
  in_processes(3, [](Rank own) {
    const int rank = own.rank;
    int* const in = upload(counting(6, 10 * rank));
    const auto result = [&](auto operation) {
      int* const out = upload(Values(6, -1));
      NCCL(operation(out));
      return download(out, 6, own.stream);
    };
    const auto [_, size, comm, stream] = own;
    const Values none(6, -1), gathered = {0, 1, 10, 11, 20, 21};
    EXPECT(result([&](int* out) { return ncclBroadcast(in, out, 6, ncclInt, 2, comm, stream); }) == counting(6, 20));
    EXPECT(result([&](int* out) { return ncclAllGather(in, out, 2, ncclInt, comm, stream); }) == gathered);
    EXPECT(result([&](int* out) { return ncclGather(in, out, 2, ncclInt, 1, comm, stream); }) ==
           (rank == 1 ? gathered : none));
    EXPECT(result([&](int* out) { return ncclReduce(in, out, 6, ncclInt, ncclMax, 0, comm, stream); }) ==
           (rank == 0 ? counting(6, 20) : none));
    const int at = 2 * rank;
    EXPECT(result([&](int* out) { return ncclScatter(in, out, 2, ncclInt, 1, comm, stream); }) ==
           (Values{10 + at, 11 + at, -1, -1, -1, -1}));
    EXPECT(result([&](int* out) { return ncclReduceScatter(in, out, 2, ncclInt, ncclSum, comm, stream); }) ==
           (Values{30 + 3 * at, 33 + 3 * at, -1, -1, -1, -1}));
    EXPECT(result([&](int* out) { return ncclAlltoAll(in, out, 2, ncclInt, comm, stream); }) ==
           (Values{at, 1 + at, 10 + at, 11 + at, 20 + at, 21 + at}));
    // Only the root needs the buffer that only the root uses.
    NCCL(ncclBroadcast(rank == 0 ? in : nullptr, in, 6, ncclInt, 0, comm, stream));
    NCCL(ncclReduce(in, rank == 0 ? in : nullptr, 6, ncclInt, ncclMax, 0, comm, stream));
    EXPECT(download(in, 6, stream) == counting(6, 0));
  });
}

SCENARIO(in_place) {
  in_processes(2, [](Rank own) {
    int* all;
    OK(cudaMalloc(&all, 4 * sizeof(int)));
    int* const part = all + 2 * own.rank;
    OK(cudaMemsetAsync(part, own.rank, 2 * sizeof(int), own.stream));
    NCCL(ncclAllGather(part, all, 2, ncclInt, own.comm, own.stream));
    NCCL(ncclReduceScatter(all, part, 2, ncclInt, ncclSum, own.comm, own.stream));
    NCCL(ncclBcast(all, 4, ncclInt, 1, own.comm, own.stream));
    EXPECT(download(all, 4, own.stream) == (Values{0, 0, 0x02020202, 0x02020202}));
  });
}

SCENARIO(ring) {
  in_processes(4, [](Rank own) {
    int *const in = upload(counting(5, own.rank)), *const out = upload(Values(5));
    NCCL(ncclGroupStart());
    NCCL(ncclSend(in, 5, ncclInt, (own.rank + 1) % 4, own.comm, own.stream));
    NCCL(ncclRecv(out, 5, ncclInt, (own.rank + 3) % 4, own.comm, own.stream));
    NCCL(ncclGroupEnd());
    EXPECT(download(out, 5, own.stream) == counting(5, (own.rank + 3) % 4));
    OK(cudaFree(in));
  });
}

// They meet in their order, and a rank may send to itself.
SCENARIO(many_sends) {
  in_processes(2, [](Rank own) {
    int *const in = upload(counting(3, 10 * own.rank)), *const out = upload(Values(6));
    NCCL(ncclGroupStart());
    for (int i = 0; i < 6; ++i) NCCL(ncclRecv(out + i, 1, ncclInt, i / 3, own.comm, own.stream));
    for (int i = 0; i < 6; ++i) NCCL(ncclSend(in + i / 2, 1, ncclInt, i % 2, own.comm, own.stream));
    NCCL(ncclGroupEnd());
    EXPECT(download(out, 6, own.stream) == (Values{0, 1, 2, 10, 11, 12}));
    OK(cudaFree(in));
  });
}

SCENARIO(scaled) {
  in_processes(2, [](Rank own) {
    float factor = own.rank + 1;
    float* const on_device = upload(std::vector{factor});
    ncclRedOp_t op;
    NCCL(ncclRedOpCreatePreMulSum(&op, own.rank ? on_device : &factor, ncclFloat,
                                  own.rank ? ncclScalarDevice : ncclScalarHostImmediate, own.comm));
    EXPECT(reduced<float>(own, 5, ncclFloat, op) == 15);
    NCCL(ncclRedOpDestroy(op, own.comm));
    OK(cudaFree(on_device));
  });
}

SCENARIO(split) {
  in_processes(4, [](Rank own) {
    Rank part = own;
    NCCL(ncclCommSplit(own.comm, own.rank == 3 ? NCCL_SPLIT_NOCOLOR : own.rank % 2, -own.rank, &part.comm, nullptr));
    EXPECT((part.comm == nullptr) == (own.rank == 3));
    if (own.rank == 3) return;
    NCCL(ncclCommUserRank(part.comm, &part.rank));
    EXPECT(part.rank == (own.rank == 0));
    EXPECT(reduced<int>(part, own.rank + 1, ncclInt, ncclSum) == (own.rank == 1 ? 2 : 4));
    NCCL(ncclCommDestroy(part.comm));
  });
}

SCENARIO(shrink) {
  in_processes(3, [](Rank own) {
    int left_out = 1;
    if (own.rank == left_out) return;
    Rank rest = own;
    NCCL(ncclCommShrink(own.comm, &left_out, 1, &rest.comm, nullptr, NCCL_SHRINK_DEFAULT));
    EXPECT(reduced<int>(rest, own.rank + 1, ncclInt, ncclSum) == 4);
    NCCL(ncclCommDestroy(rest.comm));
  });
}

SCENARIO(graph) {
  in_processes(2, [](Rank own) {
    int* const at = upload(Values{1});
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    OK(cudaStreamBeginCapture(own.stream, cudaStreamCaptureModeGlobal));
    NCCL(ncclAllReduce(at, at, 1, ncclInt, ncclSum, own.comm, own.stream));
    OK(cudaStreamEndCapture(own.stream, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    for (int round = 0; round < 3; ++round) OK(cudaGraphLaunch(exec, own.stream));
    EXPECT(download(at, 1, own.stream)[0] == 8);
  });
}

SCENARIO(one_thread) {
  ncclComm_t comms[4];
  cudaStream_t streams[4];
  int* at[4];
  NCCL(ncclCommInitAll(comms, 4, nullptr));
  for (int rank = 0; rank < 4; ++rank) {
    OK(cudaSetDevice(rank));
    streams[rank] = new_stream();
    at[rank] = upload(Values{rank});
  }
  NCCL(ncclGroupStart());
  for (int rank = 0; rank < 4; ++rank)
    NCCL(ncclAllReduce(at[rank], at[rank], 1, ncclInt, ncclSum, comms[rank], streams[rank]));
  NCCL(ncclGroupEnd());
  for (int rank = 0; rank < 4; ++rank) EXPECT(download(at[rank], 1, streams[rank])[0] == 6);
  for (ncclComm_t comm : comms) NCCL(ncclCommDestroy(comm));
}

SCENARIO(alone) {
  in_processes(1, [](Rank own) {
    int version = 0;
    ncclResult_t state = ncclInProgress;
    NCCL(ncclGetVersion(&version));
    NCCL(ncclCommGetAsyncError(own.comm, &state));
    EXPECT(version == NCCL_VERSION_CODE && state == ncclSuccess && reduced<float>(own, 3, ncclFloat, ncclAvg) == 3);
  });
}
