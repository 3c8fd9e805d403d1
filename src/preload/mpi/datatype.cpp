#include "preload/mpi/datatype.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "support/error.h"

namespace wg::preload::mpi {
namespace {

/// Makes it part of the last span if it adjoins that, or is its next row.
void append_run(std::vector<check::MemorySpan>& spans, Word at, uint64_t bytes, check::Use use) {
  if (!spans.empty() && spans.back().use == use) {
    check::MemorySpan& last = spans.back();
    if (last.rows == 1 && at == last.first + last.width) {
      last.width += bytes;
      return;
    }
    if (last.rows == 1 && bytes == last.width && at > last.first + bytes) last.pitch = at - last.first;
    if (last.pitch != 0 && bytes == last.width && at == last.first + last.rows * last.pitch) {
      ++last.rows;
      return;
    }
  }
  spans.push_back({.first = at, .width = bytes, .use = use});
}

}  // namespace

int64_t Datatype::first_byte(Word type) {
  int64_t first = 0, bytes = 0;
  library.type_get_true_extent(type, &first, &bytes);
  return first;
}

Datatype::Datatype(Word type, Word communicator) {
  int64_t size = 0, lower_bound = 0, first = 0, reach = 0;
  library.type_size(type, &size);
  library.type_get_extent(type, &lower_bound, &extent_);
  library.type_get_true_extent(type, &first, &reach);
  if (size <= 0) return;
  if (size == reach) {
    runs_.push_back({first, static_cast<uint64_t>(size)});
    return;
  }
  if (std::max(size, reach) > INT_MAX) throw Unsupported("an element of its datatype has gaps, and spans over 2 GiB");
  // However the type was built, MPI itself shows where its bytes lie: it unpacks ones among zeros.
  const std::vector<uint8_t> ones(size, UINT8_MAX);
  std::vector<uint8_t> element(reach);
  int position = 0;
  library.unpack(ones.data(), static_cast<int>(size), &position, reinterpret_cast<Word>(element.data()) - first, 1,
                 type, communicator);
  for (auto begin = std::ranges::find(element, UINT8_MAX); begin != element.end();) {
    const auto end = std::find(begin, element.end(), 0);
    runs_.push_back({first + (begin - element.begin()), static_cast<uint64_t>(end - begin)});
    begin = std::find(end, element.end(), UINT8_MAX);
  }
}

void Datatype::add_spans(std::vector<check::MemorySpan>& spans, Word buffer, int64_t first, int64_t count,
                         check::Use use) const {
  if (count <= 0) return;
  if (runs_.size() == 1 && std::cmp_equal(runs_[0].bytes, extent_))
    return append_run(spans, buffer + first * extent_ + runs_[0].offset, count * runs_[0].bytes, use);
  for (int64_t element = first; element < first + count; ++element) {
    for (const Run& run : runs_) append_run(spans, buffer + element * extent_ + run.offset, run.bytes, use);
  }
}

}  // namespace wg::preload::mpi
