// What cuBLAS's handles keep, which arguments it refuses, and the wrong ones that warpgrind reports.
//@ nvcc: -l:libcublas.so.13
//@ scenarios: settings refusals swapped_sizes small_leading_dimension long_stride stale_member host_pointer_array
//@ scenarios: unwritten_c unwritten_c_on_device copy_keeps_undefined host_alpha_in_device_mode
//@ scenarios: device_result_in_host_mode in_place same_output overlaps bad_algorithm misaligned destroyed_handle
//@ scenarios: not_covered
//@ [refusals] options: --check memory,init,stream
//@ [not_covered] incomplete: `cublasStpsv`
#include "blas.h"

SCENARIO(settings) {
  const cudaStream_t stream = new_stream();
  const auto math = cublasMath_t(CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
  Unwritten<char> workspace(1024);
  DO(cublasSetStream(h, stream));
  DO(cublasSetWorkspace(h, workspace, 1024));
  DO(cublasSetMathMode(h, math));
  DO(cublasSetAtomicsMode(h, CUBLAS_ATOMICS_ALLOWED));
  cudaStream_t its_stream;
  cublasMath_t its_math, other_math;
  cublasAtomicsMode_t atomics;
  cublasPointerMode_t mode;
  int version, major;
  DO(cublasGetStream(h, &its_stream));
  DO(cublasGetMathMode(h, &its_math));
  DO(cublasGetMathMode(on_device, &other_math));
  DO(cublasGetAtomicsMode(h, &atomics));
  DO(cublasGetPointerMode(on_device, &mode));
  DO(cublasGetVersion(h, &version));
  DO(cublasGetProperty(MAJOR_VERSION, &major));
  EXPECT(its_stream == stream && its_math == math && other_math == CUBLAS_DEFAULT_MATH);
  EXPECT(atomics == CUBLAS_ATOMICS_ALLOWED && mode == CUBLAS_POINTER_MODE_DEVICE);
  EXPECT(version / 10000 == CUBLAS_VER_MAJOR && major == CUBLAS_VER_MAJOR);
  EXPECT(strcmp(cublasGetStatusName(CUBLAS_STATUS_ALLOC_FAILED), "CUBLAS_STATUS_ALLOC_FAILED") == 0);
}

SCENARIO(refusals) {
  constexpr auto kInvalid = CUBLAS_STATUS_INVALID_VALUE, kUnsupported = CUBLAS_STATUS_NOT_SUPPORTED;
  Buffer<float> a(16), c(16);
  float host[4];
  EXPECT(cublasSscal(nullptr, 4, &kOne, c, 1) == CUBLAS_STATUS_NOT_INITIALIZED);
  EXPECT(cublasSgemm(h, N, N, -1, 2, 2, &kOne, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemm(h, cublasOperation_t('n'), N, 2, 2, 2, &kOne, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemm(h, N, T, 2, 3, 2, &kOne, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemm(h, N, N, 0, 2, 2, &kOne, a, 0, a, 2, &kOne, c, 1) == kInvalid);
  EXPECT(cublasSgemm(h, N, N, 2, 2, 2, nullptr, a, 2, a, 2, &kOne, c, 2) == kInvalid);
  EXPECT(cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 2, 4, -1) == kInvalid);
  EXPECT(cublasSger(h, 2, 2, &kOne, a, 0, a, 1, c, 2) == kInvalid);
  EXPECT(cublasSgeam(h, T, N, 2, 2, &kOne, c, 2, &kOne, a, 2, c, 2) == kInvalid);
  EXPECT(cublasGetVector(4, 0, a, 1, host, 1) == kInvalid);
  DO(cublasSetWorkspace(h, a + 1, 16));
  EXPECT(cublasSetPointerMode(h, cublasPointerMode_t(2)) == kInvalid);
  const auto with = [&](auto call) { return call(h, N, N, 2, 2, 2, &kOne, a.at, 2, a.at, 2, &kOne, c.at, 2); };
  EXPECT(with(gemm_ex(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_16F)) == kUnsupported);
  EXPECT(with(gemm_ex(CUDA_R_32F, CUDA_R_16F, CUBLAS_COMPUTE_32F)) == kUnsupported);
  EXPECT(with(gemm_ex(CUDA_R_8F_E4M3, CUDA_R_32F, CUBLAS_COMPUTE_32F)) == kUnsupported);
  EXPECT(with(gemm_ex(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I)) == kUnsupported);
  EXPECT(c.matches());
}

SCENARIO(swapped_sizes) {
  Buffer<float> a(4 * 2), b(2 * 3), c(4 * 3);
  cublasSgemm(h, N, N, 4, 3, 2, &kOne, a, 4, b, 3, &kZero, c, 4);  //~ [swapped_sizes] out-of-bounds: `B` is at fault
}

SCENARIO(small_leading_dimension) {
  Buffer<float> a(4 * 2), b(2 * 3), c(4 * 3);
  cublasSgemm(h, N, N, 4, 3, 2, &kOne, a, 2, b, 2, &kZero, c, 4);  //~ [small_leading_dimension] api-error: `cublasSgemm` failed with CUBLAS_STATUS_INVALID_VALUE: `lda` is 2, but must be at least 4
}

SCENARIO(long_stride) {
  Buffer<float> a(8), c(8);
  cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kZero, c, 2, 4 * sizeof(float), 2);  //~ [long_stride] out-of-bounds: `C` is at fault
}

SCENARIO(stale_member) {
  Buffer<float> a(4), c(4);
  Unwritten<float*> outputs(2);
  outputs.set({c, Unwritten<float>(4)});
  const Pointers inputs(a, 0, 2);
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 2);  //~ [stale_member] use-after-free: `Carray[1]`
}

SCENARIO(host_pointer_array) {
  Buffer<float> a(4), c(4);
  const Pointers inputs(a, 0, 1);
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, &c.at, 2, 1);  //~ [host_pointer_array] out-of-bounds: a host pointer for `Carray`
}

