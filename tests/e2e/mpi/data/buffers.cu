// Two ranks give device memory to MPI.
//@ scenarios: send_receive managed pinned test_until_done wait_any wait_some one_of_two_sends persistent halo
//@ scenarios: null_peer collectives in_place freed_request
//@ scenarios: send_while_written send_pinned_while_copied launch_before_wait launch_after_failed_test other_request
//@ scenarios: persistent_too_early halo_overrun free_before_wait too_long gather_too_short freed unwritten
//@ scenarios: gaps_stay_unwritten not_followed bottom
//@ [not_followed] incomplete: `MPI_Reduce_local` cannot be checked on device memory
//@ [bottom] incomplete: MPI_BOTTOM
#include <mpi.h>

#include <utility>
#include <vector>

#include "../../runtime/scenarios.h"

constexpr int kCount = 1 << 15;  // too many for a send to finish at once
#define WORLD MPI_COMM_WORLD
#define NO_STATUS MPI_STATUS_IGNORE

struct Ranks {
  Ranks() {
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(WORLD, &me);
    peer = 1 - me;
  }
  ~Ranks() { MPI_Finalize(); }
  int me, peer;
};

struct Unwritten {
  explicit Unwritten(int count = kCount) { OK(cudaMalloc(&at, count * sizeof(int))); }
  ~Unwritten() { cudaFree(at); }
  operator int*() const { return at; }
  int* at;
};

__global__ void fill(int* at, int count, int value) {
  for (int i = threadIdx.x; i < count; i += blockDim.x) at[i] = value;
}

static void set(int* at, int count, int value, bool waits = true) {
  fill<<<1, 256>>>(at, count, value);
  if (waits) OK(cudaDeviceSynchronize());
}

static std::vector<int> all_of(const int* at, int count) {
  std::vector<int> values(count);
  OK(cudaMemcpy(values.data(), at, count * sizeof(int), cudaMemcpyDefault));
  return values;
}

#define HOLDS(at, ...) EXPECT(all_of(at, std::vector<int>{__VA_ARGS__}.size()) == (std::vector<int>{__VA_ARGS__}))

static void trade(const Ranks& ranks, int* out, int* in, int count = kCount) {
  MPI_Sendrecv(out, count, MPI_INT, ranks.peer, 0, in, count, MPI_INT, ranks.peer, 0, WORLD, NO_STATUS);
  //~^ [send_while_written, send_pinned_while_copied] stream-race: `MPI_Sendrecv` reads memory that
  //~^^ [too_long] out-of-bounds: 4 bytes past its end
  //~^^^ [freed] use-after-free: `MPI_Sendrecv` reads
  //~^^^^ [unwritten] uninitialized-read: MPI_Sendrecv
}

static void trade_filled(Where where, bool waits = true) {
  Ranks ranks;
  Ints out(where, kCount);
  Unwritten in;
  set(out, kCount, ranks.me + 1, waits);
  trade(ranks, out, in);
  EXPECT(fetch(in + kCount - 1) == ranks.peer + 1);
}
SCENARIO(send_receive) { trade_filled(kDevice); }
SCENARIO(managed) { trade_filled(kManaged); }
SCENARIO(pinned) { trade_filled(kPinned); }
SCENARIO(send_while_written) { trade_filled(kDevice, false); }

SCENARIO(send_pinned_while_copied) {
  Ranks ranks;
  Ints source(kDevice, kCount), staged(kPinned, kCount), in(kPinned, kCount);
  OK(cudaMemcpyAsync(staged, source, kCount * sizeof(int), kToHost));
  trade(ranks, staged, in);
}

SCENARIO(too_long) {
  Ranks ranks;
  trade(ranks, Ints(kDevice, kCount + 1), Unwritten(), kCount + 1);
}

SCENARIO(freed) {
  Ranks ranks;
  int* out = Ints(kDevice, kCount);
  trade(ranks, out, Unwritten());
}

