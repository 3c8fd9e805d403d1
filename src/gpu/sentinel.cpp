#include "gpu/sentinel.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <new>

#include "support/error.h"

namespace wg::gpu {
namespace {

// A range is its address, shifted left by 16 bits, and its length. A hit is the serial, the range's number and the
// offset, in 32, 16 and 16 bits. Hits are rare, so one that lands on another's place in the table simply replaces it.
constexpr const char* kPtx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry warpgrind_sentinel(.param .u64 progress, .param .u64 board, .param .u32 serial, .param .u32 count,
                                   .param .align 8 .b8 ranges[1024])
{
  .reg .pred p;
  .reg .b32 thread, lane, warp, number, first, other, byte, all;
  .reg .b64 range, start, end, word, at, stop, value;
  .reg .b64 hit, table;
  mov.u32 thread, %tid.x;
  and.b32 lane, thread, 31;
  shr.u32 warp, thread, 5;
  ld.param.u32 number, [serial];
  ld.param.u32 all, [count];
NEXT_RANGE:
  setp.ge.u32 p, warp, all;
  @p bra DONE;
  mov.u64 at, ranges;
  mad.wide.u32 at, warp, 8, at;
  ld.param.u64 range, [at];
  shr.u64 start, range, 16;
  and.b64 end, range, 0xffff;
  add.u64 end, start, end;
  and.b64 word, start, -8;
  mad.wide.u32 word, lane, 8, word;
  mov.u32 first, 0xffff;
NEXT_WORD:
  setp.ge.u64 p, word, end;
  @p bra GATHER;
  ld.volatile.global.u64 value, [word];
  max.u64 at, word, start;
  add.u64 stop, word, 8;
  add.u64 word, word, 256;
  setp.eq.u64 p, value, 0xa5a5a5a5a5a5a5a5;
  @p bra NEXT_WORD;
NEXT_BYTE:
  ld.volatile.global.u8 byte, [at];
  setp.ne.u32 p, byte, 0xa5;
  sub.u64 value, at, start;
  cvt.u32.u64 other, value;
  @p min.u32 first, first, other;
  mov.u32 byte, 0xa5;
  @p st.global.u8 [at], byte;
  add.u64 at, at, 1;
  setp.lt.u64 p, at, stop;
  @p bra NEXT_BYTE;
  bra NEXT_WORD;
GATHER:
  mov.u32 byte, 16;
NEXT_STEP:
  shfl.sync.bfly.b32 other, first, byte, 31, -1;
  min.u32 first, first, other;
  shr.u32 byte, byte, 1;
  setp.ne.u32 p, byte, 0;
  @p bra NEXT_STEP;
  setp.eq.u32 p, first, 0xffff;
  setp.ne.or.u32 p, lane, 0, p;
  @p bra JUDGED;
  mad.lo.u32 first, warp, 0x10000, first;
  mov.b64 hit, {first, number};
  mad.lo.u32 other, number, 131, warp;
  and.b32 other, other, 4095;
  ld.param.u64 table, [board];
  mad.wide.u32 at, other, 8, table;
  st.volatile.global.u64 [at+8], hit;
  membar.sys;
  st.volatile.global.u64 [table], hit;
  membar.sys;
JUDGED:
  bar.warp.sync -1;
  add.u32 warp, warp, 32;
  bra NEXT_RANGE;
DONE:
  bar.sync 0;
  setp.eq.u32 p, thread, 0;
  ld.param.u64 at, [progress];
  @p st.volatile.global.u32 [at], number;
  ret;
})";
static_assert(kCanary == 0xa5 && Sentinel::kMostCanaries == 128, "the kernel has them as numbers");

}  // namespace

struct Sentinel::Board {
  std::atomic<uint64_t> any_hit;
  std::array<std::atomic<uint64_t>, 4096> hits;
  std::array<std::atomic<uint32_t>, 1 << 16> progress;
};

Sentinel::Sentinel() {
  CUmodule module = nullptr;
  void* memory = nullptr;
  require_success(WG_DRIVER(cuModuleLoadData)(&module, kPtx), "compile its kernel for canaries");
  require_success(WG_DRIVER(cuModuleGetFunction)(&function_, module, "warpgrind_sentinel"), "load its own kernel");
  require_success(WG_DRIVER(cuMemHostAlloc)(&memory, sizeof(Board), CU_MEMHOSTALLOC_DEVICEMAP),
                  "allocate pinned memory");
  board_ = new (memory) Board{};
}

uint32_t Sentinel::take_word(uint32_t first) {
  if (free_words_.empty() && used_words_ == board_->progress.size())
    throw Unsupported("over 65,536 streams have work pending");
  if (free_words_.empty()) free_words_.push_back(used_words_++);
  const uint32_t word = free_words_.back();
  free_words_.pop_back();
  board_->progress[word] = first - 1;
  return word;
}

CUresult Sentinel::launch(CUstream stream, uint32_t word, uint32_t serial, std::span<const Range> given) const {
  std::array<uint64_t, kMostCanaries> ranges{};
  std::ranges::copy(given, ranges.begin());
  void* progress = &board_->progress[word];
  void* board = board_;
  auto count = static_cast<uint32_t>(given.size());
  std::array<void*, 5> arguments{static_cast<void*>(&progress), static_cast<void*>(&board), &serial, &count,
                                 ranges.data()};
  const unsigned threads = 32 * std::clamp(count, 1U, 32U);
  return WG_DRIVER(cuLaunchKernel)(function_, 1, 1, 1, threads, 1, 1, 0, stream, arguments.data(), nullptr);
}

bool Sentinel::has_run(uint32_t word, uint32_t serial) const {
  return static_cast<int32_t>(board_->progress[word] - serial) >= 0;
}

std::vector<Sentinel::Hit> Sentinel::take_hits() {
  std::vector<Hit> hits;
  if (board_->any_hit == 0) return hits;
  board_->any_hit = 0;
  for (std::atomic<uint64_t>& entry : board_->hits) {
    const uint64_t hit = entry != 0 ? entry.exchange(0) : 0;
    if (hit != 0)
      hits.push_back({static_cast<uint32_t>(hit >> 32), static_cast<uint16_t>(hit >> 16), static_cast<uint16_t>(hit)});
  }
  return hits;
}

}  // namespace wg::gpu