SCENARIO(unwritten_c) {
  Buffer<float> a(4);
  Unwritten<float> c(4);
  cublasSgemm(h, N, N, 2, 2, 2, &kOne, a, 2, a, 2, &kOne, c, 2);  //~ [unwritten_c] uninitialized-read: as `C`
  c.get();
}

SCENARIO(unwritten_c_on_device) {
  Buffer<float> a(4), one{1.0f};
  Unwritten<float> c(4);
  cublasSgemm(on_device, N, N, 2, 2, 2, one, a, 2, a, 2, one, c, 2);  //~ [unwritten_c_on_device] uninitialized-read: as `C`
}

__global__ void put(float* at, float value) { at[threadIdx.x] = value; }

SCENARIO(copy_keeps_undefined) {
  Unwritten<float> x(8), y(4);
  float sum;
  put<<<1, 4>>>(x, 1);
  DO(cublasScopy(h, 4, x, 2, y, 1));
  DO(cublasSasum(h, 2, y, 1, &sum));
  cublasSasum(h, 4, y, 1, &sum);  //~ [copy_keeps_undefined] uninitialized-read: 2 of the 4
}

SCENARIO(host_alpha_in_device_mode) {
  Buffer<float> x(4);
  cublasSscal(on_device, 4, &kOne, x, 1);  //~ [host_alpha_in_device_mode] out-of-bounds: a host pointer for `alpha`
}

SCENARIO(device_result_in_host_mode) {
  Buffer<float> x(4), result(1);
  cublasSnrm2(h, 4, x, 1, result);  //~ [device_result_in_host_mode] api-error: CUBLAS_POINTER_MODE_DEVICE
}

SCENARIO(in_place) {
  Buffer<float> a(4), b(4);
  cublasSgemm(h, N, N, 2, 2, 2, &kOne, a, 2, b, 2, &kZero, b, 2);  //~ [in_place] api-error: `C` is also its input `B`
}

SCENARIO(same_output) {
  Buffer<float> a(8), c(4);
  cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 2, 0, 2);  //~ [same_output] api-error: the stride of `C` is 0
}

SCENARIO(overlaps) {
  Buffer<float> a(8), c(8);
  // The upper and lower halves of one matrix interleave, and share nothing.
  DO(cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 4, 2, 2));
  DO(cublasSgemm(h, N, N, 2, 2, 2, &kOne, c, 4, a, 2, &kZero, c + 2, 4));
  cublasSgemmStridedBatched(h, N, N, 2, 2, 2, &kOne, a, 2, 4, a, 2, 4, &kOne, c, 2, 2, 2);  //~ [overlaps] api-error: the stride of `C` is 2
  cublasSgemm(h, N, N, 2, 2, 2, &kOne, c, 2, a, 2, &kZero, c + 3, 2);  //~ [overlaps] api-error: `C` overlaps its input `A`
  Unwritten<float*> inputs(2), outputs(2);
  inputs.set({a, a + 4});
  outputs.set({c + 3, c});
  cublasSgemmBatched(h, N, N, 2, 2, 2, &kOne, inputs, 2, inputs, 2, &kZero, outputs, 2, 2);  //~ [overlaps] api-error: two matrices of `Carray`
}

SCENARIO(bad_algorithm) {
  Buffer<float> a(4), c(4);
  constexpr auto F = CUDA_R_32F;
  cublasGemmEx(h, N, N, 2, 2, 2, &kOne, a, F, 2, a, F, 2, &kZero, c, F, 2, CUBLAS_COMPUTE_32F, cublasGemmAlgo_t(77));  //~ [bad_algorithm] api-error: `algo`
}

SCENARIO(misaligned) {
  Buffer<float> floats(5);
  double sum;
  cublasDasum(h, 2, reinterpret_cast<double*>(floats + 1), 1, &sum);  //~ [misaligned] misaligned: 8-byte
}

SCENARIO(destroyed_handle) {
  Buffer<float> x(4);
  DO(cublasDestroy(h));
  cublasSscal(h, 4, &kOne, x, 1);  //~ [destroyed_handle] api-error: the cuBLAS handle has been destroyed
}

SCENARIO(not_covered) {
  Buffer<float> a(4), b(4);
  EXPECT(cublasStpsv(h, CUBLAS_FILL_MODE_LOWER, N, CUBLAS_DIAG_UNIT, 2, a, b, 1) == CUBLAS_STATUS_NOT_SUPPORTED);
}
