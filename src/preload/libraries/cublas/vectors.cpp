// Level 1, but for copies and rotations. A count below 1 is no error there: the vector is empty.
#include <fmt/core.h>

#include <cctype>
#include <cmath>

#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublas {
namespace {

/// The types of the vectors, and of the scalar or result.
struct VectorForm {
  NamedType vector, scalar;
};

/// An Ex form ends with the type to compute in. 16-bit numbers need floats.
void check_execution(Reader& reader, const VectorForm& form, DataType elements) {
  if (form.vector) return;
  const DataType precision = real_of(elements) == DataType::CUDA_R_64F ? DataType::CUDA_R_64F : DataType::CUDA_R_32F;
  require_types(is_floating(elements) && real_of(reader.type(std::nullopt)) == precision);
}

/// The routines of one vector take an increment below 1 for an empty one too.
Array only_vector(Reader& reader, Access access, NamedType type, int64_t count) {
  Array x = reader.vector("x", access, type, count);
  if (x.shape.row_step <= 0) x.shape.rows = 0;
  return x;
}

/// How BLAS measures a complex number, other than in a norm.
double size_of(Number value) { return std::abs(value.real()) + std::abs(value.imag()); }

void scal(Call& call, Reader& reader, const VectorForm& form) {
  const int64_t n = reader.size();
  const Array alpha = scalar("alpha", Access::kRead, reader.pointer(form.scalar));
  const Array x = only_vector(reader, Access::kUpdate, form.vector, n);
  check_execution(reader, form, x.shape.type);
  if (x.shape.rows == 0) return;
  const auto compute = [](Views v) {
    const Number factor = v[0].get();
    for (int64_t i = 0; i < v[1].rows(); ++i) v[1].set(i, times(factor, v[1].get(i)));
  };
  run(call, reader.handle, {{alpha, x}, compute});
}

void axpy(Call& call, Reader& reader, const VectorForm& form) {
  const int64_t n = reader.size();
  const Array alpha = scalar("alpha", Access::kRead, reader.pointer(form.scalar));
  Array x = reader.vector("x", Access::kRead, form.vector, n);
  const Array y = reader.vector("y", Access::kUpdate, form.vector, n);
  require_types(x.shape.type == y.shape.type);
  check_execution(reader, form, x.shape.type);
  if (n <= 0) return;
  x.factor = 0;
  const auto compute = [](Views v) {
    const Number factor = v[0].get();
    for (int64_t i = 0; i < v[2].rows(); ++i) v[2].set(i, times(factor, v[1].get(i)) + v[2].get(i));
  };
  run(call, reader.handle, {{alpha, x, y}, compute});
}

void swap(Call& call, Reader& reader, const VectorForm& form) {
  const int64_t n = reader.size();
  const Array x = reader.vector("x", Access::kUpdate, form.vector, n);
  const Array y = reader.vector("y", Access::kUpdate, form.vector, n);
  require_types(x.shape.type == y.shape.type);
  const auto compute = [](Views v) {
    for (int64_t i = 0; i < v[0].rows(); ++i) {
      const Number first = v[0].get(i);
      v[0].set(i, v[1].get(i));
      v[1].set(i, first);
    }
  };
  run(call, reader.handle, {{x, y}, compute});
}

template <bool Conjugate>
void dot(Call& call, Reader& reader, const VectorForm& form) {
  const int64_t n = reader.size();
  Array x = reader.vector("x", Access::kRead, form.vector, n);
  const Array y = reader.vector("y", Access::kRead, form.vector, n);
  const Array result = scalar("result", Access::kWrite, reader.pointer(form.scalar));
  require_types(x.shape.type == y.shape.type);
  check_execution(reader, form, x.shape.type);
  x.shape.conjugate = Conjugate;
  const auto compute = [](Views v) {
    Number sum = 0;
    // A term is rounded to the precision of the sum, in which it may overflow.
    const DataType terms =
        real_of(v[0].shape.type) == DataType::CUDA_R_64F ? DataType::CUDA_C_64F : DataType::CUDA_C_32F;
    for (int64_t i = 0; i < v[0].rows(); ++i) sum += rounded(terms, times(v[0].get(i), v[1].get(i)));
    v[2].set(0, sum);
  };
  run(call, reader.handle, {{x, y, result}, compute});
}

double norm_of(const View& x) {
  long double sum = 0;  // whose range holds the square of any double
  for (int64_t i = 0; i < x.rows(); ++i) sum += norm(std::complex<long double>(x.get(i)));
  return static_cast<double>(std::sqrt(sum));
}

double sum_of_sizes(const View& x) {
  double sum = 0;
  for (int64_t i = 0; i < x.rows(); ++i) sum += size_of(x.get(i));
  return sum;
}

template <auto Measure>
void measure(Call& call, Reader& reader, const VectorForm& form) {
  const int64_t n = reader.size();
  const Array x = only_vector(reader, Access::kRead, form.vector, n);
  const Array result = scalar("result", Access::kWrite, reader.pointer(form.scalar));
  check_execution(reader, form, x.shape.type);
  run(call, reader.handle, {{x, result}, [](Views v) { v[1].set(0, Measure(v[0])); }});
}

/// The first element that none comes before, counted from 1; 0 for an empty vector.
template <class Before>
void extreme(Call& call, Reader& reader, const VectorForm& form) {
  const int64_t n = reader.size();
  const Array x = only_vector(reader, Access::kRead, form.vector, n);
  const Array result = scalar("result", Access::kWrite, reader.pointer(reader.index_type()));
  require_types(is_floating(x.shape.type));
  const auto compute = [](Views v) {
    int64_t best = 0;
    for (int64_t i = 1; i < v[0].rows(); ++i) {
      if (Before()(size_of(v[0].get(i)), size_of(v[0].get(best)))) best = i;
    }
    v[1].set(0, static_cast<double>(v[0].rows() != 0 ? best + 1 : 0));
  };
  run(call, reader.handle, {{x, result}, compute});
}

void add(Table& table, const std::string& name, decltype(&scal) routine, VectorForm form) {
  table.add_both("cublas" + name + (form.vector ? "_v2" : "Ex"), [=](Call& call, Arguments& arguments) {
    Reader reader(take_handle(call, arguments), arguments);
    routine(call, reader, form);
  });
}

}  // namespace

