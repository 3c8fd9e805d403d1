#include "device/memory/imports.h"

#include <unistd.h>

#include <map>
#include <memory>
#include <tuple>
#include <utility>

#include "device/memory/details.h"
#include "device/memory/shared_region.h"
#include "device/model/devices.h"
#include "device/model/listener.h"
#include "support/process_table.h"

namespace wg::device {
namespace {

struct Import {
  std::shared_ptr<SharedRegion> region;
  uint64_t first = 0;
  const Object* opener = nullptr;            // a context or a pool
  memory::Allocation* allocation = nullptr;  // null once its owner has ended it
  uint64_t uses = 1;
};

/// What this process has from one other.
struct Exporter {
  std::map<Address, Import> imports;
  uint64_t frees_seen = 0;
};

std::map<int, Exporter>& exporters() {
  static auto* const by_process = new std::map<int, Exporter>;
  return *by_process;
}

bool is_same_piece(const Piece& one, const Piece& other) {
  return std::tie(one.process, one.nonce, one.offset) == std::tie(other.process, other.nonce, other.offset);
}

/// The second of the pair is true if it was not open before.
std::pair<memory::Allocation&, bool> open_for(Call& call, const Object& opener, const MemoryHandle& handle) {
  std::shared_ptr<SharedRegion> region = SharedRegion::open(handle.region);
  require(region && handle.bytes <= region->label().bytes && handle.first <= region->label().bytes - handle.bytes,
          "the handle is not valid, or its process has freed the memory or exited");
  const int process = region->home()->process();
  Exporter& exporter = exporters()[process];
  for (auto& [base, import] : exporter.imports) {
    if (import.opener != &opener || import.allocation == nullptr || details_of(*import.allocation).free) continue;
    if (!is_same_piece(import.region->piece(), handle.region)) continue;
    if (import.first != handle.first || import.allocation->size != handle.bytes) continue;
    ++import.uses;
    return {*import.allocation, false};
  }
  memory::Allocation& allocation =
      address_space().attach(region->storage(handle.first), handle.bytes, region->device(), call.origin());
  allocation.exporter = process;
  details_of(allocation).may_leak = true;
  mark_shared(allocation);
  exporter.imports[allocation.base] = {std::move(region), handle.first, &opener, &allocation};
  notify(&Listener::allocated, allocation);
  return {allocation, true};
}

void erase_import(int process, Address base) {
  const auto exporter = exporters().find(process);
  if (exporter == exporters().end()) return;
  exporter->second.imports.erase(base);
  if (exporter->second.imports.empty()) exporters().erase(exporter);
}

}  // namespace

Address open_import(Call& call, const MemoryHandle& handle) {
  Context& context = call.context();
  if (handle.region.process == getpid()) {
    throw Error(Status::kInvalidContext, "the handle is from this same process",
                "use the pointer that the handle was made from");
  }
  memory::Allocation& allocation = open_for(call, context, handle).first;
  details_of(allocation).context = share(context);
  allocation.writers = allocation.readers |= uint64_t{1} << context.device.ordinal;
  return allocation.base;
}

memory::Allocation* drop_import(Call& call, Address at) {
  for (auto& [process, exporter] : exporters()) {
    const auto found = exporter.imports.find(at);
    if (found == exporter.imports.end()) continue;
    Import& import = found->second;
    if (import.allocation != nullptr && details_of(*import.allocation).pool) break;
    if (import.uses > 1) {
      --import.uses;
      return nullptr;
    }
    call.hold_memory();
    if (import.allocation != nullptr) return import.allocation;
    erase_import(process, at);
    return nullptr;
  }
  throw Error(Status::kInvalidValue, "the pointer did not come from opening a handle, or has been closed already");
}

MemoryPool& import_pool(Call& call, int descriptor) {
  std::shared_ptr<SharedRegion> region = SharedRegion::open(descriptor, SharedRegion::Kind::kPool);
  require(region != nullptr, "the file descriptor is not that of an exported pool", Status::kUnknown);
  auto& pool = call.handles.make<MemoryPool>(region->device());
  pool.sharing = MemoryPool::Sharing::kImported;
  pool.region = std::move(region);
  return pool;
}

Address import_from_pool(Call& call, MemoryPool& pool, const MemoryHandle& handle) {
  require(pool.sharing == MemoryPool::Sharing::kImported, "the pool is not an imported one");
  // The data does not show which pool it is from, so programs try each in turn.
  if (!is_same_piece(pool.region->piece(), handle.pool)) throw Error::quiet(Status::kInvalidValue);
  const auto [allocation, is_new] = open_for(call, pool, handle);
  if (!is_new) return allocation.base;
  allocation.readers = pool.readers;
  allocation.writers = pool.writers;
  details_of(allocation).owner = Details::Owner::kProgram;
  details_of(allocation).pool = share(pool);
  pool.take(allocation.size);
  return allocation.base;
}

void forget_import(const memory::Allocation& allocation) { erase_import(allocation.exporter, allocation.base); }

void end_orphaned_imports() {
  for (auto& [process, exporter] : exporters()) {
    const bool has_exited = !wg::is_running(process);
    const uint64_t frees = exporter.imports.begin()->second.region->home()->board().frees;
    if (std::exchange(exporter.frees_seen, frees) == frees && !has_exited) continue;
    for (auto& [base, import] : exporter.imports) {
      // One whose own free is in a stream belongs to that task.
      if (import.allocation == nullptr || details_of(*import.allocation).free) continue;
      const std::optional<memory::Origin> freed = import.region->freed();
      if (!freed && !has_exited) continue;
      address_space().release(*std::exchange(import.allocation, nullptr),
                              freed.value_or(memory::Origin{.process = process}));
    }
  }
}

}  // namespace wg::device
