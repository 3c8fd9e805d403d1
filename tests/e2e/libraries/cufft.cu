// cuFFT against the definition of the transform, and the bugs of its users beside their corrected twins.
//@ nvcc: -l:libcufft.so.12
//@ scenarios: complex real advanced_layout halves own_work_area refusals graph destroy_waits
//@ scenarios: stream_set stream_before_plan stream_before_plan_on_created stream_before_plan_blocking stream_never_set
//@ scenarios: variable_reused short_spectrum unpadded_in_place unwritten_input freed_output host_output
//@ scenarios: shared_work_area inverse_overwrites_input spectrum_reused layout_refusals callback
//@ [refusals, layout_refusals] options: --check memory,init,stream
//@ [stream_before_plan_blocking] stderr: `cufftSetStream` came before `cufftPlan1d`
//@ [callback] incomplete: `cufftXtClearCallback`
#include <cufftXt.h>

#include <array>

#include "buffers.h"

using Lengths = std::vector<int>;

int product_of(const Lengths& lengths) {
  int product = 1;
  for (const int length : lengths) product *= length;
  return product;
}

/// Of dense batches.
Numbers dft(const Numbers& input, const Lengths& lengths, int sign) {
  const int count = product_of(lengths);
  Numbers output(input.size());
  for (size_t to = 0; to < input.size(); ++to) {
    for (int from = 0; from < count; ++from) {
      double turns = 0;
      for (int axis = lengths.size() - 1, j = from, k = to % count; axis >= 0; --axis) {
        const int length = lengths[axis];
        turns += double(j % length * (k % length) % length) / length;
        j /= length, k /= length;
      }
      output[to] += input[to / count * count + from] * std::polar(1.0, sign * 2 * M_PI * turns);
    }
  }
  return output;
}

/// The first `kept` elements of each row.
Numbers trimmed(const Numbers& rows, int length, int kept) {
  Numbers result;
  for (size_t index = 0; index < rows.size(); ++index) {
    if (index % length < kept) result.push_back(rows[index]);
  }
  return result;
}

cufftHandle plan_for(Lengths n, cufftType type, int batches = 1) {
  cufftHandle plan;
  DO(n.size() == 1  ? cufftPlan1d(&plan, n[0], type, batches)
     : batches != 1 ? cufftPlanMany(&plan, n.size(), n.data(), nullptr, 0, 0, nullptr, 0, 0, type, batches)
     : n.size() == 2 ? cufftPlan2d(&plan, n[0], n[1], type)
                     : cufftPlan3d(&plan, n[0], n[1], n[2], type));
  return plan;
}

// 67 and 2 x 101 have factors too large for the direct method.
const std::vector<Lengths> kShapes = {{1}, {2}, {64}, {35}, {67}, {202}, {6, 5}, {3, 8}, {4, 1}, {2, 3, 4}, {3, 4, 5}};

template <class Complex, class Execute>
void check_complex(cufftType type, Execute execute, double tolerance) {
  for (const Lengths& lengths : kShapes) {
    for (const int batches : {1, 3}) {
      Buffer<Complex> data(product_of(lengths) * batches);
      Unwritten<Complex> spectrum(data.count);
      const cufftHandle plan = plan_for(lengths, type, batches);
      DO(execute(plan, data, spectrum, CUFFT_FORWARD));
      EXPECT(spectrum.holds(dft(data.values, lengths, -1), tolerance) && data.matches());
      DO(execute(plan, data, data, CUFFT_INVERSE));
      EXPECT(data.holds(dft(data.values, lengths, 1), tolerance));
      DO(cufftDestroy(plan));
    }
  }
}

SCENARIO(complex) {
  check_complex<cuComplex>(CUFFT_C2C, cufftExecC2C, 1e-4);
  check_complex<cuDoubleComplex>(CUFFT_Z2Z, cufftExecZ2Z, 1e-11);
}

