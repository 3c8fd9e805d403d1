// cuBLAS's routines on vectors, against plain loops.
//@ nvcc: -l:libcublas.so.13
//@ scenarios: level1 level1_ex rotations transfers
#include "blas.h"

template <class E, class Real, auto axpy, auto scal, auto swap, auto copy, auto dotc, auto nrm2, auto asum>
void check_level1() {
  for (const int incy : {1, 3, -2}) {
    const int n = 10, incx = 2;
    Buffer<E> x(extent(n, incx)), y(extent(n, incy));
    const E alpha = narrow<E>({2, -1});
    const auto each = [&](auto change) {
      for (int i = 0; i < n; ++i) change(x.values[place(i, n, incx)], y.values[place(i, n, incy)]);
      EXPECT(x.matches() && y.matches());
    };
    DO(axpy(h, n, &alpha, x, incx, y, incy));
    each([&](Number& x, Number& y) { y += widen(alpha) * x; });
    DO(swap(h, n, x, incx, y, incy));
    each([&](Number& x, Number& y) { std::swap(x, y); });
    DO(scal(h, n, &alpha, x, incx));
    each([&](Number& x, Number&) { x *= widen(alpha); });
    E dot;
    Real norm, sum;
    DO(dotc(h, n, x, incx, y, incy, &dot));
    DO(nrm2(h, n, x, incx, &norm));
    DO(asum(h, n, x, incx, &sum));
    Number products = 0, squares = 0, sizes = 0;
    each([&](Number& x, Number& y) { products += conj(x) * y, squares += x * conj(x), sizes += fabs(x.real()) + fabs(x.imag()); });
    EXPECT(widen(dot) == products && norm == Real(sqrt(squares.real())) && sum == sizes.real());
    DO(copy(h, n, x, incx, y, incy));
    each([&](Number& x, Number& y) { y = x; });
  }
}

SCENARIO(level1) {
  check_level1<float, float, cublasSaxpy, cublasSscal, cublasSswap, cublasScopy, cublasSdot, cublasSnrm2, cublasSasum>();
  check_level1<double, double, cublasDaxpy_64, cublasDscal_64, cublasDswap_64, cublasDcopy_64, cublasDdot_64,
               cublasDnrm2_64, cublasDasum_64>();
  check_level1<cuComplex, float, cublasCaxpy, cublasCscal, cublasCswap, cublasCcopy, cublasCdotc, cublasScnrm2, cublasScasum>();
  check_level1<cuDoubleComplex, double, cublasZaxpy, cublasZscal, cublasZswap, cublasZcopy, cublasZdotc, cublasDznrm2,
               cublasDzasum>();

  // By |re| + |im| the second is the largest, although the first is longer. Of equals, the first counts.
  Buffer<cuComplex> z{{5, 0}, {3, -3}, {0, 1}, {-3, 3}, {1, 0}};
  int index[2] = {-1, -1};
  int64_t wide = -1;
  DO(cublasIcamax(h, 5, z, 1, index));
  DO(cublasIcamin_64(h, 5, z, 1, &wide));
  EXPECT(index[0] == 2 && index[1] == -1 && wide == 3);
  DO(cublasIcamax(h, 0, nullptr, 1, index));
  EXPECT(index[0] == 0);
  cuComplex square;
  const float two = 2;
  DO(cublasCsscal(h, 2, &two, z, 1));
  DO(cublasCdotu(h, 2, z, 1, z, 1, &square));
  EXPECT(widen(square) == Number(100, -72));

  Buffer<double> huge{3e300, 4e300};
  double result = -1;
  DO(cublasDnrm2(h, 2, huge, 1, &result));
  EXPECT(fabs(result / 5e300 - 1) < 1e-15);
  DO(cublasDasum(h, 2, huge, -1, &result));
  EXPECT(result == 0);
  Buffer<double> one{1.0};
  DO(cublasDdot(h, 2, huge, 1, one, 0, &result));
  EXPECT(result == 3e300 + 4e300);
}

