// Calls the C++ interface with one thing wrong at a time, and prints each answer.
#include <cuda_runtime.h>

#include <cstdio>
#include <functional>
#include <stdexcept>
#include <thread>

#include "attention.h"

using attention::BackwardArguments;
using attention::Problem;

int main() {
  char* memory = nullptr;
  cudaMalloc(&memory, 1 << 20);
  const auto tensor = [&](int i) { return attention::Tensor::contiguous(memory + 1024 * i, 8, 1, 64); };
  const auto attempt = [&](const char* name, std::function<void(Problem&, BackwardArguments&)> change) {
    Problem problem{.batch = 1, .queries = 8, .keys = 8, .query_heads = 1, .key_heads = 1, .head_size = 64, .scale = 1};
    BackwardArguments arguments{{tensor(0), tensor(1), tensor(2), tensor(3), static_cast<float*>(tensor(4).data)},
                                tensor(5),
                                tensor(6),
                                tensor(7),
                                tensor(8),
                                tensor(9).data};
    change(problem, arguments);
    try {
      attention::forward(problem, arguments.forward, nullptr);
      attention::backward(problem, arguments, nullptr);
      std::printf("%s: accepted\n", name);
    } catch (const std::invalid_argument& error) {
      std::printf("%s: %s\n", name, error.what());
    }
  };

  cudaMemset(memory, 0, 1 << 20);
  attempt("valid", [](auto&, auto&) {});
  std::thread([&] { attempt("new thread", [](auto&, auto&) {}); }).join();
  attempt("negative", [](auto& problem, auto&) { problem.keys = -1; });
  attempt("huge", [](auto& problem, auto&) { problem.batch = problem.queries = 1 << 20; });
  attempt("no scale", [](auto& problem, auto&) { problem.scale = 0; });
  attempt("null", [](auto&, auto& arguments) { arguments.forward.v.data = nullptr; });
  attempt("misaligned", [&](auto&, auto& arguments) { arguments.forward.k.data = memory + 2; });
  attempt("stride", [](auto&, auto& arguments) { arguments.dk.row_stride = 68; });
  attempt("no workspace", [](auto&, auto& arguments) { arguments.workspace = nullptr; });
  cudaFree(memory);
}