SCENARIO(unwritten) {
  Ranks ranks;
  trade(ranks, Unwritten(), Unwritten());
}

SCENARIO(null_peer) {
  Ranks ranks;
  Unwritten small(1);
  set(small, 1, 7, false);
  MPI_Sendrecv(small, 2, MPI_INT, MPI_PROC_NULL, 0, small - 2, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD, NO_STATUS);
  HOLDS(small, 7);
}

// Requests.

__global__ void add_one(int* at) { *at += 1; }

struct Pending : Ranks {
  Pending() {
    for (int tag = 0; tag < 2; ++tag) MPI_Irecv(in + tag * kCount, kCount, MPI_INT, peer, tag, WORLD, &requests[tag]);
    //~^ [launch_before_wait, launch_after_failed_test, other_request, free_before_wait] stream-race: MPI_Wait
  }
  ~Pending() { MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); }
  void send(int tag) { MPI_Send(out, kCount, MPI_INT, peer, tag, WORLD); }
  void use(int tag) {
    add_one<<<1, 1>>>(in + tag * kCount);
    OK(cudaDeviceSynchronize());
  }

  Ints out{kDevice, kCount};
  Unwritten in{2 * kCount};
  MPI_Request requests[2];
};

SCENARIO(launch_before_wait) {
  Pending pending;
  pending.send(0), pending.send(1);
  pending.use(0);
}

SCENARIO(free_before_wait) {
  Pending pending;
  OK(cudaFree(std::exchange(pending.in.at, nullptr)));
  pending.send(0), pending.send(1);
}

SCENARIO(launch_after_failed_test) {
  Pending pending;
  int done;
  MPI_Test(&pending.requests[0], &done, NO_STATUS);
  EXPECT(!done);
  pending.use(0);
  MPI_Barrier(WORLD);
  pending.send(0), pending.send(1);
}

/// `complete` waits for the second request alone.
static void use_one(int tag, void (*complete)(MPI_Request*)) {
  Pending pending;
  pending.send(1);
  complete(pending.requests);
  pending.use(tag);
  EXPECT(fetch(pending.in + kCount) == tag);
  MPI_Barrier(WORLD);
  pending.send(0);
}

static void wait_for_any(MPI_Request* requests) {
  int which;
  MPI_Waitany(2, requests, &which, NO_STATUS);
}
SCENARIO(wait_any) { use_one(1, wait_for_any); }
SCENARIO(other_request) { use_one(0, wait_for_any); }
SCENARIO(wait_some) {
  use_one(1, [](MPI_Request* requests) {
    int count, which[2];
    MPI_Waitsome(2, requests, &count, which, MPI_STATUSES_IGNORE);
  });
}
SCENARIO(test_until_done) {
  use_one(1, [](MPI_Request* requests) {
    for (int done = 0; !done;) MPI_Test(&requests[1], &done, NO_STATUS);
  });
}

// Short sends share one handle.
SCENARIO(one_of_two_sends) {
  Ranks ranks;
  Ints out(kDevice, 2), in(kDevice, 2);
  MPI_Request requests[2];
  for (int tag = 0; tag < 2; ++tag) MPI_Isend(out + tag, 1, MPI_INT, ranks.peer, tag, WORLD, &requests[tag]);
  for (int tag = 1; tag >= 0; --tag) {
    MPI_Recv(in + tag, 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, NO_STATUS);
    MPI_Wait(&requests[tag], NO_STATUS);
    set(out + tag, 1, 5);
  }
}

SCENARIO(freed_request) {
  Ranks ranks;
  Ints out(kDevice, 1), in(kDevice, 1);
  MPI_Request request;
  MPI_Isend(out, 1, MPI_INT, ranks.peer, 0, WORLD, &request);
  MPI_Request_free(&request);
  MPI_Recv(in, 1, MPI_INT, ranks.peer, 0, WORLD, NO_STATUS);
  MPI_Barrier(WORLD);
  set(out, 1, 5);
}

