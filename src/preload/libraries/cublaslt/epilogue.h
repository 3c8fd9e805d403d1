// The arithmetic of cublasLtMatmul.
#pragma once

#include "preload/libraries/routines/array.h"

namespace wg::preload::libraries::cublaslt {

/// The places of the arrays in its job. One that the call lacks has no rows.
enum Slot : size_t {
  kAlpha,
  kBeta,
  kA,
  kB,
  kC,
  kD,
  kBias,
  kAux,
  kScaleA,
  kScaleB,
  kScaleC,
  kScaleD,
  kScaleAux,
  kAmaxD,
  kAmaxAux,
  kSlots
};

/// A cublasLtEpilogue_t is a sum of these.
enum EpiloguePart : uint32_t {
  kPlain = 1,
  kRelu = 2,
  kAddsBias = 4,
  kReluGradient = 8,
  kSumsResult = 16,
  kGelu = 32,
  kGeluGradient = 64,
  kHasAux = 128,
  kSumsA = 256,
  kSumsB = 512,
};

/// How many rows and columns of A, or of the transposed B, share a scale.
struct Block {
  int64_t rows = INT64_MAX, columns = INT64_MAX;
};

struct Recipe {
  uint32_t epilogue = kPlain;
  DataType precision = DataType::CUDA_R_32F;
  Block of_a, of_b;
};

void compute(const Recipe& recipe, Views v);

}  // namespace wg::preload::libraries::cublaslt
