// The table of cuBLASLt's functions. There is one algorithm, which fits every product and needs no workspace.
#include <array>

#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/cublas/status.h"
#include "preload/libraries/cublaslt/matmul.h"
#include "preload/libraries/cublaslt/support.h"
#include "support/error.h"

namespace wg::preload::libraries::cublaslt {
namespace {

using memory::Address;

/// cublasLtMatmulAlgo_t.
using Algorithm = std::array<uint64_t, 8>;

/// cublasLtMatmulHeuristicResult_t.
struct Heuristic {
  Algorithm algorithm{};
  size_t workspace_bytes = 0;
  int state = 0;
  float waves = 1;
  std::array<int, 4> reserved{};
};

/// A handle of cuBLAS will do too.
void check_handle(Call& call, const void* handle) {
  if (call.handles.find<cublas::Handle>(handle) == nullptr) call.handles.get<Handle>(handle);
}

/// Programs ask in order to choose another way, so that a product is not supported is no finding.
void check_question(Call& call, Arguments& in) {
  check_handle(call, in.take<const void*>());
  Matmul matmul{in.take<const void*>()};
  for (Matrix* matrix : {&matmul.a, &matmul.b, &matmul.c, &matmul.d}) matrix->layout = in.take<const void*>();
  try {
    check(matmul);
  } catch (const NoKernel& error) {
    throw Error::quiet(error.status);
  }
}

void add_algorithms(Table& table) {
  table.add("cublasLtMatmulAlgoGetHeuristic", [](Call& call, Arguments& in) {
    Arguments last = in;
    last.skip(7);  // the handle, the five descriptors and the preference
    const int wanted = last.take<int>();
    auto* results = last.take<Heuristic*>();
    int& count = deref(last.take<int*>()) = 0;
    require(wanted > 0, "`requestedAlgoCount` is not positive");
    check_question(call, in);
    deref(results) = {};
    count = 1;
  });
  table.add("cublasLtMatmulAlgoCheck", [](Call& call, Arguments& in) {
    check_question(call, in);
    const Algorithm algorithm = deref(in.take<const Algorithm*>());
    deref(in.take<Heuristic*>()) = {algorithm};
  });
  constexpr int kTypes = 6;  // to compute in, of the scales, and of the four matrices
  table.add("cublasLtMatmulAlgoGetIds", [](Call& call, const void* handle, Arguments& in) {
    check_handle(call, handle);
    in.skip(kTypes);
    require(in.take<int>() > 0, "`requestedAlgoCount` is not positive");
    deref(in.take<int*>()) = 0;
    deref(in.take<int*>()) = 1;
  });
  table.add("cublasLtMatmulAlgoInit", [](Call& call, const void* handle, Arguments& in) {
    check_handle(call, handle);
    in.skip(kTypes + 1);  // and the algorithm's number
    deref(in.take<Algorithm*>()) = {};
  });
}

Matrix take_matrix(Arguments& in) { return {in.take<Address>(), in.take<const void*>()}; }

void matmul(Call& call, Arguments& in) {
  check_handle(call, in.take<const void*>());
  Matmul matmul{.operation = in.take<const void*>(), .alpha = in.take<Address>()};
  matmul.a = take_matrix(in);
  matmul.b = take_matrix(in);
  matmul.beta = in.take<Address>();
  matmul.c = take_matrix(in);
  matmul.d = take_matrix(in);
  in.skip(3);  // the algorithm, and the workspace with its size
  run(call, matmul, in.take<const void*>());
}

/// C = alpha op(A) + beta op(B). An input whose layout is null is left out.
void transform(Call& call, Arguments& in) {
  check_handle(call, in.take<const void*>());
  const auto* operation = in.take<const void*>();
  const int mode = setting<int>(operation, TransformSetting::kPointerMode);
  if (mode > 1) throw Unsupported("vectors for alpha and beta are not supported on the CPU");
  const DataType scale = checked_type(setting<DataType>(operation, TransformSetting::kScaleType));
  Job job;
  for (const bool is_a : {true, false}) {
    const Array factor = scalar(is_a ? "alpha" : "beta", Access::kRead, {in.take<Address>(), scale});
    const Matrix input = take_matrix(in);
    if (input.layout == nullptr) continue;
    const auto how =
        setting<Transform>(operation, is_a ? TransformSetting::kTransformA : TransformSetting::kTransformB);
    job.arrays.insert(job.arrays.end(), {factor, input.array(is_a ? "A" : "B", Access::kRead, how)});
    job.arrays.back().factor = job.arrays.size() - 2;
  }
  const Matrix output = take_matrix(in);
  const Shape c = job.arrays.emplace_back(output.array("C", Access::kWrite)).shape;
  for (const Array& array : job.arrays)
    require(array.is_scalar || (array.shape.rows == c.rows && array.shape.columns == c.columns),
            "the sizes do not fit");
  job.batches = output.batches();
  job.compute = [](Views v) {
    v.back().fill([&](int64_t i, int64_t j) {
      Number sum;
      for (size_t term = 0; term + 1 < v.size(); term += 2) sum += scaled(v[term].get(), v[term + 1].get(i, j));
      return sum;
    });
  };
  libraries::run(call, {in.take<const void*>(), mode == 1}, std::move(job));
}

Table* make_table() {
  auto* made = new Table(status_code<cublas::kStatuses>, status_name<cublas::kStatuses>);
  HandleCalls::of<Handle>(*made, "cublasLt").add_lifetime(/*owns_memory=*/true);
  add_algorithms(*made);
  made->add("cublasLtMatmul", [](Call& call, Arguments& in) { matmul(call, in); });
  made->add("cublasLtMatrixTransform", [](Call& call, Arguments& in) { transform(call, in); });
  for (const std::string kind :
       {"MatrixLayout", "MatmulDesc", "MatmulPreference", "MatrixTransformDesc", "EmulationDesc"}) {
    for (const char* action : {"Create", "Init_internal", "Destroy", "SetAttribute", "GetAttribute"})
      made->keep({"cublasLt" + kind + action});
  }
  made->keep({"cublasLtGetCudartVersion", "cublasLtGetProperty", "cublasLtGetStatusName", "cublasLtGetStatusString",
              "cublasLtGetVersion", "cublasLtMatmulAlgoConfigGetAttribute", "cublasLtMatmulAlgoConfigSetAttribute",
              "cublasLtHeuristicsCacheGetCapacity", "cublasLtHeuristicsCacheSetCapacity"});
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::cublaslt
