// A configuration only tunes NCCL. One that does not block may still finish each call at once, as these do.
#include "preload/libraries/nccl/lifetime.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "device/model/cuda_enums.h"
#include "device/model/devices.h"
#include "device/queue/executor.h"
#include "device/queue/streams.h"
#include "preload/libraries/nccl/group.h"
#include "support/mix_bits.h"
#include "support/unaligned.h"

namespace wg::preload::libraries::nccl {
namespace {

constexpr int kNoColor = -1;
constexpr uint64_t kFirstKey = 1;

Communicator& communicator_of(Call& call, const void* handle) { return call.handles.get<Communicator>(handle); }

/// Makes the communicator at once, and gives the wait for its other ranks.
Joining join(Call& call, void** result, std::shared_ptr<World> world, uint64_t key, int rank, int size, int device) {
  require(size > 0, "the number of ranks is not positive");
  require(rank >= 0 && rank < size, "the rank is not from 0 up to the number of ranks");
  if (size > Communicator::kMostRanks)
    throw Unsupported(fmt::format("a communicator may have at most {} ranks", Communicator::kMostRanks));
  deref(result) = nullptr;
  auto made = device::share(call.handles.make<Communicator>(std::move(world), key, rank, size, device));
  *result = made->handle();
  return [made](Call&) { return made->is_aborted || made->have_all_joined(); };
}

void init_rank(Call& call, void** result, int size, const UniqueId& id, int rank) {
  add_to_group(call, join(call, result, World::open(id), kFirstKey, rank, size, call.context().device.ordinal));
}

/// The id is too large for registers, so it is the first argument on the stack, and the rank has the third register.
void init_by_value(Call& call, void** result, int size, int rank, Arguments& rest) {
  rest.skip(3);
  UniqueId id;
  for (uint64_t& word : id) word = rest.take<uint64_t>();
  init_rank(call, result, size, id, rank);
}

void init_all(Call& call, void** results, int count, const int* devices) {
  require(results != nullptr && count > 0, "there are no communicators to make");
  for (int rank = 0; rank < count; ++rank) device::device_at(devices != nullptr ? devices[rank] : rank);
  const std::shared_ptr<World> world = World::open(World::make());
  std::vector<Joining> all;
  all.reserve(count);
  for (int rank = 0; rank < count; ++rank)
    all.push_back(join(call, &results[rank], world, kFirstKey, rank, count, devices != nullptr ? devices[rank] : rank));
  for (Joining& joining : all) add_to_group(call, std::move(joining));
}

/// For the parent's next offspring. Its ranks all come to the same.
uint64_t next_key(Communicator& parent, int color) {
  const uint64_t which = ++parent.offspring << 32 | static_cast<uint32_t>(color);
  return mix_bits(mix_bits(parent.identity()) + which) | uint64_t{1} << 63;
}

struct Choice {
  int color, key;
};

/// A split is a collective like any other, so a rank that leaves it out is found in the same way.
void split(Call& call, const void* handle, int color, int key, void** result) {
  const auto parent = device::share(communicator_of(call, handle));
  require(color >= 0 || color == kNoColor, "the colour is negative");
  deref(result) = nullptr;
  const Choice own{color, key};
  const auto bytes = std::make_shared<std::vector<uint8_t>>(sizeof own * (parent->size + 1));
  std::memcpy(bytes->data(), &own, sizeof own);
  std::shared_ptr<device::Stream> stream;
  on_device(call, parent->device,
            [&] { stream = device::share(device::create_stream(call, CU_STREAM_NON_BLOCKING, 0)); });
  call.handles.remove(*stream);
  start_group();
  add_to_group(call, Order{.communicator = parent,
                           .signature = {.pattern = Pattern::kSplit, .count = sizeof own},
                           .stream = stream,
                           .stack = call.stack(),
                           .host_bytes = bytes});
  add_to_group(call, [=, world_key = next_key(*parent, color), joining = Joining()](Call& ending) mutable {
    if (joining) return joining(ending);
    device::executor().wait_for(check::StreamClock(stream->clock));
    if (parent->failure() != Status::kSuccess) throw Error::quiet(parent->failure());
    if (stream->context.failure != Status::kSuccess) throw Error::quiet(stream->context.failure);
    if (color == kNoColor) return true;
    int rank = 0, size = 0;
    for (int other = 0; other < parent->size; ++other) {
      const auto choice = read_unaligned<Choice>(&(*bytes)[sizeof own * (other + 1)]);
      if (choice.color != color) continue;
      ++size;
      rank += std::pair(choice.key, other) < std::pair(key, parent->rank) ? 1 : 0;
    }
    joining = join(ending, result, parent->world, world_key, rank, size, parent->device);
    return false;
  });
  end_group(call);
}

void shrink(Call& call, const void* handle, const int* left_out, int count, void** result, const void* /*config*/,
            int flags) {
  Communicator& parent = communicator_of(call, handle);
  require(left_out != nullptr && count > 0, "no rank is left out");
  const std::span<const int> ranks(left_out, count);
  require(std::ranges::count(ranks, parent.rank) == 0, "a rank that is left out makes the call");
  if (flags != 0) parent.is_aborted = true;
  const auto before = static_cast<int>(std::ranges::count_if(ranks, [&](int rank) { return rank < parent.rank; }));
  // The ranks that are left out do not count this offspring, so it must not change the numbers of later ones.
  const uint64_t key = next_key(parent, std::accumulate(ranks.begin(), ranks.end(), INT32_MIN, [](int all, int rank) {
                                  return all ^ static_cast<int>(mix_bits(rank + 1) >> 33);
                                }));
  --parent.offspring;
  add_to_group(call, join(call, result, parent.world, key, parent.rank - before, parent.size - count, parent.device));
}

/// Waiting for the operations orders nothing, since the program has no promise of that.
void finish(Communicator& communicator) { device::executor().wait_for(check::StreamClock(communicator.latest)); }

void end(Call& call, const void* handle, Member::State how) {
  if (handle == nullptr) return;
  const auto communicator = device::share(communicator_of(call, handle));
  call.handles.remove(*communicator);
  if (how == Member::State::kAborted) {
    communicator->is_aborted = true;
  } else {
    finish(*communicator);
  }
  communicator->leave(how, call.stack());
}

/// The start of ncclCommProperties_t. The rest says what kernels can do with the communicator, which is nothing.
struct Properties {
  size_t size;
  uint32_t magic, version;
  int rank, ranks, device, nvml_device;
};

void query(const Communicator& communicator, Properties& properties) {
  require(properties.size >= sizeof properties, "the properties have not been initialised");
  std::memset(&properties + 1, 0, properties.size - sizeof properties);
  properties.rank = communicator.rank;
  properties.ranks = communicator.size;
  properties.device = properties.nvml_device = communicator.device;
}

}  // namespace

void add_communicators(Table& table) {
  table.add("ncclGetUniqueId", [](Call&, void* id) {
    require(id != nullptr, "the pointer for the id is null");
    std::memcpy(id, World::make().data(), sizeof(UniqueId));
  });
  const auto by_value = [](Call& call, void** result, int size, int rank, Arguments& rest) {
    init_by_value(call, result, size, rank, rest);
  };
  table.add("ncclCommInitRank", by_value);
  table.add("ncclCommInitRankConfig", by_value);
  table.add("ncclCommInitRankScalable",
            [](Call& call, void** result, int size, int rank, int count, const uint8_t* ids) {
              require(count > 0 && ids != nullptr, "there is no unique id");
              init_rank(call, result, size, read_unaligned<UniqueId>(ids), rank);
            });
  table.add("ncclCommInitAll",
            [](Call& call, void** results, int count, const int* devices) { init_all(call, results, count, devices); });
  table.add("ncclCommSplit", [](Call& call, const void* handle, int color, int key, void** result) {
    split(call, handle, color, key, result);
  });
  table.add("ncclCommShrink",
            [](Call& call, const void* handle, const int* left_out, int count, void** result, const void* config,
               int flags) { shrink(call, handle, left_out, count, result, config, flags); });
  table.add("ncclCommFinalize", [](Call& call, const void* handle) {
    if (handle != nullptr) finish(*device::share(communicator_of(call, handle)));
  });
  table.add("ncclCommDestroy", [](Call& call, const void* handle) { end(call, handle, Member::State::kDestroyed); });
  table.add("ncclCommAbort", [](Call& call, const void* handle) { end(call, handle, Member::State::kAborted); });
  table.add("ncclCommGetAsyncError", [&table](Call& call, const void* handle, int* result) {
    deref(result) = table.status_code(communicator_of(call, handle).failure());
  });
  table.add("ncclCommQueryProperties", [](Call& call, const void* handle, Properties* result) {
    query(communicator_of(call, handle), deref(result));
  });
  table.add("ncclCommCount",
            [](Call& call, const void* handle, int* result) { deref(result) = communicator_of(call, handle).size; });
  table.add("ncclCommCuDevice",
            [](Call& call, const void* handle, int* result) { deref(result) = communicator_of(call, handle).device; });
  table.add("ncclCommUserRank",
            [](Call& call, const void* handle, int* result) { deref(result) = communicator_of(call, handle).rank; });
}

}  // namespace wg::preload::libraries::nccl
