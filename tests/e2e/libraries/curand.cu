// cuRAND's host API gives the numbers that an H100 does, in its generator's stream.
//@ nvcc: -l:libcurand.so.10
//@ scenarios: sequences distributions on_host ordered count_in_bytes stream_never_set odd_count
#include <curand.h>

#include "buffers.h"

curandGenerator_t new_generator(curandRngType_t type = CURAND_RNG_PSEUDO_DEFAULT) {
  curandGenerator_t generator;
  DO(curandCreateGenerator(&generator, type));
  return generator;
}

SCENARIO(sequences) {
  const std::pair<curandRngType_t, Numbers> first_of_each[] = {
      {CURAND_RNG_PSEUDO_XORWOW, {0.7402194, 0.9209938, 0.0390205, 0.9689629}},
      {CURAND_RNG_PSEUDO_MTGP32, {0.0840399, 0.2796082, 0.5387543, 0.5164551}},
      {CURAND_RNG_PSEUDO_PHILOX4_32_10, {0.3990465, 0.8805202, 0.7357128, 0.6054819}},
      {CURAND_RNG_QUASI_SOBOL32, {0, 0.5, 0.75, 0.25}}};
  for (const auto& [type, wanted] : first_of_each) {
    const curandGenerator_t generator = new_generator(type);
    Unwritten<float> one(2), two(2);
    DO(curandGenerateUniform(generator, one, 2));
    DO(curandGenerateUniform(generator, two, 2));
    EXPECT(one.holds({wanted[0], wanted[1]}, 1e-6) && two.holds({wanted[2], wanted[3]}, 1e-6));
    DO(curandDestroyGenerator(generator));
  }
}

SCENARIO(distributions) {
  constexpr int kCount = 10000;
  const auto mean = [](const Numbers& values) {
    Number sum = 0;
    for (const Number value : values) sum += value;
    return sum.real() / kCount;
  };
  const curandGenerator_t generator = new_generator();
  Unwritten<float> normal(kCount);
  Unwritten<double> log_normal(kCount);
  Unwritten<unsigned> counts(kCount);
  DO(curandSetPseudoRandomGeneratorSeed(generator, 7));
  DO(curandGenerateNormal(generator, normal, kCount, 3, 0.5));
  DO(curandGenerateLogNormalDouble(generator, log_normal, kCount, 1, 0.1));
  DO(curandGeneratePoisson(generator, counts, kCount, 5));
  EXPECT(abs(mean(normal.get()) - 3) < 0.02 && abs(mean(log_normal.get()) - exp(1.005)) < 0.02);
  EXPECT(abs(mean(counts.get()) - 5) < 0.1);
}

SCENARIO(on_host) {
  curandGenerator_t generator;
  DO(curandCreateGeneratorHost(&generator, CURAND_RNG_PSEUDO_DEFAULT));
  float numbers[2];
  Unwritten<float> on_device(2);
  DO(curandGenerateNormal(generator, numbers, 2, 0, 1));
  DO(curandGenerateNormal(new_generator(), on_device, 2, 0, 1));
  EXPECT(on_device.holds({numbers[0], numbers[1]}, 1e-5));
}

__global__ void twice(float* values) { values[threadIdx.x] *= 2; }  //~ [stream_never_set] stream-race: `curandSetStream`

void generate_and_use(bool sets_stream) {
  const curandGenerator_t generator = new_generator();
  const cudaStream_t stream = new_stream();
  Buffer<float> values(4);
  if (sets_stream) DO(curandSetStream(generator, stream));
  DO(curandGenerateUniform(generator, values, 4));
  twice<<<1, 4, 0, stream>>>(values);
}

SCENARIO(ordered) { generate_and_use(true); }
SCENARIO(stream_never_set) { generate_and_use(false); }

SCENARIO(count_in_bytes) {
  Unwritten<float> values(4);
  curandGenerateUniform(new_generator(), values, 4 * sizeof(float));  //~ [count_in_bytes] out-of-bounds: `outputPtr`
}

SCENARIO(odd_count) {
  Unwritten<float> values(3);
  const auto status = curandGenerateNormal(new_generator(), values, 3, 0, 1);  //~ [odd_count] api-error: must be even
  EXPECT(status == CURAND_STATUS_LENGTH_NOT_MULTIPLE);
}
