// The routines whose matrix is triangular, symmetric or Hermitian. Only its stored half is touched.
#include <fmt/core.h>

#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/maths/factors.h"
#include "preload/libraries/maths/product.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublas {
namespace {

struct HalfForm {
  DataType type;
  Structure structure = Structure::kSymmetric;
  bool is_level2 = false;  // its other arrays are vectors
  bool solves = false;
};

/// Where the special matrix stands, and the size of the result. Level 2 has it on the left of one column.
struct Sides {
  bool on_left = true;
  int64_t m = 0, n = 1;

  void read_sizes(Reader& reader, const HalfForm& form) {
    m = reader.size();
    if (!form.is_level2) n = reader.size();
    require_not_negative({{form.is_level2 ? "n" : "m", m}, {"n", n}});
  }
  int64_t order() const { return on_left ? m : n; }
  bool empty() const { return m == 0 || n == 0; }
};

Array general_array(Reader& reader, const HalfForm& form, std::pair<const char*, const char*> names, Access access,
                    int64_t rows, int64_t columns, Transform transform = Transform::kNone) {
  if (!form.is_level2) return reader.matrix(names.first, access, form.type, rows, columns, transform);
  Array vector = reader.vector(names.second, access, form.type, rows);
  require(vector.shape.row_step != 0, "an increment is 0");
  return vector;
}

/// TRSM, TRMM, TRSV and TRMV.
void triangular(Call& call, Reader& reader, const HalfForm& form) {
  Sides sides{.on_left = form.is_level2 || is_left_side(reader.take<int>())};
  const auto half = reader.take<Half>();
  const auto transform = reader.take<Transform>();
  const Structure structure = structure_of_diagonal(reader.take<int>());
  sides.read_sizes(reader, form);
  std::optional<Array> alpha;
  if (!form.is_level2) alpha = scalar("alpha", Access::kRead, reader.pointer(form.type));
  Array a = half_of(reader.matrix("A", Access::kRead, form.type, sides.order(), sides.order()), half, structure);
  a.shape = transformed(a.shape, transform);
  const bool in_place = form.solves || form.is_level2;
  Job job{{a, general_array(reader, form, {"B", "x"}, in_place ? Access::kUpdate : Access::kRead, sides.m, sides.n)}};
  if (!in_place) job.arrays.push_back(reader.matrix("C", Access::kWrite, form.type, sides.m, sides.n));
  job.batches = reader.batches();
  if (sides.empty() || job.batches == 0) return;
  if (alpha) {
    job.arrays[0].factor = job.arrays[1].factor = job.arrays.size();
    job.arrays.push_back(*alpha);
  }
  job.compute = [form, in_place, on_left = sides.on_left](Views v) {
    const Number factor = form.is_level2 ? 1 : v.back().get();
    if (form.solves) return solve_triangular(factor, v[0], on_left, v[1]);
    multiply(factor, v[on_left ? 0 : 1], v[on_left ? 1 : 0], 0, v[in_place ? 1 : 2]);
  };
  run(call, reader.handle, std::move(job));
}

/// SYMM, HEMM, SYMV and HEMV.
void symmetric_product(Call& call, Reader& reader, const HalfForm& form) {
  Sides sides{.on_left = form.is_level2 || is_left_side(reader.take<int>())};
  const auto half = reader.take<Half>();
  sides.read_sizes(reader, form);
  const Array alpha = scalar("alpha", Access::kRead, reader.pointer(form.type));
  Array a = half_of(reader.matrix("A", Access::kRead, form.type, sides.order(), sides.order()), half, form.structure);
  Array b = general_array(reader, form, {"B", "x"}, Access::kRead, sides.m, sides.n);
  const Array beta = scalar("beta", Access::kRead, reader.pointer(form.type));
  Array c = general_array(reader, form, {"C", "y"}, Access::kUpdate, sides.m, sides.n);
  if (sides.empty()) return;
  a.factor = b.factor = 0;
  c.factor = 1;
  if (!sides.on_left) std::swap(a, b);
  run(call, reader.handle,
      {{alpha, beta, a, b, c}, [](Views v) { multiply(v[0].get(), v[2], v[3], v[1].get(), v[4]); }});
}

/// What is added to the half: A Aᵀ, A Bᵀ, or A Bᵀ + B Aᵀ. A Hermitian half takes adjoints.
enum class Terms : uint8_t { kSquare, kOne, kBoth };

/// SYRK, SYRKX, SYR2K, SYR and SYR2, and their Hermitian forms.
template <Terms kTerms>
void rank_update(Call& call, Reader& reader, const HalfForm& form) {
  const bool is_hermitian = form.structure == Structure::kHermitian;
  const Transform mirror = is_hermitian ? Transform::kAdjoint : Transform::kTranspose;
  const auto half = reader.take<Half>();
  const auto transform = form.is_level2 ? Transform::kNone : reader.take<Transform>();
  Sides sizes;
  sizes.read_sizes(reader, form);
  const DataType weight = is_hermitian ? real_of(form.type) : form.type;
  const Array alpha = scalar("alpha", Access::kRead, reader.pointer(kTerms == Terms::kSquare ? weight : form.type));
  const auto input = [&](const char* matrix, const char* vector) {
    Array array = general_array(reader, form, {matrix, vector}, Access::kRead, sizes.m, sizes.n,
                                transform == Transform::kAdjoint ? mirror : transform);
    array.factor = 0;
    return array;
  };
  const Array a = input("A", "x");
  Job job{{alpha, a}};
  if (kTerms != Terms::kSquare) job.arrays.push_back(input("B", "y"));
  const size_t b = job.arrays.size() - 1;
  if (!form.is_level2) job.arrays.push_back(scalar("beta", Access::kRead, reader.pointer(weight)));
  Array c = half_of(reader.matrix(form.is_level2 ? "A" : "C", Access::kUpdate, form.type, sizes.m, sizes.m), half,
                    form.structure);
  if (!form.is_level2) c.factor = b + 1;
  job.arrays.push_back(c);
  if (sizes.m == 0) return;
  job.compute = [form, is_hermitian, mirror, b](Views v) {
    const View& result = v.back();
    const Number factor = v[0].get(), beta = form.is_level2 ? 1 : v[b + 1].get();
    const Scratch sum(result.rows(), result.rows(), is_complex(form.type));
    multiply(factor, v[1], v[b].as(mirror), 0, *sum);
    if (kTerms == Terms::kBoth) multiply(is_hermitian ? conj(factor) : factor, v[b], v[1].as(mirror), 1, *sum);
    result.fill([&](int64_t i, int64_t j) { return sum->get(i, j) + scaled(beta, result.get(i, j)); });
  };
  run(call, reader.handle, std::move(job));
}

}  // namespace

