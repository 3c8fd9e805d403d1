// Compute capabilities as compilers name them, and which GPU runs which code.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace wg {

/// A compute capability, as a compiler's target.
struct Arch {
  int number = 0;   // 90 for sm_90
  char suffix = 0;  // 'a' (this GPU only), 'f' (this family only) or 0

  /// Reads all of "sm_90a", "compute_90a", "lto_90", "90a" or "9.0a".
  static std::optional<Arch> parse(std::string_view text);
  /// The target that has every feature of a GPU.
  static constexpr Arch fullest(int gpu) { return {gpu, gpu >= 90 ? 'a' : '\0'}; }

  /// "90a"
  std::string text() const;
  /// "9.0a", as in TORCH_CUDA_ARCH_LIST.
  std::string dotted() const;
  /// Whether a target of this number may have this suffix.
  constexpr bool has_valid_suffix() const { return suffix == 0 || number >= (suffix == 'a' ? 90 : 100); }

  friend constexpr auto operator<=>(const Arch&, const Arch&) = default;
};

/// Whether `a` is for a later GPU than `b`, or uses more of the same one.
bool is_later(Arch a, Arch b);
/// Whether machine code for `code` runs on a GPU of capability `gpu`.
bool cubin_runs_on(Arch code, int gpu);
/// Whether a driver can compile PTX for `code` to a GPU of capability `gpu`.
bool ptx_runs_on(Arch code, int gpu);

/// The capabilities that warpgrind can pose as, in ascending order.
std::span<const int> posable_gpus();
/// Whether --arch may name this target.
bool is_posable(Arch arch);

}  // namespace wg
