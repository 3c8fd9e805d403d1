// What the irregular programs share.
#pragma once

#include <numeric>

#include "../../tests/speed/common.cuh"

__host__ __device__ inline unsigned mix(unsigned x) {
  x = (x ^ (x >> 16)) * 0x7feb352du;
  x = (x ^ (x >> 15)) * 0x846ca68bu;
  return x ^ (x >> 16);
}