static void restart(bool too_early) {
  Ranks ranks;
  Unwritten out, in;
  MPI_Request requests[2];
  MPI_Send_init(out, kCount, MPI_INT, ranks.peer, 0, WORLD, &requests[0]);
  MPI_Recv_init(in, kCount, MPI_INT, ranks.peer, 0, WORLD, &requests[1]);
  for (int round = 1; round <= 3; ++round) {
    set(out, kCount, round);
    MPI_Startall(2, requests);  //~ [persistent_too_early] stream-race: MPI_Wait
    if (too_early && round == 2) set(out, kCount, round);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EXPECT(fetch(in) == round);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}
SCENARIO(persistent) { restart(false); }
SCENARIO(persistent_too_early) { restart(true); }

// Datatypes with gaps.

constexpr int kSide = 4;

__global__ void fill_columns(int* grid, int first, int value) { grid[blockIdx.x * kSide + first + threadIdx.x] = value; }

/// The last column travels to the peer's first, while a kernel fills `columns` from the third on down.
static void trade_columns(int columns) {
  Ranks ranks;
  Unwritten grid(kSide * kSide);
  MPI_Datatype column;
  MPI_Type_vector(kSide, 1, kSide, MPI_INT, &column);
  MPI_Type_commit(&column);
  fill_columns<<<kSide, 1>>>(grid, kSide - 1, ranks.me);
  OK(cudaDeviceSynchronize());
  MPI_Request request;
  MPI_Irecv(grid, 1, column, ranks.peer, 0, WORLD, &request);  //~ [halo_overrun] stream-race: MPI_Wait
  fill_columns<<<kSide, columns>>>(grid, 3 - columns, 7);
  MPI_Send(grid + kSide - 1, 1, column, ranks.peer, 0, WORLD);
  MPI_Wait(&request, NO_STATUS);
  MPI_Type_free(&column);
  all_of(grid + 1, 1);  //~ [gaps_stay_unwritten] warning uninitialized-read
  const std::vector<int> values = all_of(grid, kSide * kSide);
  EXPECT(columns != 2 || (values[12] == ranks.peer && values[13] == 7 && values[15] == ranks.me));
}
SCENARIO(halo) { trade_columns(2); }
SCENARIO(halo_overrun) { trade_columns(3); }
SCENARIO(gaps_stay_unwritten) { trade_columns(1); }

// Collectives. Each buffer has just the size that the call needs, and each result is read in full.

SCENARIO(collectives) {
  Ranks ranks;
  const int me = ranks.me, counts[2] = {1, 2}, places[2] = {2, 0}, mine[2] = {me + 1, me + 1}, starts[2] = {0, me + 1};
  Unwritten one(1), two(2), three(3), own(me + 1), nothing(1);
  set(one, 1, me + 1), set(two, 2, me + 1), set(three, 3, me + 1), set(own, me + 1, me + 1);
  const auto gives = [](std::vector<int> wanted, auto call) {
    Unwritten result(wanted.size() + wanted.empty());
    call(result.at);
    EXPECT(wanted.empty() || all_of(result, wanted.size()) == wanted);
  };
  const auto at_root = [&](std::vector<int> wanted) { return me == 1 ? wanted : std::vector<int>(); };
  gives({3, 3}, [&](int* to) { MPI_Allreduce(two, to, 2, MPI_INT, MPI_SUM, WORLD); });
  gives(at_root({3, 3}), [&](int* to) { MPI_Reduce(two, to, 2, MPI_INT, MPI_SUM, 1, WORLD); });
  gives({1 + 2 * me}, [&](int* to) { MPI_Scan(one, to, 1, MPI_INT, MPI_SUM, WORLD); });
  gives(at_root({1, 1}), [&](int* to) { MPI_Bcast(me == 0 ? two.at : to, 2, MPI_INT, 0, WORLD); });
  gives(at_root({1, 2}), [&](int* to) { MPI_Gather(one, 1, MPI_INT, to, 1, MPI_INT, 1, WORLD); });
  gives(at_root({2, 2, 1}), [&](int* to) { MPI_Gatherv(own, me + 1, MPI_INT, to, counts, places, MPI_INT, 1, WORLD); });
  gives({2}, [&](int* to) { MPI_Scatter(me == 1 ? two : nothing, 1, MPI_INT, to, 1, MPI_INT, 1, WORLD); });
  gives(std::vector<int>(me + 1, 2), [&](int* to) { MPI_Scatterv(three, counts, places, MPI_INT, to, me + 1, MPI_INT, 1, WORLD); });
  gives({1, 2}, [&](int* to) { MPI_Allgather(one, 1, MPI_INT, to, 1, MPI_INT, WORLD); });
  gives({2, 2, 1}, [&](int* to) { MPI_Allgatherv(own, me + 1, MPI_INT, to, counts, places, MPI_INT, WORLD); });
  gives({1, 2}, [&](int* to) { MPI_Alltoall(two, 1, MPI_INT, to, 1, MPI_INT, WORLD); });
  gives(me == 0 ? std::vector{1, 2} : std::vector{1, 1, 2, 2},
        [&](int* to) { MPI_Alltoallv(three, counts, places, MPI_INT, to, mine, starts, MPI_INT, WORLD); });
  gives(std::vector<int>(me + 1, 3), [&](int* to) { MPI_Reduce_scatter(three, to, counts, MPI_INT, MPI_SUM, WORLD); });
  gives({3}, [&](int* to) { MPI_Reduce_scatter_block(two, to, 1, MPI_INT, MPI_SUM, WORLD); });
  gives({3, 3}, [&](int* to) {
    MPI_Request request;
    MPI_Iallreduce(two, to, 2, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, NO_STATUS);
  });
#if MPI_VERSION >= 4
  const MPI_Count large_counts[2] = {1, 2};
  const MPI_Aint large_places[2] = {2, 0};
  gives({2, 2, 1}, [&](int* to) { MPI_Allgatherv_c(own, me + 1, MPI_INT, to, large_counts, large_places, MPI_INT, WORLD); });
  gives({3, 3}, [&](int* to) {
    MPI_Request request;
    MPI_Allreduce_init(two, to, 2, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, NO_STATUS);
    MPI_Request_free(&request);
  });
#endif
}

SCENARIO(in_place) {
  Ranks ranks;
  Unwritten both(2);
  set(both + ranks.me, 1, ranks.me + 1);
  MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, both, 1, MPI_INT, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, both, 2, MPI_INT, MPI_SUM, WORLD);
  HOLDS(both, 2, 4);
  set(both, 1, ranks.me);
  MPI_Sendrecv_replace(both, 2, MPI_INT, ranks.peer, 0, ranks.peer, 0, WORLD, NO_STATUS);
  HOLDS(both, ranks.peer, 4);
}

SCENARIO(gather_too_short) {
  Ranks ranks;
  MPI_Allgather(Ints(kDevice, 2), 2, MPI_INT, Unwritten(2), 2, MPI_INT, WORLD);  //~ [gather_too_short] out-of-bounds: writes 16 bytes
}

SCENARIO(not_followed) {
  Ranks ranks;
  Unwritten one(1), sum(1);
  set(one, 1, 1), set(sum, 1, 2);
  MPI_Reduce_local(one, sum, 1, MPI_INT, MPI_SUM);
  HOLDS(sum, 3);
}

SCENARIO(bottom) {
  Ranks ranks;
  Ints value(kDevice, 1);
  const MPI_Aint address = (MPI_Aint)value.at;
  MPI_Datatype absolute;
  MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &absolute);
  MPI_Type_commit(&absolute);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  EXPECT(MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, WORLD) == MPI_ERR_BUFFER);
  MPI_Type_free(&absolute);
}
