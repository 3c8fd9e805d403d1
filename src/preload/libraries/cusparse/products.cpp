// SpMV and SpMM. Of the dense input, only the rows that the sparse matrix names count as read.
#include <fmt/core.h>

#include "preload/libraries/cusparse/descriptors.h"

namespace wg::preload::libraries::cusparse {
namespace {

/// The places of a product's arrays in its job.
enum Place : size_t { kAlpha, kBeta, kFirst, kSecond, kValues, kInput, kOutput };

void multiply_sparse(const Pattern& pattern, Transform transform, Views v) {
  const View &input = v[kInput], &output = v[kOutput];
  const int64_t columns = output.columns();
  std::vector<Number> sums(output.rows() * columns);
  pattern.for_each(v[kFirst], v[kSecond], [&](int64_t place, int64_t row, int64_t column) {
    if (transform != Transform::kNone) std::swap(row, column);
    const Number value = transform == Transform::kAdjoint ? conj(v[kValues].get(place)) : v[kValues].get(place);
    for (int64_t j = 0; j < columns; ++j) sums[row * columns + j] += times(value, input.get(column, j));
  });
  const Number alpha = v[kAlpha].get(), beta = v[kBeta].get();
  output.fill(
      [&](int64_t i, int64_t j) { return times(alpha, sums[i * columns + j]) + scaled(beta, output.get(i, j)); });
}

Job product(Transform transform, memory::Address alpha, const SparseMatrix& a, Array input, memory::Address beta,
            Array output, DataType scale) {
  const Shape shape = transformed({.rows = a.pattern.rows, .columns = a.pattern.columns}, transform);
  if (shape.columns != input.shape.rows || shape.rows != output.shape.rows ||
      input.shape.columns != output.shape.columns) {
    throw Error(Status::kInvalidValue,
                fmt::format("the sizes do not fit: ({} x {}) times ({} x {}) into ({} x {})", shape.rows, shape.columns,
                            input.shape.rows, input.shape.columns, output.shape.rows, output.shape.columns));
  }
  require(bytes_of(scale) != 0 && is_complex(scale) == is_complex(output.shape.type),
          "it does not take this combination of types", Status::kNotSupported);
  output.factor = kBeta;
  input.used_rows = [pattern = a.pattern, transform](Views v) {
    return pattern.lines_used(v[kFirst], v[kSecond], transform == Transform::kNone);
  };
  const auto [first, second, values] = a.arrays(Access::kRead);
  return {{scalar("alpha", Access::kRead, {alpha, scale}), scalar("beta", Access::kRead, {beta, scale}), first, second,
           values, input, output},
          [pattern = a.pattern, transform](Views v) { multiply_sparse(pattern, transform, v); }};
}

Job spmv(Call& call, Arguments& in) {
  const auto transform = in.take<Transform>();
  const auto alpha = in.take<memory::Address>();
  const auto& a = call.handles.get<SparseMatrix>(in.take<const void*>());
  const Array x = call.handles.get<DenseVector>(in.take<const void*>()).array("vecX", Access::kRead);
  const auto beta = in.take<memory::Address>();
  const Array y = call.handles.get<DenseVector>(in.take<const void*>()).array("vecY", Access::kUpdate);
  return product(transform, alpha, a, x, beta, y, in.take<DataType>());
}

Job spmm(Call& call, Arguments& in) {
  const auto on_a = in.take<Transform>(), on_b = in.take<Transform>();
  const auto alpha = in.take<memory::Address>();
  const auto& a = call.handles.get<SparseMatrix>(in.take<const void*>());
  const auto& b = call.handles.get<DenseMatrix>(in.take<const void*>());
  const auto beta = in.take<memory::Address>();
  const auto& c = call.handles.get<DenseMatrix>(in.take<const void*>());
  require((a.batches == 1 || a.batches == c.batches) && (b.batches == 1 || b.batches == c.batches),
          "the batches of the matrices differ in length");
  Job job = product(on_a, alpha, a, b.array("matB", Access::kRead, on_b), beta, c.array("matC", Access::kUpdate),
                    in.take<DataType>());
  job.batches = c.batches;
  return job;
}

}  // namespace

void add_products(Table& table) {
  for (const auto& [name, read] : {std::pair("cusparseSpMV", &spmv), {"cusparseSpMM", &spmm}}) {
    table.add(name, [read](Call& call, const void* number, Arguments& arguments) {
      const Handle& handle = call.handles.get<Handle>(number);
      Job job = read(call, arguments);
      const Array &input = job.arrays[kInput], &output = job.arrays[kOutput];
      // Parts of one array may be an input and an output, so long as the matrix names no element of the second.
      if (input.base == output.base) report_overlaps(call, output, {&input}, job.batches);
      run(call, handle, std::move(job));
    });
    const auto check = [read](Call& call, const void* handle, Arguments& arguments) {
      call.handles.get<Handle>(handle);
      read(call, arguments);
    };
    table.add(fmt::format("{}_preprocess", name), check);
    table.add(fmt::format("{}_bufferSize", name), [check](Call& call, const void* handle, Arguments& arguments) {
      check(call, handle, arguments);
      arguments.skip(1);  // the algorithm
      deref(arguments.take<size_t*>()) = 0;
    });
  }
}

}  // namespace wg::preload::libraries::cusparse
