// A bit for every byte of an allocation, for an operation that touches scattered bytes of it again and again. Setting
// one then takes no search for its page.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

#include "check/common/footprint.h"
#include "check/common/spans.h"

namespace wg::check {

class DenseBits {
 public:
  /// An allocation's addresses.
  struct Extent {
    memory::Address base = 0;
    uint64_t size = 0;

    uint64_t pages() const { return size / Footprint::kPageBytes + 2; }
  };

  /// calloc leaves the pages untouched that the worker never comes to.
  DenseBits(Extent allocation, const Footprint::Touch& what)
      : what_(what),
        first_page_(allocation.base / Footprint::kPageBytes * Footprint::kPageBytes),
        is_used_(allocation.pages()),
        bits_(static_cast<Footprint::PageBits*>(std::calloc(is_used_.size(), sizeof(Footprint::PageBits))), std::free) {
    if (!bits_) throw std::bad_alloc();
  }

  /// Each lane's bytes must lie within one word of bits.
  void set(memory::Address origin, const Spans::Offsets& offsets, engine::LaneMask lanes, uint32_t bytes) {
    const uint64_t start = origin - first_page_, ones = ~uint64_t{0} >> (64 - bytes);
    uint64_t* const words = bits_->data();
    uint8_t* const is_used = is_used_.data();
    for (const unsigned lane : engine::lanes_of(lanes)) {
      const uint64_t at = start + offsets[lane];
      words[at / 64] |= ones << at % 64;
      is_used[at / Footprint::kPageBytes] = 1;
    }
  }

  /// Adds its touches, which point into what is returned.
  std::shared_ptr<const void> hand_over(Footprint& footprint) const {
    for (uint64_t page = 0; page < is_used_.size(); ++page) {
      if (is_used_[page] == 0) continue;
      Footprint::Touch& touch = footprint.touches.emplace_back(what_);
      touch.page = first_page_ + page * Footprint::kPageBytes;
      touch.bits = bits_.get() + page;
      ++footprint.bit_pages;
    }
    return bits_;
  }

 private:
  Footprint::Touch what_;
  memory::Address first_page_;
  std::vector<uint8_t> is_used_;
  std::shared_ptr<Footprint::PageBits> bits_;
};

}  // namespace wg::check
