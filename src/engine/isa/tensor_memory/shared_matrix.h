// A matrix that a tcgen05 instruction reads from shared memory through a descriptor.
//
// However it lies there, it is read as tensor memory would hold it: 32 rows side by side, with a strip for each word
// along K.
#pragma once

#include "engine/isa/matrix/fetch_plan.h"
#include "engine/isa/tensor_memory/tensor_memory.h"

namespace wg::engine::tensor_memory {

class SharedMatrix {
 public:
  struct Form {
    uint32_t rows = 0, words = 0;  // a row's words, once it is unpacked
    /// The bytes of an element if neighbours are along M or N, and 0 if they are along K.
    uint32_t transposed_bytes = 0;
    /// 4 or 6 if each sixteen elements are packed into the start of 16 bytes. They are unpacked to one in each byte.
    uint32_t packed_bits = 0;

    uint32_t bytes() const { return (rows + 15) / 16 * 16 * words * 4; }
  };

  /// Fails the launch unless the descriptor suits the form.
  static bool is_valid(const Issue& issue, uint64_t descriptor, const Form& form);

  SharedMatrix() = default;
  /// Shows the read to the observers, as the bytes from `staged_at` on of the staging that the caller has begun. A
  /// matrix outside shared memory is reported, and reads as zeroes.
  SharedMatrix(const Issue& issue, Block& owner, uint64_t descriptor, const Form& form, uint32_t staged_at);

  /// `count` rows from `first` on go to the lanes from `lane` on. `first` is a multiple of 16.
  void read(uint32_t first, uint32_t count, uint32_t lane, Strip* words) const;
  /// Calls `visit(word, mark)` for the parts of a row that have marks.
  void for_each_mark(MarkStore& marks, uint32_t row, FunctionRef<void(uint32_t, Mark)> visit) const;

 private:
  const uint8_t* shared_ = nullptr;  // null if it lies outside
  uint64_t descriptor_ = 0;
  Form form_;
  matrix::Fetch fetch_{};
  uint32_t staged_at_ = 0;
};

void begin_staging(const Issue& issue, uint32_t bytes);

}  // namespace wg::engine::tensor_memory
