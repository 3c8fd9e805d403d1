// GEMM and GEMV, in all their forms.
#include <fmt/core.h>

#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/maths/product.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublas {
namespace {

using memory::Address;

struct Form {
  NamedType input, output;
  NamedType scale;  // none: a compute type gives it
  Batching batching = Batching::kNone;
};

constexpr std::pair<const char*, Batching> kBatchings[] = {
    {"_v2", Batching::kNone}, {"Batched", Batching::kPointers}, {"StridedBatched", Batching::kStrided}};

/// C = alpha A B + beta C, as far as the arguments have been read.
struct Product {
  Address alpha = 0, beta = 0;
  Array a, b, c;
  int64_t batches = 1;
};

void check_types(const Product& product, DataType precision) {
  const Shape &a = product.a.shape, &b = product.b.shape;
  require_types(a.type == b.type && is_product_of(precision, a.type, product.c.shape.type));
  if (precision != DataType::CUDA_R_32I) return;
  const auto is_aligned = [](const Array& array) {
    return array.base % 4 == 0 && std::max(array.shape.row_step, array.shape.column_step) % 4 == 0;
  };
  require(is_aligned(product.a) && is_aligned(product.b),
          "with CUBLAS_COMPUTE_32I, `A`, `B`, `lda` and `ldb` must be multiples of 4", Status::kNotSupported);
}

/// The numbers of cublasGemmAlgo_t. Each only chooses among NVIDIA's kernels.
void check_algorithm(int algorithm) {
  constexpr int kDefault = -1, kLast = 23, kTensorDefault = 99, kLastTensor = 115, kAutotune = 999;
  require((algorithm >= kDefault && algorithm <= kLast) || (algorithm >= kTensorDefault && algorithm <= kLastTensor) ||
              algorithm == kAutotune,
          "`algo` is no cublasGemmAlgo_t");
}

void run_product(Call& call, const Queue& handle, Product product, DataType precision) {
  const Shape& c = product.c.shape;
  if (c.rows == 0 || c.columns == 0 || product.batches == 0) return;
  report_overlaps(call, product.c, {&product.a, &product.b}, product.batches);
  const DataType scale = is_complex(c.type) ? c.type : precision;
  product.a.factor = product.b.factor = 0;
  product.c.factor = 1;
  run(call, handle,
      {.arrays = {scalar("alpha", Access::kRead, {product.alpha, scale}),
                  scalar("beta", Access::kRead, {product.beta, scale}), product.a, product.b, product.c},
       .compute =
           [precision](std::span<const View> v) { multiply(v[0].get(), v[2], v[3], v[1].get(), v[4], precision); },
       .batches = product.batches});
}

void gemm(Call& call, Arguments& arguments, const Form& form) {
  Reader reader(take_handle(call, arguments), arguments, form.batching);
  const auto on_a = reader.take<Transform>(), on_b = reader.take<Transform>();
  const int64_t m = reader.size(), n = reader.size(), k = reader.size();
  require_not_negative({{"m", m}, {"n", n}, {"k", k}});
  Product product{.alpha = reader.take<Address>()};
  product.a = reader.matrix("A", Access::kRead, form.input, m, k, on_a);
  product.b = reader.matrix("B", Access::kRead, form.input, k, n, on_b);
  product.beta = reader.take<Address>();
  product.c = reader.matrix("C", Access::kUpdate, form.output, m, n);
  product.batches = reader.batches();
  const DataType precision = form.scale ? real_of(*form.scale) : precision_of(reader.take<int>());
  if (!form.scale) check_algorithm(reader.take<int>());
  require_types(!form.scale || is_complex(*form.scale) == is_complex(product.c.shape.type));
  check_types(product, precision);
  run_product(call, reader.handle, product, precision);
}

/// Each group is a batch of pointers, with sizes and scalars of its own in arrays on the host.
void grouped_gemm(Call& call, Arguments& arguments, NamedType type) {
  Reader reader(take_handle(call, arguments), arguments);
  require(!reader.handle.scalars_on_device, "it needs CUBLAS_POINTER_MODE_HOST", Status::kNotSupported);
  const auto list = [&] { return reader.take<const void*>(); };
  const void *on_a = list(), *on_b = list(), *m = list(), *n = list(), *k = list();
  const auto alpha = reader.take<Address>();
  Pointer a = reader.pointer(type);
  const void* lda = list();
  Pointer b = reader.pointer(type);
  const void* ldb = list();
  const auto beta = reader.take<Address>();
  Pointer c = reader.pointer(type);
  const void* ldc = list();
  const int64_t groups = reader.size();
  const void* members = list();
  const DataType precision = type ? *type : precision_of(reader.take<int>());
  require_not_negative({{"group_count", groups}});
  require_types(!is_complex(c.type));

  std::vector<Product> products;
  for (int64_t group = 0; group < groups; ++group) {
    const auto entry = [&]<class T>(const T* entries) { return (&deref(entries))[group]; };
    const auto size = [&](const void* sizes) -> int64_t {
      return arguments.wide() ? entry(static_cast<const int64_t*>(sizes)) : entry(static_cast<const int*>(sizes));
    };
    const auto transform = [&](const void* all) { return entry(static_cast<const Transform*>(all)); };
    require(alpha != 0 && beta != 0, "`alpha_array` or `beta_array` is null");
    require_not_negative({{"m", size(m)}, {"n", size(n)}, {"k", size(k)}, {"group_size", size(members)}});
    products.push_back({.alpha = alpha + bytes_for(group, precision),
                        .beta = beta + bytes_for(group, precision),
                        .a = matrix("A", Access::kRead, a, size(m), size(k), size(lda), transform(on_a)),
                        .b = matrix("B", Access::kRead, b, size(k), size(n), size(ldb), transform(on_b)),
                        .c = matrix("C", Access::kUpdate, c, size(m), size(n), size(ldc)),
                        .batches = size(members)});
    for (Array* array : {&products.back().a, &products.back().b, &products.back().c}) array->by_pointers = true;
    check_types(products.back(), precision);
    for (Pointer* pointers : {&a, &b, &c}) pointers->address += size(members) * sizeof(Address);
  }
  for (const Product& product : products) run_product(call, reader.handle, product, precision);
}

void gemv(Call& call, Arguments& arguments, const Form& form) {
  Reader reader(take_handle(call, arguments), arguments, form.batching);
  const auto transform = reader.take<Transform>();
  int64_t rows = reader.size(), columns = reader.size();
  require_not_negative({{"m", rows}, {"n", columns}});
  if (transform != Transform::kNone) std::swap(rows, columns);
  Product product{.alpha = reader.take<Address>()};
  product.a = reader.matrix("A", Access::kRead, form.input, rows, columns, transform);
  product.b = reader.vector("x", Access::kRead, form.input, columns);
  product.beta = reader.take<Address>();
  product.c = reader.vector("y", Access::kUpdate, form.output, rows);
  product.batches = reader.batches();
  // The manual forbids both steps to be 0, but cuBLAS 13 takes them, and one for `x` has a meaning.
  require(product.c.shape.row_step != 0 || rows <= 1, "`incy` is 0");
  // Unlike GEMM, it leaves `y` unscaled if there is nothing to sum.
  if (columns != 0) run_product(call, reader.handle, product, real_of(*form.scale));
}

void add(Table& table, const std::string& name, decltype(&gemm) routine, Form form) {
  table.add_both("cublas" + name, [=](Call& call, Arguments& arguments) { routine(call, arguments, form); });
}

void add_grouped(Table& table, const std::string& name, NamedType type) {
  table.add_both(name, [type](Call& call, Arguments& arguments) { grouped_gemm(call, arguments, type); });
}

}  // namespace

