// Stands in front of PyTorch's caching allocator.
//
// That allocator packs tensors side by side and reuses their addresses at once, which hides overruns and stale
// pointers. So it only keeps the books here: it picks a block for each tensor as usual, with the user's settings,
// statistics and pools, and the tensor then gets an address of its own (tensor_memory.h). Each function that takes or
// gives an address is overridden, to translate between the two.
//
// PyTorch's exceptions pass through these functions, and our own copy of the C++ runtime cannot take part in that. So
// no object with a destructor may be alive during a call into PyTorch that can throw.
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "preload/hook.h"
#include "preload/loaded_object.h"
#include "preload/pytorch/abi.h"
#include "preload/pytorch/tensors.h"
#include "preload/pytorch/virtual_table.h"
#include "report/channel.h"
#include "support/error.h"

namespace wg::preload::pytorch {
namespace {

using Self = void*;
using Checkpoint = std::shared_ptr<void>;
using Addresses = std::unordered_set<void*>;
using Tracker = std::function<void(const TraceEntry&)>;
using Deleter = void (*)(Address);
using Word = uint64_t;

/// These only look a block up, whatever else they take and return.
constexpr std::array<std::string_view, 3> kLookUps = {"annotateMemory", "getBaseAllocation", "getContextForPointer"};

/// PyTorch's own functions. A pool's id is two words.
struct {
  Self self;
  void (*init)(Self, int devices);
  void (*attach_tracker)(Self, const Tracker&);
  DataPtr* (*allocate)(DataPtr*, Self, uint64_t bytes);
  Address (*raw_alloc)(Self, uint64_t bytes);
  Address (*raw_alloc_with_stream)(Self, uint64_t bytes, void* stream);
  void (*raw_delete)(Self, Address);
  Deleter (*raw_deleter)(Self);
  void (*record_stream)(Self, const DataPtr&, Stream);
  void* (*handle_of)(const Stream*);
  Stream (*current_stream)(int8_t device);
  Checkpoint* (*get_checkpoint)(Checkpoint*, Self, int device, Word, Word);
  CheckpointDelta* (*set_checkpoint)(CheckpointDelta*, Self, int device, const Checkpoint&);
  bool (*has_live_blocks)(Self, int device, Word, Word, const Addresses&);
  ShareableHandle* (*share)(ShareableHandle*, Self, Address);
  std::array<Word (*)(Word, Word, Word, Word), kLookUps.size()> look_ups;
} native;

Tensors& tensors() {
  static auto* const all = new Tensors;
  return *all;
}

thread_local Block latest_block;

/// With the allocator's lock held.
void trace(const TraceEntry& entry) {
  using Action = TraceEntry::Action;
  const Block block{entry.at, entry.bytes, entry.device, entry.stream, entry.pool[0] != 0 || entry.pool[1] != 0};
  if (entry.action == Action::kAlloc) latest_block = block;
  if (entry.action == Action::kSegmentAlloc) add_segment(block);
  if (entry.action == Action::kSegmentFree || entry.action == Action::kUnmap) remove_segment(block);
}

[[gnu::noinline]] void attach_tracker() { native.attach_tracker(native.self, trace); }

void init(Self self, int devices) {
  static bool has_tracker = false;
  native.init(self, devices);
  if (!std::exchange(has_tracker, true)) attach_tracker();
}

/// PyTorch's record of a thread's current streams is destroyed before the static tensors are.
thread_local bool has_lost_streams = false;

/// Call it once PyTorch has made that record, so that this one is destroyed first.
void watch_for_end_of_thread() {
  struct Watch {
    ~Watch() { has_lost_streams = true; }
  };
  thread_local const Watch watch;
}

/// The address for the block that has just been handed out, or 0 if the device is full.
[[gnu::noinline]] Address place(Address at, uint64_t bytes) {
  Block block = std::exchange(latest_block, {});
  if (block.at != at) return at;  // the cache is turned off, so it is an allocation already
  block.bytes = bytes;
  watch_for_end_of_thread();
  for (const Tensor& old : tensors().take_put_off(block)) free_tensor(old.placement.at, old.streams(), old.dropped);
  const Placement placement = place_tensor(block);
  if (placement.at != 0) tensors().add({placement, block});
  return placement.at;
}

template <class Allocate>
Address new_tensor(uint64_t bytes, Allocate allocate_block) {
  latest_block = {};
  const Address block = allocate_block(bytes);
  if (block == 0) return 0;
  if (const Address at = place(block, bytes)) return at;
  // Only the allocator can raise the exception that programs catch, and it does once its cache has no block to offer.
  native.raw_delete(native.self, block);
  for (;; bytes *= 2) native.raw_delete(native.self, allocate_block(bytes));
}

/// Code drops a tensor while another stream is current, and has the tensor's own stream wait only when it next turns to
/// that one. FSDP does so with gradients, and the warm-ups for graphs with their results. That is sound if the tensor's
/// own stream allocates nothing in the meantime, so such a free is judged at that stream's next allocation.
bool is_dropped_on_visit(const Tensor& tensor) {
  if (has_lost_streams) return false;
  const Stream stream = native.current_stream(static_cast<int8_t>(tensor.block.device));
  watch_for_end_of_thread();
  return !tensor.placement.uses_block && std::ranges::count(tensor.streams(), native.handle_of(&stream)) == 0;
}

/// Returns its block.
[[gnu::noinline]] Address end_tensor(Address at) {
  std::optional<Tensor> tensor = tensors().take(at);
  if (!tensor) return at;
  const Address block = tensor->block.at;
  if (is_dropped_on_visit(*tensor)) {
    tensor->dropped = binary::HostStack::capture();
    tensors().put_off(std::move(*tensor));
  } else if (tensor->placement.is_allocation) {
    free_tensor(at, tensor->streams(), {});
  }
  return block;
}

void delete_tensor(Address at) { native.raw_delete(native.self, end_tensor(at)); }

void stand_for(DataPtr& pointer, Address at) {
  pointer.data = pointer.context = at;
  pointer.deleter = delete_tensor;
}

DataPtr* allocate(DataPtr* result, Self self, uint64_t bytes) {
  stand_for(*result, new_tensor(bytes, [&](uint64_t size) { return native.allocate(result, self, size)->data; }));
  return result;
}

Address raw_alloc(Self self, uint64_t bytes) {
  return new_tensor(bytes, [&](uint64_t size) { return native.raw_alloc(self, size); });
}

Address raw_alloc_with_stream(Self self, uint64_t bytes, void* stream) {
  return new_tensor(bytes, [&](uint64_t size) { return native.raw_alloc_with_stream(self, size, stream); });
}

void raw_delete(Self /*self*/, Address at) { delete_tensor(at); }

Deleter raw_deleter(Self /*self*/) { return delete_tensor; }

/// The allocator would poll the stream before it reuses the block, and so order the host after all else in that stream.
/// It hears of the stream only where the block's bytes are in use.
void record_stream(Self self, const DataPtr& pointer, Stream stream) {
  DataPtr theirs = pointer;
  if (pointer.deleter == delete_tensor) {
    theirs.data = theirs.context = tensors().record_stream(pointer.data, native.handle_of(&stream));
    theirs.deleter = native.raw_deleter(self);
  }
  native.record_stream(self, theirs, stream);
}

// torch.compile's graph trees go back and forth between states of their pool.

[[gnu::noinline]] void save(const Checkpoint& checkpoint) {
  for (const Address at : tensors().save(checkpoint)) keep_tensor(at);
}

Checkpoint* get_checkpoint(Checkpoint* result, Self self, int device, Word first, Word second) {
  save(*native.get_checkpoint(result, self, device, first, second));
  return result;
}

CheckpointDelta* set_checkpoint(CheckpointDelta* result, Self self, int device, const Checkpoint& checkpoint) {
  native.set_checkpoint(result, self, device, checkpoint);
  for (Address& at : result->freed.items()) end_tensor(at = tensors().tensor_of(at));
  for (DataPtr& pointer : result->allocated.items()) stand_for(pointer, tensors().restore(checkpoint, pointer.data));
  return result;
}

[[gnu::noinline]] const Addresses& blocks_of(const Addresses& addresses) {
  thread_local Addresses blocks;
  blocks.clear();
  for (void* at : addresses) blocks.insert(reinterpret_cast<void*>(tensors().block_of(reinterpret_cast<Address>(at))));
  return blocks;
}

bool has_live_blocks(Self self, int device, Word first, Word second, const Addresses& expected) {
  return native.has_live_blocks(self, device, first, second, blocks_of(expected));
}

/// The allocator exports the block's segment, which does not hold the tensor's bytes. Its text is a version, a letter
/// for the kind of segment, and a cudaIpcMemHandle_t.
ShareableHandle* share(ShareableHandle* result, Self self, Address at) {
  constexpr uint64_t kPrefixBytes = 2, kHandleBytes = 64;
  const Address block = tensors().block_of(at);
  native.share(result, self, block);
  if (block == at) return result;
  if (result->size != kPrefixBytes + kHandleBytes || result->text[1] != 'c') {
    report::process_sink().gap({.message = "a tensor in this kind of segment cannot be shared with another process"});
  } else if (share_tensor(at, {result->text + kPrefixBytes, kHandleBytes})) {
    result->offset = 0;
  }
  return result;
}

/// The address is the second argument, or the third if the result is returned in memory.
template <size_t Index>
Word look_up(Word a, Word b, Word c, Word d) {
  Word& at = a == reinterpret_cast<Word>(native.self) ? b : c;
  at = tensors().block_of(at);
  return native.look_ups[Index](a, b, c, d);
}

template <size_t... Index>
void replace_look_ups(VirtualTable& table, std::index_sequence<Index...> /*all*/) {
  ((table.has(kLookUps[Index]) ? table.replace(kLookUps[Index], native.look_ups[Index], look_up<Index>) : void()), ...);
}

template <class T>
void find_exported(void* library, const char* name, T*& found) {
  found = reinterpret_cast<T*>(dlsym(library, name));
  if (found == nullptr) throw Unsupported(fmt::format("it has no `{}`", name));
}

void take_over(void* library) {
  void** variable = nullptr;
  find_exported(library, "_ZN3c104cuda20CUDACachingAllocator9allocatorE", variable);
  const std::optional<LoadedObject> object = loaded_object_at(static_cast<void*>(variable));
  if (!object) throw Unsupported("its allocator is in no library");
  static auto* const kept = new VirtualTable(*object, "3c104cuda20CUDACachingAllocator6Native22NativeCachingAllocator");
  VirtualTable& table = *kept;
  void* const allocator = *variable;
  if (!table.is_class_of(allocator)) return;  // the user has chosen one that makes an allocation for each tensor
  native.self = allocator;
  find_exported(library, "_ZNK3c104cuda10CUDAStream6streamEv", native.handle_of);
  find_exported(library, "_ZN3c104cuda20getCurrentCUDAStreamEa", native.current_stream);
  table.find("attachAllocatorTraceTracker", native.attach_tracker);
  table.replace("init", native.init, init);
  table.replace("allocate", native.allocate, allocate);
  table.replace("raw_alloc", native.raw_alloc, raw_alloc);
  table.replace("raw_alloc_with_stream", native.raw_alloc_with_stream, raw_alloc_with_stream);
  table.replace("raw_delete", native.raw_delete, raw_delete);
  table.replace("raw_deleter", native.raw_deleter, raw_deleter);
  table.replace("recordStream", native.record_stream, record_stream);
  table.replace("getCheckpointState", native.get_checkpoint, get_checkpoint);
  table.replace("setCheckpointPoolState", native.set_checkpoint, set_checkpoint);
  table.replace("checkPoolLiveAllocations", native.has_live_blocks, has_live_blocks);
  if (table.has("shareIpcHandle")) table.replace("shareIpcHandle", native.share, share);
  replace_look_ups(table, std::make_index_sequence<kLookUps.size()>());
  table.install(allocator);
}

}  // namespace
}  // namespace wg::preload::pytorch

// NOLINTBEGIN(readability-identifier-naming)

/// `library` is a handle for dlsym that reaches libc10_cuda. Call it before PyTorch first uses CUDA.
WG_EXPORT void warpgrindTakeOverAllocator(void* library) try {
  wg::preload::pytorch::take_over(library);
} catch (const std::exception& error) {
  wg::report::process_sink().gap(
      {.message = fmt::format("the bounds and lifetimes of tensors are not checked, since warpgrind does not fit this "
                              "build of PyTorch: {}",
                              error.what()),
       .help = "use a wheel of PyTorch 2.9 to 2.16, or set PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync"});
}

/// The address of the tensor that has this block, or the same address.
WG_EXPORT uint64_t warpgrindTensorOfBlock(uint64_t block) { return wg::preload::pytorch::tensors().tensor_of(block); }

// NOLINTEND(readability-identifier-naming)
