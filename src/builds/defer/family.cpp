#include "builds/defer/family.h"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "builds/compiler/recording.h"
#include "builds/defer/bundle.h"
#include "builds/defer/instantiations.h"
#include "builds/machine/subprocess.h"
#include "builds/provenance/fingerprint.h"
#include "builds/provenance/sections.h"
#include "builds/provenance/units.h"
#include "support/text_file.h"
#include "support/user_folders.h"

namespace wg::builds {
namespace {

using binary::Elf;

// A survey costs about as much as the host side of two members.
constexpr size_t kFewestMembers = 4;
// If each source has options of its own, no survey serves more than one.
constexpr size_t kMostSurveysOfFamily = 4;
constexpr uint64_t kLargestMember = 256 << 10;
constexpr std::string_view kMemberLabel = "warpgrind_member_";

struct Member {
  std::string path, text;
  SplitSource parts;
  std::string hollow, pointers;  // two forms of its body, of which the second is for `extern template`
  Words strong, weak;
};

std::vector<Member> sources_with_same_includes(const std::string& source, const std::string& includes) {
  std::vector<Member> members;
  for (std::string& path : paths_matching(folder_of(source), "*" + std::string(extension_of(source)))) {
    if (status_of(path).value_or(FileStatus{}).size > kLargestMember) continue;
    std::string text = file_text(path);
    if (std::optional<SplitSource> parts = split_source(text); parts && parts->includes == includes)
      members.push_back({std::move(path), std::move(text), std::move(*parts)});
  }
  return members;
}

/// The lines as they must be in a file elsewhere, since a name in quotes is first looked for beside the source.
std::string includes_from_elsewhere(const std::string& includes, const std::string& folder) {
  std::string text;
  for (std::string& line : split_any(includes, "\n")) {
    const size_t open = line.find('"'), close = line.rfind('"');
    if (line.starts_with('#') && has_text(line.substr(0, open), "include") && open != close &&
        is_file(folder + "/" + line.substr(open + 1, close - open - 1))) {
      line.insert(open + 1, folder + "/");
    }
    text += line + "\n";
  }
  return text;
}

bool is_global_definition(const Elf::Symbol& symbol) { return symbol.defined() && symbol.binding == STB_GLOBAL; }

/// Of a variable that is initialised at start-up, and not one inside a function.
bool is_startup_guard(std::string_view name) { return name.starts_with("_ZGV") && !name.starts_with("_ZGVZ"); }

class Survey {
 public:
  Survey(const Recipe& recipe, const std::string& source, const std::string& includes, std::string folder)
      : recipe_(recipe),
        folder_(std::move(folder)),
        includes_(includes_from_elsewhere(includes, folder_of(source))),
        members_(sources_with_same_includes(source, includes)) {}

  /// Its start, the bundle and the imports, and then for each member its path, text and two lists of functions. Empty
  /// if the family must be compiled.
  Words run(const std::string& guard) {
    if (members_.size() < kFewestMembers || !hollow_members() || members_.size() < kFewestMembers) return {};
    const Member& sample = members_.front();
    Question host_side(
        command("sample", "#ifndef __CUDA_ARCH__\n" + includes_ + body_of(sample) + "#endif\n", {"-c"}, "sample.o"));
    if (!compile_shared(&Member::hollow, guard) && !compile_shared(&Member::pointers, guard)) return {};
    if (!find_functions() || !host_side.answer().ok()) return {};
    const std::optional<Words> imports = imports_of_sample();
    const std::optional<std::string> bundle = make_bundle(recipe_, folder_ + "/headers", started_);
    if (!imports || !bundle || !undefine_functions()) return {};
    Words result{std::to_string(started_), *bundle, pack_words(*imports)};
    for (const Member& member : members_)
      result.insert(result.end(), {member.path, member.text, pack_words(member.strong), pack_words(member.weak)});
    return result;
  }

 private:
  static std::string body_of(const Member& member) {
    return line_directive(member.path, member.parts.body_line) + member.parts.body;
  }

  Words command(const std::string& stem, const std::string& text, const Words& options,
                const std::string& output) const {
    const std::string source = folder_ + "/" + stem + ".cu";
    write_new_file(source, text);
    Invocation call = invocation_of(recipe_);
    call.add(options);
    call.add({"-w", "-arch=compute_" + recipe_.arch, source, "-o", folder_ + "/" + output});
    return call.words();
  }

  bool compile_shared(std::string Member::* form, const std::string& guard) const {
    std::string text = includes_;
    for (const Member& member : members_) text += member.*form;
    // Without line tables, since they would name every member in each member's object.
    return Question(command(std::string(kStandInStem), text, {"-c", "-include", guard, "-Xcompiler=-g0"}, "shared.o"),
                    {"SUNPRO_DEPENDENCIES=" + folder_ + "/headers"})
        .answer()
        .ok();
  }

