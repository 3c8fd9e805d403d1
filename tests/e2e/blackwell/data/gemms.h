// Runs one of CUTLASS's GEMMs on random numbers, and compares it with a product in f64.
#pragma once

// clang-format off
#include "cute/tensor.hpp"
#include "cutlass/gemm/collective/collective_builder.hpp"
#include "cutlass/epilogue/collective/collective_builder.hpp"
#include "cutlass/gemm/device/gemm_universal_adapter.h"
#include "cutlass/gemm/kernel/gemm_universal.hpp"
// clang-format on
#include <cstdio>
#include <random>
#include <string>
#include <vector>

using namespace cute;
using cutlass::gemm::device::GemmUniversalAdapter;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

// The edges of D lie inside tiles, and K goes round a pipeline of two stages more than once.
constexpr int kM = 200, kN = 136, kK = 640;

/// Random finite numbers from `low` to `high`, side by side in memory however narrow they are.
template <class T>
struct Numbers {
  Numbers(size_t count, float low, float high, unsigned seed) : values(count) {
    std::minstd_rand random(seed);
    std::vector<uint8_t> bytes(count * sizeof_bits_v<T> / 8);
    const auto packed = recast_ptr<T>(bytes.data());
    for (size_t i = 0; i < count; ++i) {
      const T number(std::uniform_real_distribution(low, high)(random));
      packed[i] = number;
      values[i] = static_cast<float>(number);
    }
    cudaMalloc(&device, bytes.size());
    cudaMemcpy(device, bytes.data(), bytes.size(), cudaMemcpyHostToDevice);
  }
  Numbers(const Numbers&) = delete;
  ~Numbers() { cudaFree(device); }

  /// `layout` takes a row, a place along K and a batch to the place of their scale.
  template <class Scale, class Layout>
  void scale_by(const Numbers<Scale>& scales, Layout layout) {
    for (int i = 0; i < values.size(); ++i) values[i] *= scales.values[layout(i / kK, i % kK, 0)];
  }

  std::vector<double> values;
  T* device = nullptr;
};

auto rows(int64_t length) { return make_stride(length, _1{}, int64_t{0}); }

template <class Gemm, class Operands>
int check(Operands operands, const std::vector<double>& a, const std::vector<double>& b) {
  float* d = nullptr;
  cudaMalloc(&d, kM * kN * sizeof(float));
  const typename Gemm::Arguments arguments{
      cutlass::gemm::GemmUniversalMode::kGemm, {kM, kN, kK, 1}, operands, {{1, 0}, nullptr, rows(kN), d, rows(kN)}};
  if (Gemm::can_implement(arguments) != cutlass::Status::kSuccess || Gemm().run(arguments) != cutlass::Status::kSuccess)
    return 1;
  std::vector<float> product(kM * kN);
  cudaMemcpy(product.data(), d, kM * kN * sizeof(float), cudaMemcpyDeviceToHost);
  cudaFree(d);
  int wrong = 0;
  for (int i = 0; i < kM * kN; ++i) {
    const double *row = a.data() + i / kN * kK, *column = b.data() + i % kN * kK;
    double sum = 0, size = 0;
    for (int k = 0; k < kK; ++k) {
      const double term = row[k] * column[k];
      sum += term;
      size += term < 0 ? -term : term;
    }
    wrong += !(std::abs(product[i] - sum) <= 0x1p-22 * size);
  }
  std::printf("%d wrong\n", wrong);
  return 0;
}

template <class Gemm, class Mainloop = typename Gemm::CollectiveMainloop>
int dense() {
  const Numbers<typename Mainloop::ElementA> a(kM * kK, -6, 6, 1);
  const Numbers<typename Mainloop::ElementB> b(kN * kK, -6, 6, 2);
  return check<Gemm>(typename Mainloop::Arguments{a.device, rows(kK), b.device, rows(kK)}, a.values, b.values);
}

template <class Gemm, class Mainloop = typename Gemm::CollectiveMainloop>
int block_scaled() {
  const auto a_layout = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFA(make_shape(kM, kN, kK, 1));
  const auto b_layout = Mainloop::Sm1xxBlkScaledConfig::tile_atom_to_shape_SFB(make_shape(kM, kN, kK, 1));
  Numbers<typename Mainloop::ElementA> a(kM * kK, -6, 6, 1), b(kN * kK, -6, 6, 2);
  const Numbers<typename Mainloop::ElementSF> a_scales(cosize(a_layout), 0.1, 4, 3), b_scales(cosize(b_layout), 0.1, 4, 4);
  a.scale_by(a_scales, a_layout);
  b.scale_by(b_scales, b_layout);
  const typename Mainloop::Arguments operands{a.device,        rows(kK), b.device,        rows(kK),
                                              a_scales.device, a_layout, b_scales.device, b_layout};
  return check<Gemm>(operands, a.values, b.values);
}
