// The conversions and sorts with which programs make a sparse matrix ready for a product.
#include <algorithm>
#include <numeric>

#include "preload/libraries/cusparse/descriptors.h"

namespace wg::preload::libraries::cusparse {
namespace {

using memory::Address;

Pointer ints(Address address) { return {address, DataType::CUDA_R_32I}; }

struct Element {
  int64_t row, column;
  Number value;
};

std::vector<Element> elements_of(const Pattern& pattern, const View& first, const View& second, const View& values) {
  std::vector<Element> elements;
  pattern.for_each(first, second, [&](int64_t place, int64_t row, int64_t column) {
    elements.push_back({row, column, values.get(place)});
  });
  return elements;
}

void sort_elements(std::vector<Element>& elements, bool by_columns) {
  std::ranges::stable_sort(elements, {}, [by_columns](const Element& element) {
    return by_columns ? std::pair(element.column, element.row) : std::pair(element.row, element.column);
  });
}

/// Fills those of the three arrays that have rows. The elements are in the format's order.
void write_elements(const Pattern& pattern, const std::vector<Element>& elements, const View& first, const View& second,
                    const View& values) {
  const bool by_columns = pattern.format == Format::kCsc;
  std::vector<int64_t> offsets(pattern.format == Format::kCoo ? 0 : pattern.lines() + 1);
  for (int64_t place = 0; const auto& [row, column, value] : elements) {
    if (!offsets.empty()) ++offsets[(by_columns ? column : row) + 1];
    if (offsets.empty() && place < first.rows()) first.set_integer(place, row + pattern.base);
    if (place < second.rows()) second.set_integer(place, (by_columns ? row : column) + pattern.base);
    if (place < values.rows()) values.set(place, value);
    ++place;
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  if (!offsets.empty())
    first.fill([&](int64_t line, int64_t) { return static_cast<double>(offsets[line] + pattern.base); });
}

const View kNoView{.shape = {.rows = 0}};

std::vector<Element> non_zeros(const View& dense, bool by_columns) {
  std::vector<Element> elements;
  for (int64_t column = 0; column < dense.columns(); ++column) {
    for (int64_t row = 0; row < dense.rows(); ++row) {
      if (const Number value = dense.get(row, column); value != 0.0) elements.push_back({row, column, value});
    }
  }
  if (!by_columns) sort_elements(elements, false);
  return elements;
}

void require_same_size(const Pattern& sparse, const DenseMatrix& dense) {
  require(sparse.rows == dense.rows && sparse.columns == dense.columns, "the matrices differ in size");
}

void add_dense_conversions(Table& table) {
  table.add("cusparseSparseToDense", [](Call& call, const void* handle, const void* from, const void* to) {
    const auto& sparse = call.handles.get<SparseMatrix>(from);
    const auto& dense = call.handles.get<DenseMatrix>(to);
    require_same_size(sparse.pattern, dense);
    const auto [first, second, values] = sparse.arrays(Access::kRead);
    run(call, call.handles.get<Handle>(handle),
        {{first, second, values, dense.array("matB", Access::kWrite)}, [pattern = sparse.pattern](Views v) {
           v[3].fill([](int64_t, int64_t) { return Number(); });
           pattern.for_each(v[0], v[1], [&](int64_t place, int64_t i, int64_t j) { v[3].set(i, j, v[2].get(place)); });
         }});
  });
  // This counts the elements, and writes the offsets if the format has them.
  table.add("cusparseDenseToSparse_analysis", [](Call& call, const void* handle, const void* from, const void* to) {
    const auto& dense = call.handles.get<DenseMatrix>(from);
    auto& sparse = call.handles.get<SparseMatrix>(to);
    require_same_size(sparse.pattern, dense);
    Array offsets = sparse.arrays(Access::kWrite)[0];
    if (sparse.pattern.format == Format::kCoo) offsets.shape.rows = 0;
    const Pointer count{reinterpret_cast<Address>(&sparse.pattern.count), DataType::CUDA_R_64I};
    run(call, {.stream = call.handles.get<Handle>(handle).stream},
        {{dense.array("matA", Access::kRead), offsets, scalar("nnz", Access::kWrite, count)},
         [pattern = sparse.pattern, alive = device::share(sparse)](Views v) {
           const std::vector<Element> elements = non_zeros(v[0], true);
           write_elements(pattern, elements, v[1], kNoView, kNoView);
           v[2].set_integer(0, std::ssize(elements));
         }});
  });
  table.add("cusparseDenseToSparse_convert", [](Call& call, const void* handle, const void* from, const void* to) {
    const auto& dense = call.handles.get<DenseMatrix>(from);
    const auto& sparse = call.handles.get<SparseMatrix>(to);
    require_same_size(sparse.pattern, dense);
    const auto [first, second, values] = sparse.arrays(Access::kWrite);
    run(call, call.handles.get<Handle>(handle),
        {{dense.array("matA", Access::kRead), first, second, values}, [pattern = sparse.pattern](Views v) {
           write_elements(pattern, non_zeros(v[0], pattern.format == Format::kCsc), v[1], v[2], v[3]);
         }});
  });
  add_buffer_query(table, "cusparseSparseToDense_bufferSize", 3);
  add_buffer_query(table, "cusparseDenseToSparse_bufferSize", 3);
}

void add_format_conversions(Table& table) {
  for (const bool from_coo : {false, true}) {
    table.add(from_coo ? "cusparseXcoo2csr" : "cusparseXcsr2coo",
              [from_coo](Call& call, const void* handle, Address input, int count, int rows, Address output, int base) {
                require_not_negative({{"nnz", count}, {"m", rows}});
                const Pattern from{from_coo ? Format::kCoo : Format::kCsr, rows, 1, count, index_base(base)};
                Pattern to = from;
                to.format = from_coo ? Format::kCsr : Format::kCoo;
                run(call, call.handles.get<Handle>(handle),
                    {{from.first_array(Access::kRead, ints(input)), to.first_array(Access::kWrite, ints(output))},
                     [from, to](Views v) {
                       write_elements(to, elements_of(from, v[0], kNoView, kNoView), v[1], kNoView, kNoView);
                     }});
              });
  }
  table.add("cusparseCsr2cscEx2", [](Call& call, const void* handle, int rows, int columns, int count, Address values,
                                     Address offsets, Address indices, Address new_values, Address new_offsets,
                                     Address new_indices, DataType type, int copies_values, int base) {
    require_not_negative({{"m", rows}, {"n", columns}, {"nnz", count}});
    require(bytes_of(type) != 0, "it takes no values of this cudaDataType", Status::kNotSupported);
    const Pattern from{Format::kCsr, rows, columns, count, index_base(base)},
        to{Format::kCsc, rows, columns, count, base};
    const int copied = copies_values != 0 ? count : 0;
    run(call, call.handles.get<Handle>(handle),
        {{from.first_array(Access::kRead, ints(offsets)), from.second_array(Access::kRead, ints(indices)),
          vector("csrVal", Access::kRead, {values, type}, copied, 1), to.first_array(Access::kWrite, ints(new_offsets)),
          to.second_array(Access::kWrite, ints(new_indices)),
          vector("cscVal", Access::kWrite, {new_values, type}, copied, 1)},
         [from, to](Views v) {
           std::vector<Element> elements = elements_of(from, v[0], v[1], v[2]);
           sort_elements(elements, true);
           write_elements(to, elements, v[3], v[4], v[5]);
         }});
  });
  add_buffer_query(table, "cusparseCsr2cscEx2_bufferSize", 13);
}

/// Sorts the indices in place, and `P` along with them.
void add_sort(Table& table, const char* name, Format format, bool by_columns) {
  table.add(
      name, [format, by_columns](Call& call, const void* handle, int rows, int columns, int count, Arguments& in) {
        require_not_negative({{"m", rows}, {"n", columns}, {"nnz", count}});
        const bool is_coo = format == Format::kCoo;
        const auto base_of = cusparse::table().kept<int(const void*)>("cusparseGetMatIndexBase");
        // A list of coordinates has no base, so it may go up to either end.
        const Pattern pattern = is_coo ? Pattern{format, rows + int64_t{1}, columns + int64_t{1}, count}
                                       : Pattern{format, rows, columns, count, base_of(&deref(in.take<const char*>()))};
        Job job{{pattern.first_array(is_coo ? Access::kUpdate : Access::kRead, ints(in.take<Address>())),
                 pattern.second_array(Access::kUpdate, ints(in.take<Address>())),
                 unless_null(vector("P", Access::kUpdate, ints(in.take<Address>()), count, 1))}};
        job.compute = [pattern, is_coo, by_columns](Views v) {
          std::vector<Element> elements = elements_of(pattern, v[0], v[1], v[2]);
          sort_elements(elements, by_columns);
          write_elements(pattern, elements, is_coo ? v[0] : kNoView, v[1], v[2]);
        };
        run(call, call.handles.get<Handle>(handle), std::move(job));
      });
}

void add_permutations(Table& table) {
  add_sort(table, "cusparseXcoosortByRow", Format::kCoo, false);
  add_sort(table, "cusparseXcoosortByColumn", Format::kCoo, true);
  add_sort(table, "cusparseXcsrsort", Format::kCsr, false);
  add_sort(table, "cusparseXcscsort", Format::kCsc, true);
  for (const std::string format : {"coo", "csr", "csc"})
    add_buffer_query(table, "cusparseX" + format + "sort_bufferSizeExt", 5);
  table.add("cusparseCreateIdentityPermutation", [](Call& call, const void* handle, int count, Address output) {
    require_not_negative({{"n", count}});
    run(call, call.handles.get<Handle>(handle),
        {{vector("p", Access::kWrite, ints(output), count, 1)},
         [](Views v) { v[0].fill([](int64_t row, int64_t) { return static_cast<double>(row); }); }});
  });
  table.add("cusparseGather", [](Call& call, const void* handle, const void* from, const void* to) {
    const auto& x = call.handles.get<SparseVector>(to);
    Array y = call.handles.get<DenseVector>(from).array("vecY", Access::kRead);
    Pattern pattern = x.pattern;
    pattern.rows = y.shape.rows;
    y.used_rows = [pattern](Views v) { return pattern.lines_used(v[0], kNoView, false); };
    run(call, call.handles.get<Handle>(handle),
        {{pattern.first_array(Access::kRead, x.indices), y, vector("vecX", Access::kWrite, x.values, pattern.count, 1)},
         [pattern](Views v) {
           pattern.for_each(v[0], kNoView,
                            [&](int64_t place, int64_t row, int64_t) { v[2].set(place, v[1].get(row)); });
         }});
  });
}

}  // namespace

void add_conversions(Table& table) {
  add_dense_conversions(table);
  add_format_conversions(table);
  add_permutations(table);
}

}  // namespace wg::preload::libraries::cusparse
