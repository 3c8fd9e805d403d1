// Checks the arguments and picks the kernels.
#include "attention.h"

#include <climits>
#include <cmath>
#include <stdexcept>
#include <string>

#include "common/workspace.h"
#include "passes.h"

namespace attention {
namespace {

using std::to_string;

// Leaves room for the kernels to add a few positions in an int.
constexpr int kMaxLength = 1 << 28;

[[noreturn]] void refuse(const std::string& reason) { throw std::invalid_argument("attention: " + reason); }

void check_problem(const Problem& p) {
  if (p.type != Type::kFloat16 && p.type != Type::kBFloat16) refuse("the type must be float16 or bfloat16");
  if (p.head_size != 64 && p.head_size != 128) refuse("the head size must be 64 or 128, not " + to_string(p.head_size));
  if (p.batch < 0) refuse("the batch size is negative");
  for (const int length : {p.queries, p.keys}) {
    if (length < 0 || length > kMaxLength) refuse("a sequence length must be 0 to 2^28, not " + to_string(length));
  }
  if (p.key_heads < 1 || p.query_heads < 1 || p.query_heads % p.key_heads != 0) {
    refuse("the number of query heads (" + to_string(p.query_heads) + ") must be a positive multiple of that of key " +
           "heads (" + to_string(p.key_heads) + ")");
  }
  // Kernels number their tiles with an int, and no tile has under 16 rows.
  if (1.0 * p.batch * p.query_heads * (p.queries + p.keys + 256) / 16 > INT_MAX) refuse("the problem is too large");
  if (!std::isnormal(p.scale) || p.scale < 0) refuse("the scale must be positive and finite");
  if (p.window_left < kUnlimited || p.window_right < kUnlimited) refuse("a window size must be -1 (no limit) or more");
}

void check_pointer(const std::string& name, const void* pointer, size_t alignment) {
  if (pointer == nullptr) refuse(name + " is null");
  if (reinterpret_cast<uintptr_t>(pointer) % alignment != 0) {
    refuse(name + " must be aligned to " + to_string(alignment) + " bytes");
  }
}

void check_tensor(const std::string& name, const Tensor& tensor, int rows) {
  if (rows == 0) return;
  check_pointer(name, tensor.data, 16);
  for (const int64_t stride : {tensor.batch_stride, tensor.row_stride, tensor.head_stride}) {
    if (stride < 0 || stride % 8 != 0) {
      refuse(name + " has a stride of " + to_string(stride) + ", which is not 0 or a positive multiple of 8");
    }
  }
}

void check_arguments(const Problem& problem, const ForwardArguments& arguments) {
  check_tensor("q", arguments.q, problem.queries);
  check_tensor("k", arguments.k, problem.keys);
  check_tensor("v", arguments.v, problem.keys);
  check_tensor("out", arguments.out, problem.queries);
  if (problem.queries > 0) check_pointer("lse", arguments.lse, alignof(float));
}

void check_arguments(const Problem& problem, const BackwardArguments& arguments) {
  check_arguments(problem, arguments.forward);
  check_tensor("d_out", arguments.d_out, problem.queries);
  check_tensor("dq", arguments.dq, problem.queries);
  check_tensor("dk", arguments.dk, problem.keys);
  check_tensor("dv", arguments.dv, problem.keys);
  if (problem.queries > 0) check_pointer("workspace", arguments.workspace, 16);
}

int compute_capability() {
  return 10 * device_attribute(cudaDevAttrComputeCapabilityMajor) + device_attribute(cudaDevAttrComputeCapabilityMinor);
}

bool takes_sm90a_path(const Problem& problem) {
  // A tensor map cannot describe an empty tensor.
  return problem.path != Path::kSm80 && problem.queries > 0 && problem.keys > 0 && compute_capability() == 90;
}

}  // namespace

void check(const Problem& problem) {
  check_problem(problem);
  const int found = compute_capability();
  const auto actual = [&] { return ", but this GPU has " + to_string(found / 10) + "." + to_string(found % 10); };
  if (found < 80) refuse("compute capability 8.0 or later is needed" + actual());
  if (problem.path == Path::kSm90a && found != 90) refuse("the sm90a path needs compute capability 9.0" + actual());
}

void forward(const Problem& problem, const ForwardArguments& arguments, cudaStream_t stream) {
  check(problem);
  if (problem.batch == 0) return;
  check_arguments(problem, arguments);
  (takes_sm90a_path(problem) ? sm90a::forward : sm80::forward)(problem, arguments, stream);
}

void backward(const Problem& problem, const BackwardArguments& arguments, cudaStream_t stream) {
  check(problem);
  if (problem.batch == 0) return;
  check_arguments(problem, arguments);
  const auto main_pass = takes_sm90a_path(problem) ? sm90a::backward : sm80::backward;
  prepare_backward(problem, arguments, stream);
  main_pass(problem, arguments, stream);
  finish_backward(problem, arguments, stream);
}

size_t workspace_bytes(const Problem& problem) {
  check_problem(problem);
  return Workspace::bytes(problem);
}

size_t semaphore_count(const Problem& problem) {
  check_problem(problem);
  return Workspace::semaphore_count(problem);
}

}  // namespace attention
