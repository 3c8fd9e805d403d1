// The forms of tcgen05 that no library's test reaches, against the manual's words.
//@ nvcc: -gencode=arch=compute_103a,code=compute_103a --extended-lambda
//@ options: --arch sm_103a
//@ scenarios: half_of_the_lanes weight_stationary zero_columns options gaps_meet_infinity extreme_scales
//@ scenarios: copies shifts reductions
#include <cmath>
#include <functional>

#include "tcgen05.h"

constexpr int kColumns = 128;

/// A block's memories, before and after the kernel.
struct Image {
  uint32_t cells[128][kColumns];
  alignas(16) uint8_t a[4096], b[8192];
  uint32_t results[128][4];
};
__managed__ Image image;

/// Runs `issue(base, a, b)` in one thread, or with `kWarps` in all, on a copy of the image.
template <bool kWarps, class Issue>
__global__ void on_image(Issue issue) {
  __shared__ alignas(128) uint8_t a[sizeof image.a], b[sizeof image.b];
  __shared__ uint64_t done;
  __shared__ uint32_t base;
  const int t = threadIdx.x;
  for (int i = t; i < sizeof b; i += 128) b[i] = image.b[i], a[i % sizeof a] = image.a[i % sizeof a];
  if (t == 0) ptx::mbarrier_init(&done, 1);
  __syncwarp();
  if (warp_index() == 0) allocate(&base, kColumns);
  ptx::fence_proxy_async();
  __syncthreads();
#pragma unroll 1
  for (int column = 0; column < kColumns; ++column) store(own(base + column), image.cells[t][column]);
  wait_for_stores();
  __syncthreads();
  if (kWarps || t == 0) issue(base, a, b);
  if (t == 0) commit(&done);
  wait(&done);
  __syncwarp();
#pragma unroll 1
  for (int column = 0; column < kColumns; ++column) image.cells[t][column] = load(own(base + column));
  __syncthreads();
  if (warp_index() == 0) deallocate(base, kColumns);
}

#define ISSUE(warps, ...)                                                                                   \
  do {                                                                                                      \
    on_image<warps><<<1, 128>>>([] __device__(uint32_t d, const uint8_t* a, const uint8_t* b) { __VA_ARGS__; }); \
    OK(cudaDeviceSynchronize());                                                                            \
  } while (false)

uint32_t bits(float value) { return reinterpret_cast<uint32_t&>(value); }
/// Of a byte of a row, as `describe` lays them out.
int place(int row, int byte, int row_bytes = 32) { return row / 8 * 8 * row_bytes + byte / 16 * 128 + row % 8 * 16 + byte % 16; }
void put_bf16(uint8_t* matrix, int row, int k, float value, int row_bytes = 32) {
  reinterpret_cast<uint16_t&>(matrix[place(row, 2 * k, row_bytes)]) = bits(value) >> 16;
}

float a_at(int row, int k) { return (row * 3 + k) % 7 - 3; }
float b_at(int column, int k) { return (column * 5 + k * 2) % 11 - 5; }
float product_at(int row, int column) {
  float sum = 0;
  for (int k = 0; k < 16; ++k) sum += a_at(row, k) * b_at(column, k);
  return sum;
}

constexpr float kBefore = 1024;
void set_up_bf16() {
  for (int i = 0; i < 128 * 16; ++i) put_bf16(image.a, i / 16, i % 16, a_at(i / 16, i % 16));
  for (int i = 0; i < 256 * 16; ++i) put_bf16(image.b, i / 16, i % 16, b_at(i / 16, i % 16));
  for (auto& lane : image.cells) std::fill_n(lane, kColumns, bits(kBefore));
}
void expect_cells(int columns, const std::function<uint32_t(int, int)>& wanted) {
  for (int lane = 0; lane < 128; ++lane) {
    for (int column = 0; column < columns; ++column) EXPECT(image.cells[lane][column] == wanted(lane, column));
  }
}
constexpr uint32_t kBf16 = kIntoF32 | kOfBf16;

