#include "ptx/target_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "ptx/lexer.h"

namespace wg::ptx {
namespace {

/// A set of targets.
struct Targets {
  std::string_view name;
  int first, last;
  bool needs_suffix = false;

  bool has(Arch arch) const {
    return arch.number >= first && arch.number <= last && (arch.suffix != 0 || !needs_suffix);
  }
};

constexpr int kAnyLater = 999;
constexpr Targets kFromHopper{"sm_90 or later", 90, kAnyLater}, kFromBlackwell{"sm_100 or later", 100, kAnyLater},
    kOnlyHopper{"sm_90a", 90, 90, true}, kAnySpecific{"a target that ends in `a` or `f`", 90, kAnyLater, true},
    kSpecificBlackwell{"a target from sm_100 on that ends in `a` or `f`", 100, kAnyLater, true},
    kWithTensorMemory{"sm_100a, sm_100f or another of that kind", 100, 119, true},
    kWithScaledMma{"sm_120a, sm_120f or another of that kind", 120, 129, true};

/// Either word may be empty, and then fits any instruction.
struct Feature {
  std::string_view opcode, modifier;
  Targets targets;

  std::string_view rarest_word() const { return modifier.empty() ? opcode : modifier; }
};

/// From the "Target ISA Notes" of the PTX manual.
constexpr auto kFeatures = std::to_array<Feature>({
    {"cp", ".bulk", kFromHopper},
    {"st", ".async", kFromHopper},
    {"red", ".async", kFromHopper},
    {"elect", "", kFromHopper},
    {"mapa", "", kFromHopper},
    {"stmatrix", "", kFromHopper},
    {"griddepcontrol", "", kFromHopper},
    {"barrier", ".cluster", kFromHopper},
    {"wgmma", "", kOnlyHopper},
    {"setmaxnreg", "", kAnySpecific},
    {"tensormap", ".replace", kAnySpecific},
    {"", ".f32x2", kFromBlackwell},
    {"st", ".bulk", kFromBlackwell},
    {"cp", ".cp_mask", kFromBlackwell},
    {"cp", ".tile::gather4", kFromBlackwell},
    {"cp", ".im2col::w", kFromBlackwell},
    {"clusterlaunchcontrol", "", kFromBlackwell},
    {"clusterlaunchcontrol", ".multicast::cluster::all", kSpecificBlackwell},
    {"cvt", ".e2m1x2", kSpecificBlackwell},
    {"cvt", ".e2m3x2", kSpecificBlackwell},
    {"cvt", ".e3m2x2", kSpecificBlackwell},
    {"cvt", ".ue8m0x2", kSpecificBlackwell},
    {"tcgen05", "", kWithTensorMemory},
    {"cp", ".cta_group::1", kWithTensorMemory},
    {"cp", ".cta_group::2", kWithTensorMemory},
    {"cp", ".tile::scatter4", kWithTensorMemory},
    {"cp", ".im2col::w::128", kWithTensorMemory},
    {"mma", ".block_scale", kWithScaledMma},
});

}  // namespace

std::optional<Arch> target_of(std::string_view text) {
  Lexer lexer(text, 1);
  while (!lexer.at(Token::Kind::kEnd) && !lexer.take(".target")) lexer.take();
  while (lexer.at(Token::Kind::kWord)) {
    if (const std::optional<Arch> arch = Arch::parse(lexer.take().text)) return arch;
    lexer.take(",");
  }
  return std::nullopt;
}

std::optional<std::string> find_lacking_feature(std::string_view text, Arch target) {
  std::vector<Feature> suspects;
  for (const Feature& feature : kFeatures) {
    if (!feature.targets.has(target) && text.find(feature.rarest_word()) != std::string_view::npos)
      suspects.push_back(feature);
  }
  // An opcode is a word with a modifier right after it, which tells it from a name.
  Token opcode;
  const char* end = nullptr;
  for (Lexer lexer(text, 1); !suspects.empty() && !lexer.at(Token::Kind::kEnd);) {
    const Token token = lexer.take();
    const bool is_modifier = token.kind == Token::Kind::kDirective && token.text.data() == end;
    if (token.kind == Token::Kind::kWord) opcode = token;
    end = is_modifier || token.kind == Token::Kind::kWord ? token.text.data() + token.text.size() : nullptr;
    if (!is_modifier) continue;
    const auto found = std::ranges::find_if(suspects, [&](const Feature& feature) {
      return (feature.opcode.empty() || feature.opcode == opcode.text) &&
             (feature.modifier.empty() || feature.modifier == token.text);
    });
    if (found == suspects.end()) continue;
    return fmt::format("`{}`{}{} on line {} needs {}", opcode.text, found->modifier.empty() ? "" : " with ",
                       found->modifier, opcode.line, found->targets.name);
  }
  return std::nullopt;
}

}  // namespace wg::ptx
