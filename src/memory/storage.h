// The host memory behind an allocation.
#pragma once

#include <cstdint>
#include <memory>

#include "memory/allocation.h"

namespace wg::memory {

inline constexpr uint64_t kPageBytes = 4096;

constexpr uint64_t round_down(uint64_t value, uint64_t step) { return value - value % step; }
constexpr uint64_t round_up(uint64_t value, uint64_t step) { return round_down(value + step - 1, step); }

/// Zeroed bytes, 64-byte aligned, that cost nothing until they are touched. Throws std::bad_alloc.
std::shared_ptr<uint8_t> zeroed_storage(uint64_t size);

/// Whether such storage lies in whole pages that hold nothing else, so that other pages can be mapped in their place.
bool has_own_pages(uint64_t size);

/// What device memory holds until it is written: NaN in every floating-point type, and -1 in every integer.
inline constexpr uint8_t kUnwrittenByte = 0xff;

/// As zeroed_storage, but filled with kUnwrittenByte. Of a large range only the two ends are, since programs reserve
/// far more than they touch.
std::shared_ptr<uint8_t> unwritten_storage(uint64_t size);

/// Maps zeroed pages at `view` for the program, and returns a second mapping of them. Null if the system refuses.
std::shared_ptr<uint8_t> shared_storage(Address view, uint64_t size);
/// Takes the program's mapping away. The second one stays.
void close_view(Address view, uint64_t size);

/// Says that every byte of the range is about to be written, so that huge pages waste nothing there.
void expect_full_write(uint8_t* start, uint64_t size);

/// Zeroes part of what zeroed_storage returned, and stops paying for its whole pages.
void zero_lazily(uint8_t* start, uint64_t size);

}  // namespace wg::memory
