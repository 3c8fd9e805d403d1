// CUTLASS's warp-specialised GEMMs for sm_120 on 8-, 6- and 4-bit floats, dense and block-scaled, against a product in
// f64. The first argument names one.
#include "gemms.h"

using cutlass::arch::Sm120;

template <class OpClass, class A, class B, class TileShape>
struct Kernel {
  using Cluster = Shape<_1, _1, _1>;
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      Sm120, OpClass, TileShape, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, RowMajor,
      4, float, RowMajor, 4, cutlass::epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      Sm120, OpClass, A, RowMajor, 128, B, ColumnMajor, 128, float, TileShape, Cluster,
      cutlass::gemm::collective::StageCount<2>, cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp;
  using Type = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue>;
};

template <class A, class B>
using Dense = Kernel<cutlass::arch::OpClassTensorOp, A, B, Shape<_128, _64, _128>>;
template <class Scaled>
using BlockScaled = Kernel<cutlass::arch::OpClassBlockScaledTensorOp, Scaled, Scaled, Shape<_128, _128, _128>>;

// These must be named outside any template. GCC 12 would work out other types than nvcc does, and so other kernels.
using Fp8 = GemmUniversalAdapter<Dense<cutlass::float_e4m3_t, cutlass::float_e5m2_t>::Type>;
using Fp6Fp4 = GemmUniversalAdapter<Dense<cutlass::float_e3m2_t, cutlass::float_e2m1_t>::Type>;
using Mxfp8 = GemmUniversalAdapter<BlockScaled<cutlass::mx_float8_t<cutlass::float_e4m3_t>>::Type>;
using Nvfp4 = GemmUniversalAdapter<BlockScaled<cutlass::nv_float4_t<cutlass::float_e2m1_t>>::Type>;

int main(int, char** arguments) {
  const std::string name = arguments[1];
  if (name == "fp8") return dense<Fp8>();
  if (name == "fp6-fp4") return dense<Fp6Fp4>();
  if (name == "mxfp8") return block_scaled<Mxfp8>();
  if (name == "nvfp4") return block_scaled<Nvfp4>();
  return 1;
}
