// CuTe's own wrappers of the new matrix instructions, each given its registers as CuTe's tables of layouts say.
#include <cstdio>
#include <cute/tensor.hpp>
// clang-format off
#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/atom/mma_traits_sm120.hpp>
#include <cute/atom/mma_traits_sm120_sparse.hpp>
// clang-format on
#include <random>
#include <vector>

using namespace cute;

std::minstd_rand generator(1);

struct Lane {
  uint32_t a[4], b[4], metadata, a_scales, b_scales;
  float d[4];
};
__managed__ Lane lanes[32];
__managed__ __align__(16) uint32_t memory[32][4];

uint32_t bits_at(const uint32_t* words, int start, int count) {
  uint32_t bits = 0;
  for (int i = 0; i < count; ++i) bits |= (words[(start + i) / 32] >> (start + i) % 32 & 1) << i;
  return bits;
}

void put_bits(uint32_t* words, int start, uint32_t bits) { words[start / 32] |= bits << start % 32; }

// Products.

template <class Op, bool kSparse, class Scale>
__global__ void multiply() {
  Lane& l = lanes[threadIdx.x];
  const auto call = [&](auto... rest) {
    if constexpr (kSparse) {
      Op::fma(l.d[0], l.d[1], l.d[2], l.d[3], l.a[0], l.a[1], l.a[2], l.a[3], l.b[0], l.b[1], l.b[2], l.b[3], 1, 1, 1, 1,
              l.metadata, rest...);
    } else {
      Op::fma(l.d[0], l.d[1], l.d[2], l.d[3], l.a[0], l.a[1], l.a[2], l.a[3], l.b[0], l.b[1], 1, 1, 1, 1, rest...);
    }
  };
  if constexpr (is_void_v<Scale>) {
    call();
  } else {
    call(l.a_scales, l.b_scales);
  }
}

/// Random encodings of numbers from `low` to `high`.
template <class T>
std::vector<T> numbers(int count, float low, float high) {
  std::vector<T> values;
  while (values.size() < count) values.emplace_back(std::uniform_real_distribution(low, high)(generator));
  return values;
}

/// As it lies in a field of `bits` bits.
template <class T>
uint32_t encoded(T value, int bits) {
  return (value.raw() & ((1 << sizeof_bits_v<T>) - 1)) << (sizeof_bits_v<T> == 4 && bits == 8 ? 2 : 0);
}

template <class Op, class A, class B, class Scale = void, int kBlock = 0>
void check_product(const char* name) {
  using Traits = MMA_Traits<Op>;
  constexpr int kK = size<2>(typename Traits::Shape_MNK{});
  constexpr bool kSparse = extent<typename Op::BRegisters>::value == 4;
  constexpr int kBits = (kSparse ? 512 : 256) / kK, kUnit = 8 / kBits;  // a sparse row keeps two of four units
  const std::vector<A> a = numbers<A>(16 * kK, -6, 6);
  const std::vector<B> b = numbers<B>(8 * kK, -6, 6);
  std::vector<double> left(16 * kK), right(8 * kK);  // with the row, or the column, innermost
  std::vector<int> picks(16 * kK);                   // at the start of four units: the two that are kept
  for (int& pick : picks) pick = std::array{0b0100, 0b1000, 0b1001, 0b1100, 0b1101, 0b1110}[generator() % 6];
  memset(lanes, 0, sizeof(lanes));
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 128 / kBits; ++i) {
      int at = typename Traits::ALayout{}(lane, kSparse ? i / (2 * kUnit) * 4 * kUnit : i);
      if (kSparse) at += 16 * ((picks[at] >> 2 * (i / kUnit % 2) & 3) * kUnit + i % kUnit);
      put_bits(lanes[lane].a, i * kBits, encoded(a[at], kBits));
      left[at] = static_cast<float>(a[at]);
    }
    for (int i = 0; i < kK / 4; ++i) {
      const int at = typename Traits::BLayout{}(lane, i);
      put_bits(lanes[lane].b, i * kBits, encoded(b[at], kBits));
      right[at] = static_cast<float>(b[at]);
    }
    if constexpr (kSparse) {
      for (int i = 0; i < 8; ++i) lanes[lane].metadata |= picks[typename Traits::ELayout{}(lane, 4 * kUnit * i)] << 4 * i;
    }
  }
  if constexpr (!is_void_v<Scale>) {
    const auto scale = [&](std::vector<double>& matrix, int lines, auto layout, uint32_t Lane::*bytes) {
      const std::vector<Scale> scales = numbers<Scale>(lines * kK, 0.1, 4);
      for (int at = 0; at < lines * kK; ++at)
        matrix[at] *= static_cast<float>(scales[at / lines / kBlock * kBlock * lines + at % lines]);
      for (int lane = 0; lane < 32; ++lane) {
        for (int i = 0; i < kK / kBlock; ++i) lanes[lane].*bytes |= scales[layout(lane, i * kBlock)].raw() << 8 * i;
      }
    };
    scale(left, 16, typename Traits::SFALayout{}, &Lane::a_scales);
    scale(right, 8, typename Traits::SFBLayout{}, &Lane::b_scales);
  }
  multiply<Op, kSparse, Scale><<<1, 32>>>();
  cudaDeviceSynchronize();
  int wrong = 0;
  for (int i = 0; i < 128; ++i) {
    const int at = typename Traits::CLayout{}(i / 4, i % 4);
    double sum = 1;
    for (int k = 0; k < kK; ++k) sum += left[16 * k + at % 16] * right[8 * k + at / 16];
    wrong += !(std::abs(lanes[i / 4].d[i % 4] - sum) <= 1e-3);
  }
  std::printf("%s: %d wrong\n", name, wrong);
}

