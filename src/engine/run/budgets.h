// How long work runs before other work gets a turn.
#pragma once

#include <cstdint>

namespace wg::engine {

// A fuzzer runs one slice of each kernel, and many of its kernels never end.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr unsigned kBudgetCut = 5;
#else
constexpr unsigned kBudgetCut = 0;
#endif

// In warp operations. A launch that ends within the first budget wakes no other thread, and always runs the same way.
constexpr uint64_t kSerialBudget = 1 << 15 >> kBudgetCut;
constexpr uint64_t kSliceBudget = 1 << 22 >> 2 * kBudgetCut;
constexpr uint64_t kVisitOperations = 1 << 16 >> kBudgetCut;

/// The backward branches of a warp's turn.
constexpr uint32_t kFuel = 1024 >> kBudgetCut;

}  // namespace wg::engine
