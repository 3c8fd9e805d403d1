#include "engine/isa/tensor_memory/shared_matrix.h"

#include <fmt/core.h>
#include <xmmintrin.h>

#include <algorithm>
#include <cstring>

#include "engine/simt/access.h"
#include "support/unaligned.h"

namespace wg::engine::tensor_memory {
namespace {

using matrix::FetchPlan;
using matrix::kRowBytes;

constexpr MemoryOp kOperandRead{.space = ptx::Space::kShared, .agent = Agent::kTensorCore};
constexpr uint32_t kCoreRows = 8, kMostWords = 16;

/// Eight elements, each to a byte of its own. One of 4 bits stands in the middle of the low six.
uint64_t spread_elements(uint64_t packed, uint32_t bits) {
  const uint64_t one = (uint64_t{1} << bits) - 1;
  packed = (packed & ((uint64_t{1} << 4 * bits) - 1)) | (packed >> 4 * bits & ((uint64_t{1} << 4 * bits) - 1)) << 32;
  const uint64_t pairs = (one << bits | one) * 0x1'0000'0001, singles = one * 0x1'0001'0001'0001;
  packed = (packed & pairs) | (packed >> 2 * bits & pairs) << 16;
  packed = (packed & singles) | (packed >> bits & singles) << 8;
  return packed << (6 - bits);
}

__m128 load_chunk(const uint8_t* bytes, uint32_t packed_bits) {
  if (packed_bits == 0) return _mm_loadu_ps(reinterpret_cast<const float*>(bytes));
  const auto half = [&](size_t index) {
    return static_cast<int64_t>(spread_elements(read_unaligned<uint64_t>(bytes + index * packed_bits), packed_bits));
  };
  return _mm_castsi128_ps(_mm_set_epi64x(half(1), half(0)));
}

/// `elements` has 32 for each step along K.
template <class Element>
void gather_words(const uint8_t* elements, uint32_t count, uint32_t lane, std::span<Strip> words) {
  constexpr uint32_t kPerWord = 4 / sizeof(Element);
  for (Strip& strip : words) {
    Strip gathered{};
    for (uint32_t part = 0; part < kPerWord; ++part, elements += kWarpSize * sizeof(Element)) {
      for (unsigned row = 0; row < kWarpSize; ++row)
        gathered[row] |= uint32_t{read_unaligned<Element>(elements + row * sizeof(Element))} << (part * 32 / kPerWord);
    }
    count == kWarpSize ? void(strip = gathered) : void(std::copy_n(gathered.begin(), count, &strip[lane]));
  }
}

void report_outside(const Issue& issue, Access& access, uint32_t base, const FetchPlan& plan,
                    const SharedVariable* variable) {
  const uint32_t end = variable != nullptr ? variable->offset + variable->size : 0;
  for (const uint32_t piece : plan.pieces) {
    if (base + piece + plan.piece_bytes <= end) continue;
    const uint32_t offset = std::max(base + piece, end / kRowBytes * kRowBytes);
    access.bytes = kRowBytes;
    access_memory(issue.context, access,
                  kSharedWindow + shared_address::with_rank(offset, issue.context.block->address_rank),
                  first_lane(issue.lanes), 1, [](const Access&) {});
    return;
  }
}

}  // namespace

void begin_staging(const Issue& issue, uint32_t bytes) {
  for (Observer& observer : observers_of(issue.context, Event::kStaging)) observer.on_staging(bytes);
}

bool SharedMatrix::is_valid(const Issue& issue, uint64_t descriptor, const Form& form) {
  const uint64_t swizzle = descriptor >> 61;
  if (swizzle % 2 == 1 && swizzle != 1) {
    issue.fail(fmt::format("a matrix descriptor has the swizzle mode {}, which does not exist", swizzle));
  } else if ((swizzle == 1) != (form.transposed_bytes == 4) && form.transposed_bytes != 0) {
    issue.fail("a transposed matrix needs the swizzle with 32-byte atoms if its elements are tf32, and only then");
  } else {
    return true;
  }
  return false;
}

SharedMatrix::SharedMatrix(const Issue& issue, Block& owner, uint64_t descriptor, const Form& form, uint32_t staged_at)
    : descriptor_(descriptor), form_(form), staged_at_(staged_at) {
  const uint32_t element = form.transposed_bytes;
  const uint32_t tiles =
      element != 0 ? (form.rows * element + kRowBytes - 1) / kRowBytes : (form.rows + kCoreRows - 1) / kCoreRows;
  const uint32_t chunks = element != 0 ? form.words * 4 / element / kCoreRows : form.words / 4;
  fetch_ = {.chunks = static_cast<uint8_t>(chunks),
            .count = static_cast<uint8_t>(tiles * chunks),
            .transposed = element != 0,
            .is_fifth_generation = true,
            .core_rows = static_cast<uint8_t>(std::min(form.rows, kCoreRows))};
  uint32_t base = 0;
  const FetchPlan& plan = matrix::plan_fetch(descriptor, fetch_, base);
  Access access;
  begin_access(access, issue.instr, kOperandRead, plan.piece_bytes);
  access.issuers = issue.lanes;
  const SharedVariable* variable = variable_at(issue.context.worker->grid.shared, base + plan.lowest);
  if (variable == nullptr || base + plan.highest + kRowBytes > variable->offset + variable->size) {
    report_outside(issue, access, base, plan, variable);
    return;
  }
  access.owner = &owner;
  access.storage = owner.shared_base();
  shared_ = access.storage;
  if (issue.context.watchers != 0) matrix::announce_pieces(issue.context, access, base, plan, staged_at);
}

void SharedMatrix::read(uint32_t first, uint32_t count, uint32_t lane, Strip* words) const {
  if (shared_ == nullptr) return void(std::fill_n(words, form_.words, Strip{}));
  uint32_t base = 0;
  const FetchPlan& plan = matrix::plan_fetch(descriptor_, fetch_, base);
  const uint8_t* const shared = shared_ + base;
  const uint32_t element = form_.transposed_bytes, chunks = fetch_.chunks;
  if (element == 0) {
    for (uint32_t row = 0; row < count; row += 4) {
      for (uint32_t chunk = 0; chunk < chunks; ++chunk) {
        const uint32_t* at = &plan.cores[(first + row) / kCoreRows * chunks + chunk][row % kCoreRows];
        __m128 rows[4];
        for (size_t i = 0; i < 4; ++i) rows[i] = load_chunk(shared + at[i], form_.packed_bits);
        _MM_TRANSPOSE4_PS(rows[0], rows[1], rows[2], rows[3]);
        for (uint32_t i = 0; i < 4; ++i)
          _mm_store_ps(reinterpret_cast<float*>(&words[4 * chunk + i][lane + row]), rows[i]);
      }
    }
    return;
  }
  alignas(64) std::array<uint8_t, kMostWords * sizeof(Strip)> elements;
  if (count < kWarpSize) elements = {};
  for (uint32_t tile = 0; tile * kRowBytes < count * element; ++tile) {
    const matrix::RowAddresses* cores = &plan.cores[size_t{first * element / kRowBytes + tile} * chunks];
    for (uint32_t step = 0; step < chunks * kCoreRows; ++step) {
      _mm_store_ps(reinterpret_cast<float*>(&elements[step * kWarpSize * element + tile * kRowBytes]),
                   load_chunk(shared + cores[step / kCoreRows][step % kCoreRows], form_.packed_bits));
    }
  }
  (element == 1   ? gather_words<uint8_t>
   : element == 2 ? gather_words<uint16_t>
                  : gather_words<uint32_t>)(elements.data(), count, lane, {words, form_.words});
}

void SharedMatrix::for_each_mark(MarkStore& marks, uint32_t row, FunctionRef<void(uint32_t, Mark)> visit) const {
  if (shared_ == nullptr) return;
  uint32_t base = 0;
  const FetchPlan& plan = matrix::plan_fetch(descriptor_, fetch_, base);
  const auto staged = [&](uint32_t offset) {
    const auto piece = std::ranges::upper_bound(plan.pieces, offset) - 1;
    return staged_at_ + static_cast<uint32_t>(piece - plan.pieces.begin()) * plan.piece_bytes + offset - *piece;
  };
  const uint32_t element = form_.transposed_bytes, chunks = fetch_.chunks, bits = form_.packed_bits;
  for (uint32_t chunk = 0; chunk < chunks && element == 0; ++chunk) {
    const uint32_t start = staged(plan.cores[row / kCoreRows * chunks + chunk][row % kCoreRows]);
    for (uint32_t word = 0; word < (bits != 0 ? bits / 2 : 4); ++word) {
      const Mark mark = marks.in_staged(start + 4 * word, 4);
      if (mark.bits == 0) continue;
      if (bits == 0) visit(4 * chunk + word, mark);
      // A packed word goes into parts of two.
      for (uint32_t part = 0; part < 2 && bits != 0; ++part)
        visit(4 * chunk + word * 8 / bits + part, {UINT32_MAX, mark.origin});
    }
  }
  for (uint32_t step = 0; step < chunks * kCoreRows && element != 0; ++step) {
    const uint32_t inside = row * element % kRowBytes;
    const uint32_t start = staged(plan.cores[row * element / kRowBytes * chunks + step / kCoreRows][step % kCoreRows]);
    const Mark mark = marks.in_staged(start + (bits != 0 ? inside * bits / 8 : inside), element);
    if (mark.bits != 0) visit(step * element / 4, mark);
  }
}

}  // namespace wg::engine::tensor_memory