void add_gemm(Table& table) {
  using enum DataType;
  for (const auto& [suffix, batching] : kBatchings) {
    for (const auto [letter, type] : kPrecisions) {
      add(table, fmt::format("{}gemm{}", letter, suffix), gemm, {type, type, type, batching});
      add(table, fmt::format("{}gemv{}", letter, suffix), gemv, {type, type, type, batching});
    }
    const std::string batched = batching == Batching::kNone ? "" : suffix;
    add(table, "Hgemm" + batched, gemm, {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, batching});
    add(table, "Cgemm3m" + batched, gemm, {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, batching});
    add(table, "Gemm" + batched + "Ex", gemm, {.batching = batching});
    if (batching == Batching::kNone) continue;
    add(table, "HSHgemv" + batched, gemv, {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, batching});
    add(table, "HSSgemv" + batched, gemv, {CUDA_R_16F, CUDA_R_32F, CUDA_R_32F, batching});
    add(table, "TSTgemv" + batched, gemv, {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, batching});
    add(table, "TSSgemv" + batched, gemv, {CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, batching});
  }
  add(table, "Zgemm3m", gemm, {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F});
  add(table, "SgemmEx", gemm, {.scale = CUDA_R_32F});
  add(table, "CgemmEx", gemm, {.scale = CUDA_C_32F});
  add(table, "Cgemm3mEx", gemm, {.scale = CUDA_C_32F});
  add_grouped(table, "cublasSgemmGroupedBatched", CUDA_R_32F);
  add_grouped(table, "cublasDgemmGroupedBatched", CUDA_R_64F);
  add_grouped(table, "cublasGemmGroupedBatchedEx", std::nullopt);
}

}  // namespace wg::preload::libraries::cublas
