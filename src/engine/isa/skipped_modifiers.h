// The modifiers that a family may accept and not act on, each with the reason why that changes no result.
//
// Every other modifier must be taken and used, or its statement is refused. docs/reference/ptx.md repeats this list.
#pragma once

#include <array>
#include <string_view>

namespace wg::engine {

struct SkippedModifiers {
  std::string_view reason;
  std::string_view words;  // each between two spaces
};

inline constexpr auto kSkippedModifiers = std::to_array<SkippedModifiers>({
    {"It only spells out the instruction, or its one form",
     " async bulk tensor tile mbarrier arrive idx mma mma_async sync aligned b64 b32 u32 b1024 cp_fenceproxy "},
    {"The operands say the same", " v2 v4 "},
    {"The conversion saturates anyway", " sat "},
    {"It promises that the warp does not diverge, which the engine does not rely on", " uni "},
    {"It only steers a cache",
     " ca cg cs lu cv wb wt L1 L2 L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate"
     " L2::evict_normal L2::evict_unchanged L2::evict_first L2::evict_last L2::64B L2::128B L2::256B L2::cache_hint"
     " range fractional cvt tensormap tile::gather4 im2col im2col::w im2col::w::128 "},
    {"It signals a profiler, or is for registers of a device that are mapped as memory", " mask mmio "},
    {"The address itself shows the space, or the instruction reaches no memory",
     " global local const param shared shared::cta shared::cluster "},
    {"The engine has one view of aliased memory and of tensor maps", " alias tensormap::generic "},
    {"The engine has only the first layout of an mbarrier, in which both kinds of phase end together",
     " layout::v0 phase_type::primary phase_type::conditional "},
    {"An mbarrier is taken to order its whole cluster, as shipped libraries assume, and a tensor map the whole GPU",
     " cta cluster gpu sys weak relaxed release "},
});

/// One of those. Any other word stops the build.
struct SkippedModifier {
  consteval SkippedModifier(const char* text) : word(text) {  // NOLINT(*-explicit-constructor)
    for (const SkippedModifiers& group : kSkippedModifiers) {
      for (size_t at = group.words.find(word); at != std::string_view::npos; at = group.words.find(word, at + 1)) {
        if (group.words[at - 1] == ' ' && group.words[at + word.size()] == ' ') return;
      }
    }
    is_not_listed();
  }

  static void is_not_listed();

  std::string_view word;
};

}  // namespace wg::engine
