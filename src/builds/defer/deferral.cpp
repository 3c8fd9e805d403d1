#include "builds/defer/deferral.h"

#include <algorithm>
#include <cstdlib>

#include "builds/compiler/recording.h"
#include "builds/defer/bundle.h"
#include "builds/defer/family.h"
#include "builds/defer/host_side.h"
#include "builds/defer/trampolines.h"
#include "builds/machine/subprocess.h"
#include "support/error.h"

namespace wg::builds {
namespace {

/// The first program of that name that is the tool itself, and not a cache that poses as it. Empty if there is none.
std::string real_program(const std::string& name, Tool tool) {
  for (const std::string& path : find_programs(name)) {
    if (tool_named(full_path(path)) == tool) return full_path(folder_of(path)) + "/" + std::string(base_name(path));
  }
  return {};
}

/// A run may have another PATH, so the recipe names both compilers in full. A cache would learn nothing of use, and
/// hide the list of headers. Returns false if they are not nvcc and gcc, which alone makes that list.
bool pin_compilers(const std::string& program, Invocation& call) {
  const std::string nvcc = real_program(call.through_cache ? call.head.back() : program, Tool::kNvcc);
  std::string host = call.has("-ccbin") ? call.value("-ccbin") : variable("NVCC_CCBIN");
  if (host.empty() || is_folder(host)) host += host.empty() ? "gcc" : "/gcc";
  host = real_program(host, Tool::kHostCompiler);
  if (nvcc.empty() || host.empty() || has_text(base_name(full_path(host)), "clang")) return false;
  call.head = {full_path(nvcc)};
  call.drop({"-ccbin"});
  call.add({"-ccbin", host});
  return true;
}

/// The device linker needs real code, -G spends little time on it, and whoever asks for nvcc's temporary files wants
/// the real ones.
bool can_be_deferred(const Invocation& call) {
  const auto rules_out = [](const Argument& argument) {
    return is_one_of(argument.name, {"-dc", "-G", "-ewp", "-keep", "-save-temps", "-run"});
  };
  return call.sources().size() == 1 && !call.elf_output().empty() && call.has("-gencode") &&
         call.value("-rdc") != "true" && std::ranges::none_of(call.arguments, rules_out);
}

/// A deferred file is loaded as a library of its own. It shares variables with the rest of its binary, such as the
/// static ones of inline functions, only through the dynamic linker.
bool hides_symbols(const Recipe& recipe) {
  return std::ranges::any_of(recipe.options, [](const std::string& option) {
    return has_text(option, "-fvisibility=hidden") || has_text(option, "-fvisibility=internal") ||
           has_text(option, "-fno-gnu-unique");
  });
}

void write_dependency_file(const Invocation& call, const std::string& listing) {
  const std::string path = own_dependency_file(call);
  if (path.empty()) return;
  std::string rule =
      (call.has("-MT") ? call.value("-MT") : make_word(call.elf_output())) + ": " + make_word(call.sources().front());
  std::string empty_rules;
  for (const std::string& header : parse_dependencies(file_text(listing))) {
    if (is_generated_header(header, listing)) continue;
    rule += " \\\n  " + make_word(header);
    if (call.has("-MP")) empty_rules += "\n" + make_word(header) + ":\n";
  }
  write_new_file(path, rule + "\n" + empty_rules);
}

bool defer_file(const Invocation& call, Recipe recipe, const BuildSite& site, const std::string& guard) {
  if (call.links() || hides_symbols(recipe)) return false;
  std::optional<FamilyMember> member = find_in_family(recipe, site.build_folder, guard);
  if (!member) return false;
  recipe.bundle = std::move(member->bundle);
  recipe.functions = member->strong;
  recipe.functions.insert(recipe.functions.end(), member->weak.begin(), member->weak.end());
  const std::string assembly = folder_of(site.listing) + "/trampolines.s", output = call.elf_output();
  write_new_file(assembly, trampoline_assembly(*member, recipe.id()));
  if (!Question({call.value("-ccbin"), "-r", "-nostdlib", "-no-pie", assembly, member->shared_object, "-o", output})
           .answer()
           .ok())
    return false;
  add_recipe(output, recipe);
  write_dependency_file(call, member->listing);
  std::string listing = "object:";
  for (const std::string& header : parse_dependencies(file_text(member->listing))) {
    if (!is_generated_header(header, member->listing)) listing += " " + make_word(header);
  }
  write_new_file(site.listing, listing + "\n");
  return true;
}

std::optional<int> defer_kernels(Invocation call, Recipe recipe, const BuildSite& site, const std::string& guard) {
  const std::string scratch = folder_of(site.listing);
  call.drop({"-Xfatbin", "-compress-mode"});
  call.add(host_side_options(scratch));
  call.add({"-include", guard});
  const Answer answer = Question(call.words(), {"SUNPRO_DEPENDENCIES=" + site.listing}).answer();
  // An older nvcc does not know the option.
  if (!answer.ok() && has_text(answer.output, "fdevice-syntax-only")) return std::nullopt;
  if (answer.ok()) {
    std::optional<std::string> bundle = make_bundle(recipe, site.listing, site.started);
    if (!bundle || file_text(recipe.source) != recipe.source_text) return std::nullopt;
    recipe.bundle = std::move(*bundle);
    if (!attach_recipe(call.elf_output(), std::move(recipe), scratch)) return std::nullopt;
    // nvcc's own names the guard, which make would miss once warpgrind has been moved.
    write_dependency_file(call, site.listing);
  }
  write_all(STDERR_FILENO, answer.output);
  return answer.status;
}

}  // namespace

std::optional<int> compile_deferring(const std::string& program, Invocation call, const BuildSite& site) try {
  // gcc takes what follows a space in SUNPRO_DEPENDENCIES for a target's name.
  if (!can_be_deferred(call) || has_text(site.listing, " ") || !pin_compilers(program, call)) return std::nullopt;
  const Recipe recipe = recipe_for(call);
  const std::string guard = site.helpers + "/" + std::string(kGuardHeader);
  if (defer_file(call, recipe, site, guard)) return 0;
  return defer_kernels(std::move(call), recipe, site, guard);
} catch (const InputError&) {
  return std::nullopt;  // such as a full disk, which the compiler will report if it matters
}

std::string deferred_part(const std::string& output) try {
  const std::vector<Recipe> recipes = read_recipes(binary::Elf::open(output));
  if (recipes.empty()) return {};
  return recipes.back().functions.empty() ? "kernels" : "file";
} catch (const InputError&) {
  return {};
}

}  // namespace wg::builds
