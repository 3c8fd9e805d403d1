#include "preload/pytorch/tensors.h"

#include <algorithm>
#include <utility>

namespace wg::preload::pytorch {

void Tensors::insert(Tensor tensor) {
  if (by_block_) (*by_block_)[tensor.block.at] = tensor.placement.at;
  live_.insert_or_assign(tensor.placement.at, std::move(tensor));
}

void Tensors::add(Tensor tensor) {
  const std::scoped_lock lock(mutex_);
  insert(std::move(tensor));
}

std::optional<Tensor> Tensors::take(Address at) {
  const std::scoped_lock lock(mutex_);
  auto found = live_.extract(at);
  if (!found) return std::nullopt;
  if (by_block_) by_block_->erase(found.mapped().block.at);
  return std::move(found.mapped());
}

Address Tensors::record_stream(Address at, void* stream) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(at);
  if (found == live_.end()) return at;
  Tensor& tensor = found->second;
  if (std::ranges::count(tensor.streams(), stream) == 0) {
    if (tensor.users.empty()) tensor.users.push_back(tensor.block.stream);
    tensor.users.push_back(stream);
  }
  return tensor.placement.uses_block ? tensor.block.at : 0;
}

void Tensors::put_off(Tensor tensor) {
  const std::scoped_lock lock(mutex_);
  put_off_[{tensor.block.device, tensor.block.stream}].push_back(std::move(tensor));
  has_put_off_ = true;
}

std::vector<Tensor> Tensors::take_put_off(const Block& block) {
  if (!has_put_off_) return {};
  const std::scoped_lock lock(mutex_);
  auto found = put_off_.extract({block.device, block.stream});
  has_put_off_ = !put_off_.empty();
  return found ? std::move(found.mapped()) : std::vector<Tensor>();
}

Address Tensors::block_of(Address tensor) const {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(tensor);
  return found != live_.end() ? found->second.block.at : tensor;
}

Address Tensors::tensor_of(Address block) {
  const std::scoped_lock lock(mutex_);
  if (!by_block_) {
    by_block_.emplace();
    for (const auto& [at, tensor] : live_) (*by_block_)[tensor.block.at] = at;
  }
  const auto found = by_block_->find(block);
  return found != by_block_->end() ? found->second : block;
}

std::vector<Address> Tensors::save(const std::shared_ptr<void>& checkpoint) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(checkpoints_, [](const auto& each) { return each.first.expired(); });
  ByBlock& saved = checkpoints_[checkpoint];
  std::vector<Address> addresses;
  for (const auto& [at, tensor] : live_) {
    if (!tensor.block.in_private_pool) continue;
    saved[tensor.block.at] = tensor;
    if (tensor.placement.is_allocation) addresses.push_back(tensor.placement.at);
  }
  return addresses;
}

Address Tensors::restore(const std::shared_ptr<void>& checkpoint, Address block) {
  const std::scoped_lock lock(mutex_);
  const ByBlock& saved = checkpoints_[checkpoint];
  const auto found = saved.find(block);
  if (found == saved.end()) return block;
  insert(found->second);
  return found->second.placement.at;
}

}  // namespace wg::preload::pytorch