void add_vectors(Table& table) {
  for (const auto [letter, type] : kPrecisions) {
    const std::string upper(1, letter), lower(1, static_cast<char>(std::tolower(letter)));
    const bool is_double = real_of(type) == DataType::CUDA_R_64F;
    const VectorForm same{type, type}, with_real{type, real_of(type)};
    // A name has the letter of a real result first: cublasScnrm2.
    const std::string to_real = !is_complex(type) ? upper : (is_double ? "D" : "S") + lower;
    add(table, upper + "scal", scal, same);
    add(table, upper + "axpy", axpy, same);
    add(table, upper + "swap", swap, same);
    add(table, upper + (is_complex(type) ? "dotu" : "dot"), dot<false>, same);
    add(table, to_real + "nrm2", measure<norm_of>, with_real);
    add(table, to_real + "asum", measure<sum_of_sizes>, with_real);
    add(table, "I" + lower + "amax", extreme<std::greater<>>, same);
    add(table, "I" + lower + "amin", extreme<std::less<>>, same);
    if (!is_complex(type)) continue;
    add(table, upper + "dotc", dot<true>, same);
    add(table, upper + (is_double ? "dscal" : "sscal"), scal, with_real);
  }
  add(table, "Scal", scal, {});
  add(table, "Axpy", axpy, {});
  add(table, "Swap", swap, {});
  add(table, "Dot", dot<false>, {});
  add(table, "Dotc", dot<true>, {});
  add(table, "Nrm2", measure<norm_of>, {});
  add(table, "Asum", measure<sum_of_sizes>, {});
  add(table, "Iamax", extreme<std::greater<>>, {});
  add(table, "Iamin", extreme<std::less<>>, {});
}

}  // namespace wg::preload::libraries::cublas
