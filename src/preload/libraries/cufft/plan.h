// cuFFT's plans. Like the rest of the model, they are guarded by the device lock.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "check/stream/command.h"
#include "preload/libraries/cufft/problem.h"

namespace wg::preload::libraries::cufft {

struct Plan {
  std::optional<Problem> problem;  // none between cufftCreate and cufftMakePlan*
  const void* stream = nullptr;
  std::shared_ptr<const check::StreamAdvice> advice;  // until it is given a stream
  bool allocates = true;                              // its own work area
  const void* work_area = nullptr;
  std::map<int, int64_t> properties;
};

/// Stores a new handle in the program's variable.
Plan& create_plan(Call& call, int* variable);
/// These throw kInvalidPlan.
Plan& plan_of(int handle);
const Problem& problem_of(const Plan& plan);
void destroy_plan(Call& call, int handle);
void set_stream(Call& call, int handle, const void* stream);

/// `direction` is CUFFT_FORWARD or CUFFT_INVERSE, and counts only between complex numbers.
void execute(Call& call, int handle, const void* input, const void* output, int direction);

Table& table();

}  // namespace wg::preload::libraries::cufft
