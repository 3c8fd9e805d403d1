#include "preload/libraries/nccl/world.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <random>
#include <system_error>

#include "memory/storage.h"
#include "preload/libraries/nccl/status.h"

namespace wg::preload::libraries::nccl {
namespace {

constexpr std::string_view kWorldName = "warpgrind-ranks";
constexpr uint64_t kMagic = 0x6c63636e'67770001, kHeadBytes = 4 * memory::kPageBytes;
constexpr uint64_t kDirectoryLock = 0;

/// The words of a UniqueId.
enum IdWord : uint8_t { kMagicWord, kTokenWord, kProcessWord, kFileWord };

struct Known {
  std::weak_ptr<World> world;
  std::shared_ptr<World> until_opened;
};

/// By token.
std::map<uint64_t, Known>& known_worlds() {
  static auto* const all = new std::map<uint64_t, Known>;
  return *all;
}

void check(bool has_worked, const char* what) {
  if (!has_worked) throw std::system_error(errno, std::generic_category(), what);
}

struct flock byte_at(uint64_t offset, int16_t type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(offset), .l_len = 1};
}

void lock_byte(int file, uint64_t offset, int16_t type) {
  struct flock lock = byte_at(offset, type);
  check(TEMP_FAILURE_RETRY(fcntl(file, F_SETLKW, &lock)) == 0, "locking the ranks' memory");
}

}  // namespace

struct World::Head {
  struct Entry {
    uint64_t key;
    Extent extent;
  };

  uint64_t token;
  std::atomic<uint64_t> reserved;  // behind the head
  std::array<Entry, 512> directory;
};

Mapping::Mapping(int file, Extent extent)
    : bytes_(device::map_file(file, extent.offset, extent.bytes)), extent_(extent) {}

World::World(FileDescriptor file) : file_(std::move(file)), head_(map({0, kHeadBytes})) {
  static_assert(sizeof(Head) <= kHeadBytes);
}

UniqueId World::make() {
  FileDescriptor file = device::new_memory_file(std::string(kWorldName));
  device::resize_file(file.get(), kHeadBytes);
  std::random_device random;
  const UniqueId id = {kMagic, uint64_t{random()} << 32 | random(), static_cast<uint64_t>(getpid()),
                       static_cast<uint64_t>(file.get())};
  const auto world = std::make_shared<World>(std::move(file));
  world->head().token = id[kTokenWord];
  known_worlds()[id[kTokenWord]] = {world, world};
  return id;
}

std::shared_ptr<World> World::open(const UniqueId& id) {
  device::require(id[kMagicWord] == kMagic, "the unique id did not come from ncclGetUniqueId under warpgrind");
  std::erase_if(known_worlds(), [](const auto& entry) { return entry.second.world.expired(); });
  Known& known = known_worlds()[id[kTokenWord]];
  std::shared_ptr<World> world = known.world.lock();
  known.until_opened.reset();
  if (world) return world;
  const RemoteFile remote{static_cast<int32_t>(id[kProcessWord]), static_cast<int32_t>(id[kFileWord])};
  FileDescriptor file = remote.process != getpid() ? remote.open(kWorldName) : FileDescriptor();
  if (file) world = std::make_shared<World>(std::move(file));
  if (!world || world->head().token != id[kTokenWord]) {
    throw device::Error(
        kSystemError, "the process that made the unique id has ended, or has finished with it",
        "all ranks must be processes of one user on this machine, and each communicator needs a new id");
  }
  known.world = world;
  return world;
}

Extent World::reserve(uint64_t bytes) {
  bytes = memory::round_up(std::max<uint64_t>(bytes, 1), memory::kPageBytes);
  const Extent extent{kHeadBytes + head().reserved.fetch_add(bytes), bytes};
  // Unlike ftruncate, this never shortens the file, and shows a lack of memory now and not by a signal.
  check(
      TEMP_FAILURE_RETRY(fallocate(file_.get(), 0, static_cast<off_t>(extent.offset), static_cast<off_t>(bytes))) == 0,
      "growing the ranks' memory");
  return extent;
}

Extent World::store(std::string_view text) {
  const Extent room = reserve(text.size());
  std::ranges::copy(text, map(room).bytes());
  return {room.offset, text.size()};
}

std::string World::load(Extent extent) const {
  if (extent.bytes == 0) return {};
  const Mapping mapping = map(extent);
  return {mapping.bytes(), mapping.bytes() + extent.bytes};
}

Extent World::meet_at(uint64_t key, uint64_t bytes) {
  lock_byte(file_.get(), kDirectoryLock, F_WRLCK);
  const std::shared_ptr<void> unlock(nullptr, [this](void*) { lock_byte(file_.get(), kDirectoryLock, F_UNLCK); });
  auto& directory = head().directory;
  auto* entry = std::ranges::find(directory, key, &Head::Entry::key);
  if (entry != directory.end()) return entry->extent;
  entry = std::ranges::find(directory, 0, &Head::Entry::key);
  if (entry == directory.end())
    throw Unsupported(fmt::format("over {} communicators are being made at once", directory.size()));
  *entry = {key, reserve(bytes)};
  return entry->extent;
}

void World::forget(uint64_t key) {
  lock_byte(file_.get(), kDirectoryLock, F_WRLCK);
  std::ranges::replace_if(head().directory, [&](const Head::Entry& entry) { return entry.key == key; }, Head::Entry{});
  lock_byte(file_.get(), kDirectoryLock, F_UNLCK);
}

void World::claim(uint64_t offset) const { lock_byte(file_.get(), offset, F_WRLCK); }

bool World::is_claimed_by_another(uint64_t offset) const {
  struct flock lock = byte_at(offset, F_WRLCK);
  check(fcntl(file_.get(), F_GETLK, &lock) == 0, "asking after a rank");
  return lock.l_type != F_UNLCK;
}

}  // namespace wg::preload::libraries::nccl