template <class Real, class Complex, class Forward, class Inverse>
void check_real(cufftType to, Forward forward, cufftType back, Inverse inverse, double tolerance) {
  for (const Lengths& lengths : kShapes) {
    for (const int batches : {1, 2}) {
      const int count = product_of(lengths), row = lengths.back(), half = row / 2 + 1, rows = count / row * batches;
      const cufftHandle there = plan_for(lengths, to, batches), again = plan_for(lengths, back, batches);
      Buffer<Real> signal(count * batches);
      Unwritten<Complex> spectrum(rows * half), padded(rows * half);
      const Numbers wanted = trimmed(dft(signal.values, lengths, -1), row, half);
      Numbers scaled = signal.values;
      for (Number& value : scaled) value *= count;

      // In place, with the padding of each row left unwritten.
      const size_t width = row * sizeof(Real), pitch = half * sizeof(Complex);
      OK(cudaMemcpy2D(padded, pitch, signal, width, width, rows, kWithin));
      DO(forward(there, reinterpret_cast<Real*>(padded.at), padded));
      EXPECT(padded.holds(wanted, tolerance));
      DO(forward(there, signal, spectrum));
      EXPECT(spectrum.holds(wanted, tolerance));

      DO(inverse(again, spectrum, signal));
      EXPECT(signal.holds(scaled, tolerance));
      OK(cudaMemset(signal, 0, rows * width));
      DO(inverse(again, padded, reinterpret_cast<Real*>(padded.at)));
      OK(cudaMemcpy2D(signal, width, padded, pitch, width, rows, kWithin));
      EXPECT(signal.holds(scaled, tolerance));
    }
  }
}

SCENARIO(real) {
  check_real<float, cuComplex>(CUFFT_R2C, cufftExecR2C, CUFFT_C2R, cufftExecC2R, 1e-3);
  check_real<double, cuDoubleComplex>(CUFFT_D2Z, cufftExecD2Z, CUFFT_Z2D, cufftExecZ2D, 1e-10);
}

// Two 3 x 4 arrays, from rows of 5 with every other element, into interleaved ones with rows of 6. Both buffers end at
// their last element, and what lies between the outputs stays as it is.
SCENARIO(advanced_layout) {
  long long n[] = {3, 4}, inembed[] = {3, 5}, onembed[] = {3, 6};
  const auto from = [](int batch, int x, int y) { return batch * 40 + (x * 5 + y) * 2; };
  const auto to = [](int batch, int x, int y) { return batch + (x * 6 + y) * 2; };
  Buffer<cuDoubleComplex> input(from(1, 2, 3) + 1), output(to(1, 2, 3) + 1);
  cufftHandle plan;
  size_t work_bytes;
  DO(cufftCreate(&plan));
  DO(cufftMakePlanMany64(plan, 2, n, inembed, 2, 40, onembed, 2, 1, CUFFT_Z2Z, 2, &work_bytes));
  DO(cufftExecZ2Z(plan, input, output, CUFFT_FORWARD));
  Numbers dense;
  for (int index = 0; index < 24; ++index) dense.push_back(input.values[from(index / 12, index / 4 % 3, index % 4)]);
  dense = dft(dense, {3, 4}, -1);
  for (int index = 0; index < 24; ++index) output.values[to(index / 12, index / 4 % 3, index % 4)] = dense[index];
  EXPECT(output.matches(1e-12));
}

SCENARIO(halves) {
  Buffer<__half> signal(16);
  Unwritten<__half> spectrum(18);
  cufftHandle plan;
  long long n = 16;
  size_t work_bytes;
  DO(cufftCreate(&plan));
  DO(cufftXtMakePlanMany(plan, 1, &n, nullptr, 1, 1, CUDA_R_16F, nullptr, 1, 1, CUDA_C_16F, 1, &work_bytes, CUDA_C_16F));
  DO(cufftXtExec(plan, signal, spectrum, CUFFT_FORWARD));
  Numbers parts;
  for (const Number value : dft(signal.values, {16}, -1)) parts.insert(parts.end(), {value.real(), value.imag()});
  EXPECT(spectrum.holds(parts, 0.02));
}

cufftHandle plan_without_work_area(size_t& work_bytes) {
  cufftHandle plan;
  DO(cufftCreate(&plan));
  DO(cufftSetAutoAllocation(plan, 0));
  DO(cufftMakePlan1d(plan, 64, CUFFT_C2C, 1, &work_bytes));
  return plan;
}