  /// Keeps those that only instantiate, once their macros have been expanded.
  bool hollow_members() {
    const std::string separator = "\nwarpgrind_next_member\n";
    std::string all = includes_;
    for (const Member& member : members_) all += separator + body_of(member);
    if (!Question(command("all", all, {"-E", "-U__CUDA_ARCH__"}, "all.ii")).answer().ok()) return false;
    const std::string expanded = file_text(folder_ + "/all.ii");
    std::vector<Member> kept;
    size_t at = expanded.find(separator), labels = 0;
    for (Member& member : members_) {
      if (at == std::string::npos) return false;
      const size_t start = at + separator.size() - 1;
      at = expanded.find(separator, start);
      const auto label = [&](Linkage linkage) {
        return fmt::format(R"(asm volatile("nop\n{}{}_{}_{}: nop"); __builtin_unreachable();)", kMemberLabel,
                           kept.size(), ++labels, linkage == Linkage::kStrong ? "strong" : "weak");
      };
      const std::string_view body = std::string_view(expanded).substr(start, at - start);
      if (std::optional<std::string> hollow = hollow_out(body, label)) {
        member.hollow = std::move(*hollow);
        member.pointers = hollow_out(body, label, fmt::format("{}{}", kMemberLabel, kept.size())).value_or("");
        kept.push_back(std::move(member));
      }
    }
    members_ = std::move(kept);
    return true;
  }

  /// Returns false unless each label is in a function that others can call, and the headers define nothing of their
  /// own.
  bool find_functions() {
    const Elf elf = Elf::open(folder_ + "/shared.o");
    std::vector<Elf::Symbol> definitions = elf.symbols(Elf::Table::kStatic);
    std::erase_if(definitions, std::not_fn(is_global_definition));
    for (const Elf::Symbol& label : elf.symbols(Elf::Table::kStatic, kMemberLabel)) {
      if (label.type != STT_NOTYPE) continue;  // a pointer, or a section of them
      Member& member = members_.at(leading_number(label.name.substr(kMemberLabel.size())).value_or(0));
      const size_t found = std::erase_if(definitions, [&](const Elf::Symbol& function) {
        if (function.section != label.section || label.value - function.value >= function.size) return false;
        if (ELF64_ST_VISIBILITY(function.other) != STV_DEFAULT) return false;
        (label.name.ends_with("strong") ? member.strong : member.weak).emplace_back(function.name);
        return true;
      });
      if (found == 0) return false;
    }
    if (!take_pointers(elf)) return false;
    const auto defines_nothing = [](const Member& member) { return member.strong.empty() && member.weak.empty(); };
    return definitions.empty() && std::ranges::none_of(members_, defines_nothing);
  }

  /// Gives each member the functions that its pointers name, and leaves no reference to them in the object. Returns
  /// false if one is defined there or hidden.
  bool take_pointers(const Elf& elf) {
    const std::string path = folder_ + "/shared.o", prefix = ".rela" + std::string(kMemberLabel);
    const binary::Bytes table = elf.section(".symtab")->bytes, strings = elf.section(".strtab")->bytes;
    const std::string_view names(reinterpret_cast<const char*>(strings.data()), strings.size());
    for (const Elf::Section& section : elf.sections()) {
      if (!section.name.starts_with(prefix)) continue;
      Member& member = members_.at(leading_number(section.name.substr(prefix.size())).value_or(0));
      for (size_t at = 0; at < section.bytes.size(); at += sizeof(Elf64_Rela)) {
        const size_t offset =
            ELF64_R_SYM(binary::load<Elf64_Rela>(section.bytes, at, "a relocation").r_info) * sizeof(Elf64_Sym);
        auto symbol = binary::load<Elf64_Sym>(table, offset, "a symbol");
        if (symbol.st_shndx != SHN_UNDEF || ELF64_ST_VISIBILITY(symbol.st_other) != STV_DEFAULT) return false;
        const std::string_view name = names.substr(symbol.st_name);
        member.weak.emplace_back(name.substr(0, name.find('\0')));
        symbol.st_info = ELF64_ST_INFO(STB_WEAK, STT_NOTYPE);
        overwrite(path, elf, &table[offset], {reinterpret_cast<const char*>(&symbol), sizeof symbol});
      }
      overwrite(path, elf, section.bytes.data(), std::string(section.bytes.size(), '\0'));  // R_X86_64_NONE
    }
    return true;
  }