SCENARIO(half_of_the_lanes) {
  set_up_bf16();
  ISSUE(false, multiply(d + (16 << 16), describe(a), describe(b), kBf16 | shape(64, 24), false));
  expect_cells(32, [](int lane, int column) { return bits(lane % 32 < 16 || column >= 24 ? kBefore : product_at(lane / 32 * 16 + lane % 16, column)); });
}

DEVICE void multiply_stationary(uint32_t d, const void* a, const void* b, uint32_t form, uint64_t zero_columns) {
  asm volatile("tcgen05.mma.ws.cta_group::1.kind::f16.collector::b1::fill [%0], %1, %2, %3, 0, %4;" ::"r"(d), "l"(describe(a)), "l"(describe(b)), "r"(form),
               "l"(zero_columns) : "memory");
}
SCENARIO(weight_stationary) {
  set_up_bf16();
  ISSUE(false, multiply_stationary(d, a, b, kBf16 | shape(64, 128), 0), multiply_stationary(d + 64, a, b, kBf16 | shape(32, 256), 0));
  expect_cells(128, [](int lane, int column) {
    return bits(column < 64 ? product_at(lane % 64, lane / 64 * 64 + column) : product_at(lane % 32, lane / 32 * 64 + column - 64));
  });
}
/// The manual's fourth example, whose masks read from the right.
SCENARIO(zero_columns) {
  set_up_bf16();
  ISSUE(false, multiply_stationary(d, a, b, kBf16 | shape(32, 64), 0x02'03'02'83'01'02'01'00));
  expect_cells(12, [](int lane, int column) {
    const uint32_t masks[] = {0b00'111'0000'111, 0b000'111'0000'11, 0b111'0000'111'00, 0b11'0000'111'000};
    return bits((masks[lane / 32] >> column & 1) != 0 ? 0 : product_at(lane % 32, lane / 32 * 16 + column + 2));
  });
}

/// A negated, the accumulator divided by 8, and lanes 1 and 127 left as they are.
SCENARIO(options) {
  set_up_bf16();
  ISSUE(false, asm volatile("tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, {%4, %5, %5, %6}, 1, 3;" ::"r"(d), "l"(describe(a)), "l"(describe(b)),
                            "r"(kBf16 | 1 << 13 | shape(128, 8)), "r"(2), "r"(0), "r"(1U << 31) : "memory"));
  expect_cells(8, [](int lane, int column) { return bits(lane == 1 || lane == 127 ? kBefore : kBefore / 8 - product_at(lane, column)); });
}

/// A sparse A keeps the first two of each four, and B has infinities only in the others.
SCENARIO(gaps_meet_infinity) {
  set_up_bf16();
  for (int i = 0; i < 8 * 32; ++i) put_bf16(image.b, i / 32, i % 32, i % 4 < 2 ? b_at(i / 32, i % 32 / 4 * 2 + i % 2) : INFINITY, 64);
  for (auto& lane : image.cells) lane[64] = 0x44444444;
  ISSUE(false, asm volatile("tcgen05.mma.sp.cta_group::1.kind::f16 [%0], %1, %2, [%0 + 64], %3, 0;" ::"r"(d), "l"(describe(a)), "l"(describe(b, 128, 512)),
                            "r"(kBf16 | 1 << 2 | shape(128, 8)) : "memory"));
  expect_cells(8, [](int lane, int column) { return bits(product_at(lane, column)); });
}

/// 448 times 2^127 is no f32, but the product with 2^-127 is.
SCENARIO(extreme_scales) {
  memset(image.a, 0x7e, sizeof image.a);
  memset(image.b, 0x38, sizeof image.b);
  for (auto& lane : image.cells) std::fill_n(lane + 64, 4, 254 << 8), lane[68] = 0xff00ffff;
  ISSUE(false, asm volatile("tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.block32 [%0], %1, %2, %3, [%0 + 64], [%0 + 68], 0;" ::"r"(d), "l"(describe(a)),
                            "l"(describe(b)), "r"(1 << 29 | 1 << 23 | 2 << 4 | shape(128, 8)) : "memory"));
  expect_cells(8, [](int, int) { return bits(448 * 32); });
}

void number_everything() {
  for (int i = 0; i < 128 * 8; ++i) reinterpret_cast<uint32_t&>(image.a[place(i / 8, i % 8 * 4)]) = i / 8 << 8 | i % 8;
  for (int i = 0; i < 128 * kColumns; ++i) image.cells[i / kColumns][i % kColumns] = 1 << 16 | i / kColumns << 8 | i % kColumns;
}
#define COPY(form, address, from) asm volatile("tcgen05.cp.cta_group::1." form " [%0], %1;" ::"r"(address), "l"(describe(from)) : "memory")
SCENARIO(copies) {
  number_everything();
  for (int i = 0; i < sizeof image.b; ++i) image.b[i] = i * 37 + i / 16;
  ISSUE(false, COPY("128x256b", d, a); COPY("64x128b.warpx2::02_13", d + 8, a); COPY("64x128b.warpx2::01_23", d + 12, a); COPY("32x128b.warpx4", d + 16, a);
        COPY("128x128b.b8x16.b4x16_p64", d + 20, b); COPY("128x128b.b8x16.b6x16_p32", d + 24, b));
  expect_cells(28, [](int lane, int column) -> uint32_t {
    if (column < 8) return lane << 8 | column;
    if (column < 20) return (column < 12 ? lane % 64 : column < 16 ? lane / 64 * 32 + lane % 32 : lane % 32) << 8 | column % 4;
    const int width = column < 24 ? 4 : 6;
    uint32_t word = 0;
    for (int bit = 0; bit < 4 * width; ++bit) {
      const int from = column % 4 * 4 * width + bit;
      word |= (image.b[place(lane, from / 8)] >> from % 8 & 1) << (bit / width * 8 + bit % width + 6 - width);
    }
    return word;
  });
}

/// Each quarter moves up by a row, and a copy then fills its last.
SCENARIO(shifts) {
  number_everything();
  ISSUE(false, asm volatile("tcgen05.shift.cta_group::1.down [%0];" ::"r"(d) : "memory"); COPY("4x256b", d + (31 << 16), a));
  expect_cells(9, [](int lane, int column) -> uint32_t {
    return column == 8 ? 1 << 16 | lane << 8 | column : lane % 32 == 31 ? lane / 32 << 8 | column : 1 << 16 | (lane + 1) << 8 | column;
  });
}

#define REDUCE(form, index)                                                                                                       \
  {                                                                                                                               \
    uint32_t r[4];                                                                                                                \
    asm volatile("tcgen05.ld.red.sync.aligned.32x32b.x4." form " {%0, %1, %2, %3}, %4, [%5];"                                     \
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]), "=r"(image.results[threadIdx.x][index]) : "r"(own(d)) : "memory"); \
  }
SCENARIO(reductions) {
  for (int lane = 0; lane < 128; ++lane) {
    const float values[] = {2, -3.5F - lane, lane % 2 != 0 ? NAN : 1, 0.5};
    for (int column = 0; column < 4; ++column) image.cells[lane][column] = bits(values[column]);
  }
  ISSUE(true, REDUCE("max.f32", 0) REDUCE("max.abs.NaN.f32", 1) REDUCE("min.s32", 2) REDUCE("min.u32", 3));
  for (int lane = 0; lane < 128; ++lane) {
    const uint32_t* found = image.results[lane];
    EXPECT(found[0] == bits(2) && found[1] == (lane % 2 != 0 ? 0x7fffffff : bits(3.5F + lane)));
    EXPECT(found[2] == bits(-3.5F - lane) && found[3] == bits(0.5));
  }
}
