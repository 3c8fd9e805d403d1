// CUTLASS's GEMMs for sm_100, on tensor memory and with cluster launch control: dense and block-scaled, for single
// blocks and for pairs. The first argument names one.
#include "gemms.h"

using cutlass::arch::OpClassBlockScaledTensorOp;
using cutlass::arch::OpClassTensorOp;
using cutlass::arch::Sm100;

/// A cluster of two blocks along M is a pair.
template <class OpClass, class Element, int kAlignment, class TileShape, class Cluster>
struct Kernel {
  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      Sm100, OpClass, TileShape, Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, void, RowMajor,
      4, float, RowMajor, 4, cutlass::epilogue::collective::EpilogueScheduleAuto>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      Sm100, OpClass, Element, RowMajor, kAlignment, Element, ColumnMajor, kAlignment, float, TileShape, Cluster,
      cutlass::gemm::collective::StageCount<2>, cutlass::gemm::collective::KernelScheduleAuto>::CollectiveOp;
  using Type = cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue>;
};

using Single = Shape<_1, _1, _1>;
using Pair = Shape<_2, _1, _1>;
using Dense = GemmUniversalAdapter<Kernel<OpClassTensorOp, half_t, 8, Shape<_64, _64, _64>, Single>::Type>;
using Paired = GemmUniversalAdapter<Kernel<OpClassTensorOp, bfloat16_t, 8, Shape<_128, _64, _64>, Pair>::Type>;
using PairedNvfp4 = GemmUniversalAdapter<
    Kernel<OpClassBlockScaledTensorOp, cutlass::nv_float4_t<cutlass::float_e2m1_t>, 32, Shape<_256, _256, _256>, Pair>::Type>;

int main(int, char** arguments) {
  const std::string name = arguments[1];
  if (name == "dense") return dense<Dense>();
  if (name == "paired") return dense<Paired>();
  if (name == "paired-nvfp4") return block_scaled<PairedNvfp4>();
  return 1;
}
