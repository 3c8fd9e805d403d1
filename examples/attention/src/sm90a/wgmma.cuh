// Asynchronous matrix products by a warpgroup: D = A B^T, or D += A B^T. D has 64 rows, a Fragment in each warp.
//
// A product owns its registers and its tiles from `start_product` until a `finish_products` that covers it.
#pragma once

#include "common/tile.cuh"

namespace attention::sm90a {

enum class Mode { kSet, kAdd };

/// Where 16 terms of the sum lie (PTX ISA, "Matrix Descriptor Format"). Its fields count units of 16 bytes.
template <class T, int kRows, int kColumns, bool kTransposed>
DEVICE uint64_t descriptor(Operand<T, kRows, kColumns, kTransposed> operand, int depth) {
  constexpr uint32_t kPanelBytes = kRows * kPanelRowBytes;
  constexpr uint64_t kSwizzle128 = 1;
  const auto offset = [](uint32_t row, uint32_t column) {
    return (column / kPanelColumns * kPanelBytes + row * kPanelRowBytes + column % kPanelColumns * 2) / 16;
  };
  const uint32_t origin = shared_address(&operand.tile) % (1 << 18) / 16;
  const uint32_t start = kTransposed ? origin + offset(0, operand.first) + offset(depth, 0)
                                     : origin + offset(operand.first, 0) + offset(0, depth);
  return kSwizzle128 << 62 | uint64_t{kSwizzleBytes / 16} << 32 | (start + (kPanelBytes / 16 << 16));
}

// The instruction names each of its 32 or 64 accumulator registers, and only macros can spell that for asm.
// clang-format off
#define D8(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), \
              "+f"(d[i + 4]), "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define D32(i) D8(i), D8(i + 8), D8(i + 16), D8(i + 24)
#define NAMES_0_TO_31 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
                      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_32_TO_63 "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
                       "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define WGMMA_64(type, operands, ...) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type " {" NAMES_0_TO_31 "}, " operands \
               : D32(0) : __VA_ARGS__)
#define WGMMA_128(type, operands, ...) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type \
               " {" NAMES_0_TO_31 ", " NAMES_32_TO_63 "}, " operands : D32(0), D32(32) : __VA_ARGS__)
#define WGMMA(operands_64, operands_128, ...) \
  static_assert(kColumns == 64 || kColumns == 128); \
  if constexpr (kColumns == 64 && kIsHalf<T>) WGMMA_64("f16", operands_64, __VA_ARGS__); \
  if constexpr (kColumns == 64 && !kIsHalf<T>) WGMMA_64("bf16", operands_64, __VA_ARGS__); \
  if constexpr (kColumns == 128 && kIsHalf<T>) WGMMA_128("f16", operands_128, __VA_ARGS__); \
  if constexpr (kColumns == 128 && !kIsHalf<T>) WGMMA_128("bf16", operands_128, __VA_ARGS__)

template <class T, bool kAdd, bool kTransposeA, bool kTransposeB, int kColumns>
DEVICE void wgmma(Fragment<kColumns>& d, uint64_t a, uint64_t b) {
  WGMMA("%32, %33, %34, 1, 1, %35, %36;",
        "%64, %65, %66, 1, 1, %67, %68;",
        "l"(a), "l"(b), "n"(int{kAdd}), "n"(int{kTransposeA}), "n"(int{kTransposeB}));
}

template <class T, bool kAdd, bool kTransposeB, int kColumns>
DEVICE void wgmma(Fragment<kColumns>& d, const uint32_t* a, uint64_t b) {
  WGMMA("{%32, %33, %34, %35}, %36, %37, 1, 1, %38;",
        "{%64, %65, %66, %67}, %68, %69, 1, 1, %70;",
        "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int{kAdd}), "n"(int{kTransposeB}));
}
// clang-format on
#undef D8
#undef D32
#undef NAMES_0_TO_31
#undef NAMES_32_TO_63
#undef WGMMA_64
#undef WGMMA_128
#undef WGMMA

/// The compiler takes a wgmma's results to be ready at once, and may move arithmetic across a fence or a wait. It does
/// keep volatile statements in order, so one that claims to change the registers holds their uses on its side.
template <int kColumns>
DEVICE void pin(Fragment<kColumns>& fragment) {
#pragma unroll
  for (float& value : fragment.values) asm volatile("" : "+f"(value));
}

template <class T, int kColumns>
DEVICE void pin(Packed<T, kColumns>& packed) {
#pragma unroll
  for (uint32_t& pair : packed.pairs) asm volatile("" : "+r"(pair));
}

/// 16 terms of the sum, with A in shared memory.
template <bool kAdd, bool kTransposeB, int kColumns, class T, int kTileRows, int kTileColumns, bool kTransposeA>
DEVICE void product_step(Fragment<kColumns>& d, Operand<T, kTileRows, kTileColumns, kTransposeA> a, uint64_t b,
                         int depth) {
  wgmma<T, kAdd, kTransposeA, kTransposeB>(d, descriptor(a, depth), b);
}

/// The same, with A in registers.
template <bool kAdd, bool kTransposeB, int kColumns, class T, int kDepth>
DEVICE void product_step(Fragment<kColumns>& d, const Packed<T, kDepth>& a, uint64_t b, int depth) {
  wgmma<T, kAdd, kTransposeB>(d, &a.pairs[depth / 4], b);
}

template <Mode kMode, int kColumns, class A, class T, int kTileRows, int kTileColumns, bool kTransposed>
DEVICE void start_product(Fragment<kColumns>& d, A&& a, Operand<T, kTileRows, kTileColumns, kTransposed> b) {
  if constexpr (kMode == Mode::kAdd) pin(d);
  if constexpr (requires { a.pairs; }) pin(a);
  asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
  product_step<kMode == Mode::kAdd, kTransposed>(d, a, descriptor(b, 0), 0);
#pragma unroll
  for (int depth = 16; depth < b.kDepth; depth += 16)
    product_step<true, kTransposed>(d, a, descriptor(b, depth), depth);
  asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

/// Waits for all but the `kPending` products that were started last. `results` are those that this makes ready.
template <int kPending, class... Results>
DEVICE void finish_products(Results&... results) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(kPending) : "memory");
  (pin(results), ...);
}

}  // namespace attention::sm90a