SCENARIO(level1_ex) {
  const auto half = CUDA_R_16F, single = CUDA_R_32F;
  Buffer<__half> x{3.0f, -4.0f}, y{1.0f, 2.0f};
  const float two = 2;
  __half result;
  int index;
  DO(cublasNrm2Ex(h, 2, x, half, 1, &result, half, single));
  EXPECT(float(result) == 5);
  float sum;
  DO(cublasAsumEx(h, 2, x, half, 1, &sum, single, single));
  EXPECT(sum == 7);
  DO(cublasDotEx(h, 2, x, half, 1, y, half, 1, &result, half, single));
  EXPECT(float(result) == -5);
  DO(cublasIamaxEx(h, 2, x, half, 1, &index));
  EXPECT(index == 2);
  DO(cublasAxpyEx(h, 2, &two, single, x, half, 1, y, half, 1, single));
  DO(cublasScalEx(h, 2, &two, single, x, half, 1, single));
  DO(cublasSwapEx(h, 2, x, half, 1, y, half, 1));
  EXPECT(x.holds({7, -6}) && y.holds({6, -8}));
  DO(cublasCopyEx(h, 2, x, half, 1, y, half, 1));
  EXPECT(y.holds({7, -6}));
}

// A rotation that is made for a pair must turn that pair into (r, 0).
SCENARIO(rotations) {
  for (const auto [first, second] : {std::pair(3.0, 4.0), {-4.0, 3.0}, {0.0, 2.0}, {2.0, 0.0}, {0.0, 0.0}}) {
    Buffer<double> x{first}, y{second};
    double r = first, z = second, c, s;
    DO(cublasDrotg(h, &r, &z, &c, &s));
    DO(cublasDrot(h, 1, x, 1, y, 1, &c, &s));
    EXPECT(x.holds({r}, 1e-14) && y.holds({0}, 1e-14) && fabs(r) == hypot(first, second));
    EXPECT(first != 3 || fabs(z - 1 / 0.6) < 1e-14);

    Buffer<cuDoubleComplex> u{{first, first}}, v{{second, -1}}, a{{first, first}}, b{{second, -1}};
    Unwritten<double> cosine(1);
    Unwritten<cuDoubleComplex> sine(1);
    DO(cublasZrotg(on_device, a, b, cosine, sine));
    DO(cublasZrot(on_device, 1, u, 1, v, 1, cosine, sine));
    EXPECT(u.holds(a.get(), 1e-14) && v.holds({0}, 1e-14));

    for (const double weight : {2.0, 1e-20, 1e20}) {
      Buffer<double> p{first}, q{second};
      double d1 = weight, d2 = 3, x1 = first, parameters[5];
      const double y1 = second, length = d1 * x1 * x1 + d2 * y1 * y1;
      DO(cublasDrotmg(h, &d1, &d2, &x1, &y1, parameters));
      DO(cublasDrotm(h, 1, p, 1, q, 1, parameters));
      EXPECT(p.holds({x1}, 1e-14 * fabs(x1)) && q.holds({0}, 1e-14) && fabs(d1 * x1 * x1 - length) <= 1e-14 * length);
    }
  }
  Buffer<cuComplex> x{{1, 2}}, y{{3, 4}};
  DO(cublasCsrot(h, 1, x, 1, y, 1, &kZero, &kOne));
  EXPECT(x.holds({{3, 4}}) && y.holds({{-1, -2}}));
}

SCENARIO(transfers) {
  const float host[] = {1, 2, 3, 4, 5, 6};
  Buffer<float> device{0, 0, 0, 0, 0};
  float back[4] = {};
  DO(cublasSetMatrix(2, 2, sizeof(float), host, 4, device, 3));
  EXPECT(device.holds({1, 2, 0, 5, 6}));
  DO(cublasGetVector(3, sizeof(float), device, 2, back, 1));
  EXPECT(back[0] == 1 && back[1] == 0 && back[2] == 6);
  const cudaStream_t stream = new_stream();
  DO(cublasSetVectorAsync_64(2, sizeof(float), host + 2, 1, device, 1, stream));
  DO(cublasGetMatrixAsync(2, 2, sizeof(float), device, 3, back, 2, stream));
  OK(cudaStreamSynchronize(stream));
  EXPECT(back[0] == 3 && back[1] == 4 && back[2] == 5 && back[3] == 6);
}