SCENARIO(own_work_area) {
  size_t work_bytes, again, estimated;
  const cufftHandle plan = plan_without_work_area(work_bytes);
  DO(cufftGetSize(plan, &again));
  DO(cufftEstimate1d(64, CUFFT_C2C, 1, &estimated));
  EXPECT(again == work_bytes && estimated >= work_bytes);
  Unwritten<char> area(work_bytes);
  Buffer<cuComplex> data(64);
  DO(cufftSetWorkArea(plan, area));
  DO(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
  EXPECT(data.holds(dft(data.values, {64}, -1), 1e-4));
}

SCENARIO(refusals) {
  Buffer<cuComplex> data(65);
  cufftHandle plan = 0;
  int n[] = {2, 2, 2, 2};
  size_t work_bytes;
  EXPECT(cufftExecC2C(plan, data, data, CUFFT_FORWARD) == CUFFT_INVALID_PLAN);
  EXPECT(cufftPlan1d(&plan, 0, CUFFT_C2C, 1) == CUFFT_INVALID_SIZE);
  EXPECT(cufftPlan1d(&plan, 8, cufftType(7), 1) == CUFFT_INVALID_TYPE);
  EXPECT(cufftPlan3d(&plan, 1 << 30, 1 << 30, 1 << 30, CUFFT_C2C) == CUFFT_INVALID_SIZE);
  EXPECT(cufftPlan3d(&plan, 1 << 12, 1 << 12, 1 << 12, CUFFT_C2C) == CUFFT_ALLOC_FAILED);
  EXPECT(cufftPlanMany(&plan, 4, n, nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C, 1) == CUFFT_INVALID_VALUE);
  EXPECT(cufftExecC2C(plan_without_work_area(work_bytes), data, data, CUFFT_FORWARD) == CUFFT_NO_WORKSPACE);
  plan = plan_for({64}, CUFFT_R2C);
  float* reals = reinterpret_cast<float*>(data.at);
  EXPECT(cufftExecC2C(plan, data, data, CUFFT_FORWARD) == CUFFT_INVALID_VALUE);
  EXPECT(cufftExecR2C(plan, reals + 1, data) == CUFFT_INVALID_VALUE);
  EXPECT(cufftExecR2C(plan, nullptr, data) == CUFFT_INVALID_VALUE);
  DO(cufftDestroy(plan));
  EXPECT(cufftDestroy(plan) == CUFFT_INVALID_PLAN);
  EXPECT(data.matches());
}

SCENARIO(graph) {
  Buffer<cuComplex> data(8);
  const cudaStream_t stream = new_stream();
  const cufftHandle plan = plan_for({8}, CUFFT_C2C);
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  DO(cufftSetStream(plan, stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  DO(cufftExecC2C(plan, data, data, CUFFT_FORWARD));
  OK(cudaStreamEndCapture(stream, &graph));
  EXPECT(data.matches());
  OK(cudaGraphInstantiate(&executable, graph));
  for (int launch = 0; launch < 2; ++launch) OK(cudaGraphLaunch(executable, stream));
  EXPECT(data.holds(dft(dft(data.values, {8}, -1), {8}, -1), 1e-4));
}

__global__ void spread(cuComplex* grid) {
  grid[threadIdx.x] = {1, 0};  //~ [stream_before_plan, stream_before_plan_on_created, stream_never_set] stream-race
}

/// A kernel fills the grid on a stream, and the plan should transform it there.
struct Pipeline {
  explicit Pipeline(unsigned flags = cudaStreamNonBlocking) : stream(new_stream(flags)) {}
  void run() {
    spread<<<1, 64, 0, stream>>>(grid);
    DO(cufftExecC2C(plan, grid, grid, CUFFT_FORWARD));  //~ [stream_before_plan, stream_before_plan_on_created] stream-race: left on the default stream
                                                        //~^ [stream_never_set, variable_reused] stream-race: `cufftSetStream` was never called
  }

  Buffer<cuComplex> grid{size_t{64}};
  cudaStream_t stream;
  cufftHandle plan = 0;
};

SCENARIO(stream_set) {
  Pipeline p;
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));
  DO(cufftSetStream(p.plan, p.stream));
  p.run();
  EXPECT(p.grid.get()[0] == 64.0);
}

SCENARIO(stream_before_plan) {
  Pipeline p;
  cufftSetStream(p.plan, p.stream);  //~ [stream_before_plan] api-error: CUFFT_INVALID_PLAN
                                     //~^ [stream_before_plan] stream-race: came before `cufftPlan1d`
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));
  p.run();
}

// Every call succeeds, but cufftPlan1d makes a second plan.
SCENARIO(stream_before_plan_on_created) {
  Pipeline p;
  DO(cufftCreate(&p.plan));
  DO(cufftSetStream(p.plan, p.stream));  //~ [stream_before_plan_on_created] stream-race: came before `cufftPlan1d`
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));
  p.run();
}

SCENARIO(stream_before_plan_blocking) {
  Pipeline p(cudaStreamDefault);
  DO(cufftCreate(&p.plan));
  DO(cufftSetStream(p.plan, p.stream));
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));
  p.run();
}

SCENARIO(stream_never_set) {
  Pipeline p;
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));  //~ [stream_never_set] stream-race: the plan is made here
  p.run();
}

// The first plan had its use of the stream, so that call is not to blame.
SCENARIO(variable_reused) {
  Pipeline p;
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));
  DO(cufftSetStream(p.plan, p.stream));
  p.run();
  DO(cufftDestroy(p.plan));
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));
  p.run();
}

