// Which block of the caching allocator each live tensor stands for. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "preload/pytorch/tensor_memory.h"
#include "support/spin_lock.h"

namespace wg::preload::pytorch {

struct Tensor {
  /// As free_tensor takes them.
  std::span<void* const> streams() const { return users.empty() ? std::span(&block.stream, 1) : users; }

  Placement placement;
  Block block;
  std::vector<void*> users;   // empty while only its own stream uses it
  binary::HostStack dropped;  // if its free has been put off
};

class Tensors {
 public:
  void add(Tensor tensor);
  std::optional<Tensor> take(Address at);
  /// Returns the tensor's block if the allocator must hear of the stream too, and else 0.
  Address record_stream(Address at, void* stream);

  /// Keeps a tensor that has been taken, until `take_put_off` is given a block of its stream.
  void put_off(Tensor tensor);
  std::vector<Tensor> take_put_off(const Block& block);

  // Each of these returns its argument if that is not the start of such a thing.
  Address block_of(Address tensor) const;
  Address tensor_of(Address block);

  /// Remembers the tensors of private pools for as long as `checkpoint` lives, and returns their addresses.
  std::vector<Address> save(const std::shared_ptr<void>& checkpoint);
  /// Brings back the tensor that had the block at the checkpoint, and returns its address.
  Address restore(const std::shared_ptr<void>& checkpoint, Address block);

 private:
  using ByBlock = std::unordered_map<Address, Tensor>;

  void insert(Tensor tensor);

  mutable SpinLock mutex_;
  std::atomic<bool> has_put_off_ = false;
  std::unordered_map<Address, Tensor> live_;                      // by their own addresses
  std::optional<std::unordered_map<Address, Address>> by_block_;  // made when it is needed, which is seldom
  std::map<std::pair<int, void*>, std::vector<Tensor>> put_off_;  // by device and stream
  std::map<std::weak_ptr<void>, ByBlock, std::owner_less<>> checkpoints_;
};

}  // namespace wg::preload::pytorch
