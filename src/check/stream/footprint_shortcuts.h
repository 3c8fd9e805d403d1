// Quick ways for the plain accesses of a large launch into its footprint. Each gathers much before it records anything.
#pragma once

#include <array>
#include <bit>

#include "check/stream/footprint_recorder.h"

namespace wg::check {

class FootprintShortcuts {
 public:
  explicit FootprintShortcuts(FootprintRecorder& recorder) : recorder_(recorder) {}

  /// Returns false, having done nothing, unless the access goes on from one that `begin` was given. All of its bytes
  /// must be used.
  [[gnu::always_inline]] bool extend(const engine::Context& context, const engine::Access& access,
                                     Footprint::Phase phase) {
    if (!is_one_run(access)) {
      const Scatter& scatter = scatter_of(access);
      if (scatter.bits == nullptr || !scatter.key.is_of(context, access, phase)) return false;
      scatter.bits->set(access.allocation->base + access.origin, access.offsets, access.lanes, access.bytes);
      return true;
    }
    const memory::Address at = start_of(access);
    const auto first = static_cast<uint32_t>(at % Footprint::kPageBytes);
    const uint32_t end = first + engine::lane_count(access.lanes) * access.bytes;
    Run& run = run_of(access, at);
    if (run.what.page != at - first || !run.key.is_of(context, access, phase)) return false;
    if (first == run.end) {
      run.end = end;
      return true;
    }
    if ((first | end) % kLineBytes != 0 || end > Footprint::kPageBytes) return false;
    run.lines |= (uint64_t{2} << (end / kLineBytes - 1)) - (uint64_t{1} << first / kLineBytes);
    return true;
  }

  /// The others are a few long runs, which are quick to record as such.
  static bool suits(const engine::Access& access, const Spans& spans) {
    return is_one_run(access) || spans.is_scattered();
  }
  /// For a weak access that suits it, and is no bulk one. Returns whether it has taken the access.
  bool begin(const engine::Context& context, const engine::Access& access, const Footprint::Touch& what);

  /// Records all that is gathered.
  void finish();

 private:
  static constexpr uint32_t kLineBytes = Footprint::kPageBytes / 64;
  static constexpr size_t kOperations = 61, kPagesEach = 16;

  /// Accesses with one key are one kind of touch.
  struct Key {
    const engine::Instr* instr = nullptr;
    uint64_t allocation_id = 0;
    engine::Site sites = 0;
    uint32_t phase = 0;

    [[gnu::always_inline]] bool is_of(const engine::Context& context, const engine::Access& access,
                                      Footprint::Phase now) const {
      return instr == access.instr && allocation_id == access.allocation->id && sites == context.frame->sites &&
             phase == std::bit_cast<uint32_t>(now);
    }
  };

  /// What an operation's coalesced accesses have touched in one page: whole lines, and one other run of bytes.
  struct Run {
    Key key;
    uint32_t begin = 0, end = 0;
    uint64_t lines = 0;
    Footprint::Touch what;
  };

  struct Scatter {
    Key key;
    DenseBits* bits = nullptr;
  };

  static bool is_one_run(const engine::Access& access) {
    return access.contiguous && ((access.lanes + (access.lanes & -access.lanes)) & access.lanes) == 0;
  }
  static memory::Address start_of(const engine::Access& access) {
    return access.allocation->base + access.origin + access.offsets[engine::first_lane(access.lanes)];
  }
  static uint32_t number_of(const engine::Access& access) {
    return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(access.instr) / sizeof(engine::Instr));
  }
  Scatter& scatter_of(const engine::Access& access) { return scatters_[number_of(access) % scatters_.size()]; }
  Run& run_of(const engine::Access& access, memory::Address at) {
    const uint64_t page = at / Footprint::kPageBytes;
    return runs_[number_of(access) % kOperations][(page + page / kPagesEach + (page >> 8)) % kPagesEach];
  }
  void finish(const Run& run);

  FootprintRecorder& recorder_;
  std::array<std::array<Run, kPagesEach>, kOperations> runs_;
  std::array<Scatter, 256> scatters_;
};

}  // namespace wg::check
