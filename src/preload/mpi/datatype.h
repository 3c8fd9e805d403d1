// Which bytes the elements of an MPI datatype cover.
#pragma once

#include <vector>

#include "check/stream/history.h"
#include "preload/mpi/library.h"

namespace wg::preload::mpi {

class Datatype {
 public:
  /// Throws Unsupported if an element has gaps and is too large to be traced.
  Datatype(Word type, Word communicator);

  /// Where the first byte of an element lies, from the element's address.
  static int64_t first_byte(Word type);

  /// Adds the bytes of `count` elements, the first of which is element `first` of the buffer at `buffer`.
  void add_spans(std::vector<check::MemorySpan>& spans, Word buffer, int64_t first, int64_t count,
                 check::Use use) const;

 private:
  struct Run {
    int64_t offset = 0;
    uint64_t bytes = 0;
  };

  int64_t extent_ = 0;
  std::vector<Run> runs_;  // of one element
};

}  // namespace wg::preload::mpi