void add_triangles(Table& table) {
  for (const Precision& precision : kPrecisions) {
    const DataType type = precision.type;
    const auto add = [&](const std::string& name, decltype(&triangular) routine, HalfForm form,
                         Batching batching = Batching::kNone) {
      table.add_both(fmt::format("cublas{}{}", precision.letter, name), [=](Call& call, Arguments& arguments) {
        Reader reader(take_handle(call, arguments), arguments, batching);
        routine(call, reader, form);
      });
    };
    add("trsm_v2", triangular, {.type = type, .solves = true});
    add("trsmBatched", triangular, {.type = type, .solves = true}, Batching::kPointers);
    add("trsv_v2", triangular, {.type = type, .is_level2 = true, .solves = true});
    add("trmm_v2", triangular, {type});
    add("trmv_v2", triangular, {.type = type, .is_level2 = true});
    for (const Structure structure : {Structure::kSymmetric, Structure::kHermitian}) {
      if (structure == Structure::kHermitian && !is_complex(type)) continue;
      const std::string kind = structure == Structure::kHermitian ? "he" : "sy";
      add(kind + "mm_v2", symmetric_product, {type, structure});
      add(kind + "mv_v2", symmetric_product, {type, structure, true});
      add(kind + "rk_v2", rank_update<Terms::kSquare>, {type, structure});
      add(kind + "rkx", rank_update<Terms::kOne>, {type, structure});
      add(kind + "r2k_v2", rank_update<Terms::kBoth>, {type, structure});
      add(kind + "r_v2", rank_update<Terms::kSquare>, {type, structure, true});
      add(kind + "r2_v2", rank_update<Terms::kBoth>, {type, structure, true});
    }
  }
}

}  // namespace wg::preload::libraries::cublas
