#include "support/arch.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace wg {
namespace {

/// Jetson chips take no machine code from the desktop GPUs of their generation, and give none.
bool is_integrated(int arch) { return arch == 53 || arch == 62 || arch == 72 || arch == 87 || arch == 101; }

bool later_in_family(int code, int gpu) {
  return code == gpu || (code / 10 == gpu / 10 && code < gpu && !is_integrated(code) && !is_integrated(gpu));
}

}  // namespace

std::optional<Arch> Arch::parse(std::string_view text) {
  for (const std::string_view prefix : {"sm_", "compute_", "lto_"}) {
    if (!text.starts_with(prefix)) continue;
    text.remove_prefix(prefix.size());
    break;
  }
  Arch arch;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), arch.number);
  if (error != std::errc() || text.starts_with('-') || arch.number > 999) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  if (text.size() >= 2 && text[0] == '.' && text[1] >= '0' && text[1] <= '9') {
    arch.number = (arch.number * 10) + (text[1] - '0');
    text.remove_prefix(2);
  }
  if (arch.number < 10) return std::nullopt;
  if (text == "a" || text == "f") return Arch{arch.number, text[0]};
  return text.empty() ? std::optional(arch) : std::nullopt;
}

std::string Arch::text() const { return std::to_string(number) + std::string(suffix != 0 ? 1 : 0, suffix); }

std::string Arch::dotted() const {
  std::string dotted = text();
  dotted.insert(std::to_string(number / 10).size(), ".");
  return dotted;
}

bool is_later(Arch a, Arch b) {
  const auto rank = [](Arch arch) { return std::pair(arch.number, arch.suffix == 'a' ? 2 : int{arch.suffix == 'f'}); };
  return rank(a) > rank(b);
}

bool cubin_runs_on(Arch code, int gpu) {
  return code.suffix == 'a' ? code.number == gpu : later_in_family(code.number, gpu);
}

bool ptx_runs_on(Arch code, int gpu) { return code.suffix == 0 ? code.number <= gpu : cubin_runs_on(code, gpu); }

std::span<const int> posable_gpus() {
  static constexpr std::array kGpus = {70, 72, 75, 80, 86, 87, 89, 90, 100, 103, 120, 121};
  return kGpus;
}

bool is_posable(Arch arch) { return arch.has_valid_suffix() && std::ranges::count(posable_gpus(), arch.number) != 0; }

}  // namespace wg
