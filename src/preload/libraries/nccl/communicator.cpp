#include "preload/libraries/nccl/communicator.h"

#include <fmt/core.h>

#include <cstdlib>
#include <ranges>

#include "preload/libraries/nccl/stalls.h"
#include "report/codec.h"

namespace wg::preload::libraries::nccl {
namespace {

using device::Error;
using State = Member::State;

/// Launchers often give each process one GPU, which is then device 0 in all of them.
uint64_t gpu_identity(int device) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  std::string name = std::to_string(device);
  for (const auto& entry : std::string_view(visible != nullptr ? visible : "") | std::views::split(',')) {
    if (device-- == 0) name.assign(entry.begin(), entry.end());
  }
  return std::hash<std::string>()(name);
}

struct StoredStack {
  report::Stack frames;
};

auto fields(report::Is<StoredStack> auto& stack) { return std::tie(stack.frames); }

struct Living {
  std::mutex mutex;
  std::vector<Communicator*> all;
};

Living& living() {
  static auto* const only = new Living;
  return *only;
}

}  // namespace

struct alignas(64) Communicator::Head {
  std::atomic<int> size, joined;
  std::atomic<bool> has_reporter;
  std::atomic<device::Status> failure;
};

Communicator::Communicator(std::shared_ptr<World> world, uint64_t key, int rank, int size, int device)
    : world(std::move(world)), rank(rank), size(size), device(device), sends(size), receives(size), key_(key) {
  shared_ =
      this->world->map(this->world->meet_at(key, sizeof(Head) + size * sizeof(Member) + sizeof(Channel) * size * size));
  const auto refuse = [&](const std::string& reason) {
    break_up(kInvalidUsage);
    throw Error(kInvalidUsage, reason);
  };
  if (int agreed = 0; !head().size.compare_exchange_strong(agreed, size) && agreed != size)
    refuse(fmt::format("this rank says that there are {} ranks, and another that there are {}", size, agreed));
  Member& self = member(rank);
  if (State absent = State::kAbsent; !self.state.compare_exchange_strong(absent, State::kJoining))
    refuse(fmt::format("two join as rank {}", rank));
  self.card = own_card();
  self.gpu = gpu_identity(device);
  this->world->claim(identity() + rank);
  self.state = State::kJoined;
  if (++head().joined == size) this->world->forget(key_);
  const std::scoped_lock lock(living().mutex);
  living().all.push_back(this);
}

Communicator::~Communicator() {
  const std::scoped_lock lock(living().mutex);
  std::erase(living().all, this);
}

void Communicator::break_up_all_of_device() const {
  const std::scoped_lock lock(living().mutex);
  for (Communicator* other : living().all) {
    if (other->device == device && other->failure() == device::Status::kSuccess) other->break_up(kRemoteError);
  }
}

Communicator::Head& Communicator::head() const { return *reinterpret_cast<Head*>(shared_.bytes()); }

Member& Communicator::member(int which) const { return reinterpret_cast<Member*>(&head() + 1)[which]; }

Channel& Communicator::channel(int from, int to) const {
  return reinterpret_cast<Channel*>(&member(0) + size)[from * size + to];
}

bool Communicator::have_all_joined() {
  if (head().joined != size) {
    if (failure() != device::Status::kSuccess) throw Error::quiet(failure());
    for (int other = 0; other < size; ++other) {
      if (has_left(other) && head().joined != size)
        throw Error(kRemoteError, fmt::format("rank {} has ended before all ranks had joined", other));
    }
    return false;
  }
  for (int pair = 0; pair < size * size; ++pair) {
    if (pair / size >= pair % size || member(pair / size).gpu != member(pair % size).gpu) continue;
    Error error(
        kInvalidUsage, fmt::format("ranks {} and {} use the same GPU", pair / size, pair % size),
        "give each rank a device of its own, with cudaSetDevice or torch.cuda.set_device; warpgrind has as many "
        "as --devices says");
    error.subject = "making a communicator";
    throw Error(error);
  }
  return true;
}

void Communicator::leave(State how, binary::HostStack stack) {
  member(rank).farewell = store(stack);
  member(rank).state = how;
}

bool Communicator::has_left(int other) const {
  const State state = member(other).state;
  if (state != State::kJoined) return state > State::kJoined;
  return member(other).card.process != member(rank).card.process && !world->is_claimed_by_another(identity() + other);
}

bool Communicator::may_report() { return !head().has_reporter.exchange(true); }
void Communicator::break_up(device::Status why) { head().failure = why; }
device::Status Communicator::failure() const { return head().failure; }

uint8_t* Communicator::make_room(Message& message, uint64_t bytes) {
  if (message.box.bytes < std::max<uint64_t>(bytes, 1)) {
    world->discard(message.box);
    message.box = world->reserve(std::max(bytes, message.box.bytes + message.box.bytes / 2));
  }
  contents(message);
  return boxes_[&message].bytes();
}

const uint8_t* Communicator::contents(const Message& message) {
  Mapping& box = boxes_[&message];
  if (box.extent() != message.box) box = world->map(message.box);
  return box.bytes();
}

Extent Communicator::store(binary::HostStack stack) {
  const std::scoped_lock lock(stacks_mutex_);
  const auto [known, is_new] = stacks_.try_emplace(stack.id());
  if (is_new) known->second = world->store(report::written_fields(StoredStack{stack.frames()}));
  return known->second;
}

report::Stack Communicator::load(Extent stack) const {
  StoredStack stored;
  return report::read_fields(world->load(stack), stored) ? stored.frames : report::Stack();
}

}  // namespace wg::preload::libraries::nccl
