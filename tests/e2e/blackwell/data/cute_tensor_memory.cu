// CuTe's wrappers of tcgen05.ld and tcgen05.st, each held to CuTe's own table of which bit goes where.
#include <cstdio>
#include <cute/tensor.hpp>
// clang-format off
#include <cute/atom/copy_traits_sm100.hpp>
#include <cute/arch/tmem_allocator_sm100.hpp>
// clang-format on
#include <random>

using namespace cute;

constexpr int kColumns = 64;
__managed__ uint32_t cells[32][kColumns], registers[32][8];

template <class Op, bool kLoads, int... I>
__global__ void transfer(uint32_t corner, int_sequence<I...>) {
  __shared__ uint32_t base;
  TMEM::Allocator1Sm allocator;
  allocator.allocate(kColumns, &base);
  __syncwarp();
  for (int column = 0; column < kColumns; ++column) SM100_TMEM_STORE_32dp32b1x::copy(cells[threadIdx.x][column], base + column);
  if constexpr (kLoads) {
    Op::copy(base + corner, registers[threadIdx.x][I]...);
  } else {
    Op::copy(registers[threadIdx.x][I]..., base + corner);
  }
  for (int column = 0; column < kColumns; ++column) SM100_TMEM_LOAD_32dp32b1x::copy(base + column, cells[threadIdx.x][column]);
  asm volatile("tcgen05.wait::st.sync.aligned;");
  allocator.free(base, kColumns);
}

template <class Op, bool kLoads>
void check(int first_lane) {
  using Traits = Copy_Traits<Op>;
  using Registers = conditional_t<kLoads, typename Traits::DstLayout, typename Traits::SrcLayout>;
  constexpr int kBits = size<1>(Registers{}), kFirstColumn = 8;
  static std::minstd_rand random(1);
  for (int lane = 0; lane < 32; ++lane) {
    for (uint32_t& cell : cells[lane]) cell = random() ^ random() << 8;
    for (uint32_t& word : registers[lane]) word = random() ^ random() << 8;
  }
  transfer<Op, kLoads><<<1, 32>>>(first_lane << 16 | kFirstColumn, make_int_sequence<kBits / 32>{});
  cudaDeviceSynchronize();
  int wrong = 0;
  for (int thread = 0; thread < 32; ++thread) {
    for (int bit = 0; bit < kBits; ++bit) {
      const int at = typename Traits::ValID{}(Registers{}(thread, bit)), in_lane = at % TMEM::DP_b{};
      const uint32_t cell = cells[first_lane + at / TMEM::DP_b{}][kFirstColumn + in_lane / 32];
      wrong += (cell >> in_lane % 32 & 1) != (registers[thread][bit / 32] >> bit % 32 & 1);
    }
  }
  std::printf("%d wrong\n", wrong);
}

#define CHECK(shape, first_lane)                             \
  check<SM100_TMEM_LOAD_##shape, true>(first_lane);          \
  check<SM100_TMEM_LOAD_##shape##_16b, true>(first_lane);    \
  check<SM100_TMEM_STORE_##shape, false>(first_lane);        \
  check<SM100_TMEM_STORE_##shape##_16b, false>(first_lane)

int main() {
  CHECK(32dp32b4x, 0);
  CHECK(16dp32b4x, 16);
  CHECK(16dp64b4x, 0);
  CHECK(16dp128b4x, 16);
  CHECK(16dp256b2x, 0);
}