// Moves between shared memory and registers.

template <class Op, bool kLoads, int... I>
__global__ void move(int_sequence<I...>) {
  __shared__ uint128_t rows[32];
  auto& global_row = reinterpret_cast<uint128_t&>(memory[threadIdx.x]);
  rows[threadIdx.x] = global_row;
  __syncwarp();
  if constexpr (kLoads) {
    Op::copy(rows[threadIdx.x], lanes[threadIdx.x].a[I]...);
  } else {
    Op::copy(lanes[threadIdx.x].a[I]..., rows[threadIdx.x]);
  }
  __syncwarp();
  global_row = rows[threadIdx.x];
}

/// The layouts give each bit of a row, and of a lane's registers, its place in a common order. They count an element of
/// `kBits` bits as the byte that it becomes.
template <class Op, bool kLoads, int kBits = 8>
void check_move(const char* name) {
  using Traits = Copy_Traits<Op>;
  using RowLayout = conditional_t<kLoads, typename Traits::SrcLayout, typename Traits::DstLayout>;
  using RegisterLayout = typename Traits::RefLayout;
  constexpr int kCount = size<1>(RegisterLayout{}) / 32;
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 4; ++i) {
      lanes[lane].a[i] = generator() ^ generator() << 8;
      memory[lane][i] = generator() ^ generator() << 8;
    }
  }
  move<Op, kLoads><<<1, 32>>>(make_int_sequence<kCount>{});
  cudaDeviceSynchronize();
  std::vector<uint32_t> elements(4096);
  for (int i = 0; i < 128 * kCount; ++i)
    elements[RowLayout{}(i / 16, i % 16 * 8)] = bits_at(memory[i / 16], i % 16 * kBits, kBits);
  int wrong = 0;
  for (int i = 0; i < 128 * kCount; ++i)
    wrong += bits_at(lanes[i % 32].a, i / 32 * 8, 8) != elements[RegisterLayout{}(i % 32, i / 32 * 8)];
  std::printf("%s: %d wrong\n", name, wrong);
}

int main() {
  using e4m3 = float_e4m3_t;
  using e5m2 = float_e5m2_t;
  using e3m2 = float_e3m2_t;
  using e2m3 = float_e2m3_t;
  using e2m1 = float_e2m1_t;
  using ue8m0 = float_ue8m0_t;
  using ue4m3 = float_ue4m3_t;
  using SM120::BLOCKSCALED::SM120_16x8x32_TN_VS, SM120::BLOCKSCALED::SM120_16x8x64_TN_VS;
  using SM120::BLOCKSCALED::SPARSE::SM120_SPARSE_16x8x64_TN_VS, SM120::BLOCKSCALED::SPARSE::SM120_SPARSE_16x8x128_TN_VS;
  using SM120::SPARSE::SM120_SPARSE_16x8x64_TN;
  check_product<SM120_16x8x32_TN<e2m1, e2m3, float>, e2m1, e2m3>("f8f6f4");
  check_product<SM120_16x8x32_TN<e3m2, e5m2, float>, e3m2, e5m2>("f8f6f4");
  check_product<SM120_16x8x32_TN_VS<e4m3, e4m3, float, ue8m0, 32>, e4m3, e4m3, ue8m0, 32>("mxf8f6f4");
  check_product<SM120_16x8x32_TN_VS<e2m1, e2m1, float, ue8m0, 32>, e2m1, e2m1, ue8m0, 32>("mxf8f6f4");
  check_product<SM120_16x8x64_TN_VS<e2m1, e2m1, float, ue8m0, 32>, e2m1, e2m1, ue8m0, 32>("mxf4");
  check_product<SM120_16x8x64_TN_VS<e2m1, e2m1, float, ue4m3, 16>, e2m1, e2m1, ue4m3, 16>("nvf4");
  check_product<SM120_SPARSE_16x8x64_TN<e2m1, e3m2, float>, e2m1, e3m2>("sparse f8f6f4");
  check_product<SM120_SPARSE_16x8x64_TN_VS<e4m3, e2m1, float, ue8m0, 64>, e4m3, e2m1, ue8m0, 64>("sparse mxf8f6f4");
  check_product<SM120_SPARSE_16x8x128_TN_VS<e2m1, e2m1, float, ue8m0, 64>, e2m1, e2m1, ue8m0, 64>("sparse mxf4");
  check_product<SM120_SPARSE_16x8x128_TN_VS<e2m1, e2m1, float, ue4m3, 32>, e2m1, e2m1, ue4m3, 32>("sparse nvf4");
  check_move<SM100_U8x8_LDSM_T, true>("ldmatrix.m16n16.x1");
  check_move<SM100_U8x16_LDSM_T, true>("ldmatrix.m16n16.x2");
  check_move<SM100_SU4_DU8x16_x1_LDSM_N, true, 4>("ldmatrix.m8n16.x1 of 4 bits");
  check_move<SM100_SU4_DU8x16_x4_LDSM_N, true, 4>("ldmatrix.m8n16.x4 of 4 bits");
  check_move<SM100_SU6_DU8x16_x2_LDSM_N, true, 6>("ldmatrix.m8n16.x2 of 6 bits");
  check_move<SM100_U8x4_STSM_T, false>("stmatrix.m16n8.x1");
  check_move<SM100_U8x8_STSM_T, false>("stmatrix.m16n8.x2");
  check_move<SM100_U8x16_STSM_T, false>("stmatrix.m16n8.x4");
}