SCENARIO(destroy_waits) {
  Pipeline p;
  DO(cufftPlan1d(&p.plan, 64, CUFFT_C2C, 1));
  DO(cufftSetStream(p.plan, p.stream));
  p.run();
  DO(cufftDestroy(p.plan));
  cuComplex first;
  OK(cudaMemcpy(&first, p.grid, sizeof first, kToHost));
  EXPECT(first.x == 64);
}

SCENARIO(short_spectrum) {
  Buffer<float> signal(64);
  Unwritten<cuComplex> spectrum(64 / 2);
  cufftExecR2C(plan_for({64}, CUFFT_R2C), signal, spectrum);  //~ [short_spectrum] out-of-bounds: 8 bytes past its end
}

SCENARIO(unpadded_in_place) {
  Buffer<float> image(8 * 8);
  cufftExecR2C(plan_for({8, 8}, CUFFT_R2C), image, (cuComplex*)image.at);  //~ [unpadded_in_place] out-of-bounds: `idata`
}

SCENARIO(unwritten_input) {
  Unwritten<cuComplex> grid(128);
  spread<<<1, 64>>>(grid);
  cufftExecC2C(plan_for({128}, CUFFT_C2C), grid, grid, CUFFT_FORWARD);  //~ [unwritten_input] uninitialized-read: 64 of the 128
  grid.get();
}

SCENARIO(freed_output) {
  Buffer<cuComplex> data(8);
  cuComplex* stale = Unwritten<cuComplex>(8);
  cufftExecC2C(plan_for({8}, CUFFT_C2C), data, stale, CUFFT_FORWARD);  //~ [freed_output] use-after-free
}

SCENARIO(host_output) {
  Buffer<cuComplex> data(8);
  cuComplex result[8];
  cufftExecC2C(plan_for({8}, CUFFT_C2C), data, result, CUFFT_FORWARD);  //~ [host_output] out-of-bounds: a host pointer for `odata`
}

SCENARIO(shared_work_area) {
  size_t work_bytes;
  const std::array plans = {plan_without_work_area(work_bytes), plan_without_work_area(work_bytes)};
  Unwritten<char> area(work_bytes);
  Buffer<cuComplex> data(128);
  for (const int index : {0, 1}) {
    DO(cufftSetWorkArea(plans[index], area));
    DO(cufftSetStream(plans[index], new_stream()));
    cufftExecC2C(plans[index], data + 64 * index, data + 64 * index, CUFFT_FORWARD);  //~ [shared_work_area] stream-race
  }
}

SCENARIO(inverse_overwrites_input) {
  Buffer<cuComplex> spectrum(5), kept(5);
  Unwritten<float> signal(8);
  OK(cudaMemcpyAsync(kept, spectrum, 5 * sizeof(cuComplex), kWithin, new_stream()));
  cufftExecC2R(plan_for({8}, CUFFT_C2R), spectrum, signal);  //~ [inverse_overwrites_input] stream-race
}

SCENARIO(spectrum_reused) {
  Buffer<cuComplex> spectrum(12);
  Unwritten<float> signal(22);
  DO(cufftExecC2R(plan_for({22}, CUFFT_C2R), spectrum, signal));
  EXPECT(spectrum.matches());
  const cufftHandle plan = plan_for({4, 4}, CUFFT_C2R);
  DO(cufftExecC2R(plan, spectrum, signal));
  cufftExecC2R(plan, spectrum, signal);  //~ [spectrum_reused] uninitialized-read
}

// As an H200 answered.
SCENARIO(layout_refusals) {
  cufftHandle plan;
  int n[] = {8, 8}, narrow[] = {8, 4};
  DO(cufftPlanMany(&plan, 2, n, narrow, 1, 64, n, 1, 64, CUFFT_C2C, 1));
  EXPECT(cufftPlanMany(&plan, 1, n, n, 1, 8, n, 1, 0, CUFFT_C2C, 2) == CUFFT_INVALID_VALUE);
  EXPECT(cufftPlanMany(&plan, 1, n, n, 1, 0, n, 1, 0, CUFFT_C2C, 1) == CUFFT_INVALID_VALUE);
  EXPECT(cufftPlanMany(&plan, 1, n, n, 2, 16, nullptr, 1, 8, CUFFT_C2C, 1) == CUFFT_INVALID_VALUE);
}

SCENARIO(callback) {
  EXPECT(cufftXtClearCallback(plan_for({8}, CUFFT_C2C), CUFFT_CB_LD_COMPLEX) == CUFFT_NOT_SUPPORTED);
}