  /// Nothing if the sample has a static initialiser that the headers alone do not, or lacks a function of its hollow
  /// twin.
  std::optional<Words> imports_of_sample() const {
    const Elf shared = Elf::open(folder_ + "/shared.o"), sample = Elf::open(folder_ + "/sample.o");
    std::set<std::string_view> from_headers, expected;
    for (const Elf::Symbol& symbol : shared.symbols(Elf::Table::kStatic)) {
      const bool is_pointed_to = !symbol.defined() && symbol.binding == STB_WEAK;
      if (!is_global_definition(symbol) && !is_pointed_to) from_headers.insert(symbol.name);
    }
    for (const Words* names : {&members_.front().strong, &members_.front().weak})
      expected.insert(names->begin(), names->end());
    Words imports;
    for (const Elf::Symbol& symbol : sample.symbols(Elf::Table::kStatic)) {
      if (from_headers.contains(symbol.name) || (symbol.defined() && expected.erase(symbol.name) != 0)) continue;
      if (is_global_definition(symbol) || is_startup_guard(symbol.name)) return std::nullopt;
      // The kernels' stubs are missing only because the sample's device side was left out.
      if (!symbol.defined() && symbol.binding == STB_GLOBAL && symbol.type != STT_TLS &&
          !has_text(symbol.name, "__device_stub_"))
        imports.emplace_back(symbol.name);
    }
    return expected.empty() ? std::optional(std::move(imports)) : std::nullopt;
  }

  /// Leaves the object with what the headers give. Returns false if their code refers to a hollow function.
  bool undefine_functions() const {
    const std::string path = folder_ + "/shared.o";
    const Elf elf = Elf::open(path);
    const binary::Bytes table = elf.section(".symtab")->bytes;
    const auto is_hollow = [&](uint64_t index) {
      const auto symbol = binary::load<Elf64_Sym>(table, index * sizeof(Elf64_Sym), "a symbol");
      return symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL;
    };
    for (const Elf::Section& section : elf.sections()) {
      for (size_t at = 0; section.type == SHT_RELA && at < section.bytes.size(); at += sizeof(Elf64_Rela)) {
        if (is_hollow(ELF64_R_SYM(binary::load<Elf64_Rela>(section.bytes, at, "a relocation").r_info))) return false;
      }
    }
    for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Sym)) {
      if (!is_hollow(at / sizeof(Elf64_Sym))) continue;
      const Elf64_Sym undefined{.st_name = binary::load<Elf64_Sym>(table, at, "a symbol").st_name,
                                .st_info = ELF64_ST_INFO(STB_WEAK, STT_NOTYPE)};
      overwrite(path, elf, &table[at], {reinterpret_cast<const char*>(&undefined), sizeof undefined});
    }
    return true;
  }

  const Recipe& recipe_;
  int64_t started_ = file_time_now();
  std::string folder_, includes_;
  std::vector<Member> members_;
};

/// A build may generate a header again while it runs.
bool are_unchanged_since(const std::string& listing, int64_t time) {
  return std::ranges::all_of(parse_dependencies(file_text(listing)), [&](const std::string& header) {
    return is_generated_header(header, listing) ||
           status_of(header).value_or(FileStatus{.changed = time}).changed < time;
  });
}

}  // namespace

std::optional<FamilyMember> find_in_family(const Recipe& recipe, const std::string& build_folder,
                                           const std::string& guard) {
  const std::optional<SplitSource> parts =
      recipe.source_text.size() > kLargestMember ? std::nullopt : split_source(recipe.source_text);
  if (!parts) return std::nullopt;
  const std::string source = full_path(folder_of(recipe.source)) + "/" + std::string(base_name(recipe.source));
  const std::string family = build_folder + "/family-" + fingerprint({folder_of(source), parts->includes});
  const std::string folder = family + "/" +
                             fingerprint({recipe.compiler, recipe.folder, folder_of(recipe.source), recipe.arch,
                                          pack_words(recipe.options), pack_words(recipe.environment)});
  if (!is_folder(folder) && paths_matching(family, "*").size() >= kMostSurveysOfFamily) return std::nullopt;
  make_folders(folder);
  const std::string result_path = folder + "/result";
  if (const FileDescriptor lock = wait_for_lock(folder + "/lock"); !is_file(result_path)) {
    write_text_file(result_path, pack_words(Survey(recipe, source, parts->includes, folder).run(guard)));
  }
  const Words result = unpack_words(file_text(result_path));
  for (size_t at = 3; at + 3 < result.size(); at += 4) {
    if (result[at] != source || result[at + 1] != recipe.source_text) continue;
    if (!are_unchanged_since(folder + "/headers", static_cast<int64_t>(leading_number(result[0]).value_or(0)))) break;
    return FamilyMember{unpack_words(result[at + 2]), unpack_words(result[at + 3]), unpack_words(result[2]),
                        folder + "/shared.o",         folder + "/headers",          result[1]};
  }
  return std::nullopt;
}

}  // namespace wg::builds
