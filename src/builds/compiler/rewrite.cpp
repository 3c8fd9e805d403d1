#include "builds/compiler/rewrite.h"

#include <fmt/format.h>

#include <algorithm>

#include "builds/machine/subprocess.h"

namespace wg::builds {
namespace {

using Architectures = std::vector<Arch>;

void add_arch(Architectures& all, Arch arch) {
  if (std::ranges::find(all, arch) == all.end()) all.push_back(arch);
}

Architectures architectures_from_nvcc(const Invocation& call) {
  Words words = call.words();
  // A cache would only pass the question on.
  if (call.head.size() > 1) words.erase(words.begin());
  words.emplace_back("--dryrun");
  Architectures found;
  for (const std::string& line : split_any(Question(words).answer(60).output, "\n")) {
    const std::string_view target = text_after(line, " -arch ");
    const std::optional<Arch> arch = Arch::parse(target.substr(0, target.find(' ')));
    if (arch && has_text(line, "cicc")) add_arch(found, *arch);
  }
  return found;
}

/// The virtual architectures that the source is compiled for.
Architectures architectures_of(const Invocation& call) {
  Words targets;
  if (call.has("-arch")) targets.push_back(call.value("-arch"));
  for (const Argument& argument : call.arguments) {
    if (argument.name != "-gencode") continue;
    const Words parts = split_any(text_after(argument.value, "arch="), ",\"'\\");
    targets.push_back(parts.empty() ? "" : parts.front());
  }
  Architectures found;
  for (const std::string& target : targets) {
    const std::optional<Arch> arch = Arch::parse(target);
    if (!arch) return architectures_from_nvcc(call);
    add_arch(found, *arch);
  }
  return found.empty() ? architectures_from_nvcc(call) : found;
}

void add_targets(Invocation& call, const Architectures& architectures, std::string_view code) {
  for (const Arch arch : architectures) {
    call.add({fmt::format("-gencode=arch=compute_{0},code={1}{0}", arch.text(), code)});
  }
}

bool has_host_debug_info(const Invocation& call) {
  return std::ranges::any_of(call.arguments, [](const Argument& argument) {
    const auto is_debug = [](const std::string& flag) { return flag.starts_with("-g") && !flag.starts_with("-gen"); };
    return is_debug(argument.name) ||
           (argument.name == "-Xcompiler" && std::ranges::any_of(split_any(argument.value, ", \"'"), is_debug));
  });
}

/// Whether the output is one image, and not a fatbin that more can be put into.
bool writes_one_image(const Invocation& call) {
  return call.has("-cubin") || call.has("-ptx") || call.has("-optix-ir") || call.has("-ltoir");
}

void add_line_info(Invocation& call) {
  if (!call.has("-G") && !call.has("-lineinfo")) call.add({"-lineinfo"});
  // Line tables alone, for the host stacks of launches and allocations.
  if (!has_host_debug_info(call)) call.add({"-Xcompiler=-g1"});
}

void rewrite_targets(Rewritten& result, Flavor flavor, std::optional<int> gpu) {
  Invocation& call = result.call;
  Architectures targets = result.requested = architectures_of(call);
  // nvcc has refused the command, and will say why.
  if (targets.empty()) return;
  Architectures runnable = targets;
  if (gpu) std::erase_if(runnable, [&](Arch arch) { return !ptx_runs_on(arch, *gpu); });
  result.added_arch = runnable.empty();
  if (result.added_arch) {
    runnable = {Arch{*gpu}};
    targets.push_back(runnable.front());
  }
  if (flavor == Flavor::kPtxOnly) targets = {std::ranges::min(runnable, is_later)};
  if (lacks_machine_code(flavor)) {
    call.drop({"-arch", "-code", "-gencode", "-dlto", "-lto", "-gen-opt-lto"});
  } else if (call.has("-dlto")) {
    // nvcc takes -dlto only without -gencode.
    call.drop({"-dlto", "-arch"});
    add_targets(call, result.requested, "lto_");
  }
  add_targets(call, targets, "compute_");
}

/// Removes the options for the linker that `unwanted` picks, in whichever way they are passed. One that `takes_value`
/// goes with the word after it.
void drop_linker_options(Invocation& call, FunctionRef<bool(std::string_view)> unwanted,
                         std::initializer_list<std::string_view> takes_value = {}) {
  bool is_value = false;
  const auto goes = [&](std::string_view option) {
    return std::exchange(is_value, is_one_of(option, takes_value)) || unwanted(option);
  };
  for (Argument& argument : call.arguments) {
    const bool is_list = argument.name.starts_with("-Wl,");
    if (!is_list && !is_one_of(argument.name, {"-Xlinker", "-Xcompiler"})) {
      if (argument.value.empty() && unwanted(argument.name)) argument.words = {};
      continue;
    }
    Words options = split_any(is_list ? argument.name.substr(4) : argument.value, ",");
    // What follows -Wl in a list for the host compiler cannot be taken apart again.
    if (argument.name == "-Xcompiler" && options.size() != 1) continue;
    if (std::erase_if(options, goes) == 0) continue;
    argument.words = is_list ? Words{"-Wl," + joined(options, ",")} : Words{argument.name, joined(options, ",")};
    if (options.empty()) argument.words = {};
  }
}

}  // namespace

Rewritten with_flavor(Invocation call, Flavor flavor, std::optional<int> gpu) {
  Rewritten result{std::move(call)};
  if (flavor == Flavor::kPlain) return result;
  Invocation& changed = result.call;
  // With no target named, nvcc embeds PTX for an old GPU by itself.
  const bool has_ptx_already = flavor == Flavor::kPtx && !changed.has("-arch") && !changed.has("-gencode");
  if (!writes_one_image(changed) && !has_ptx_already) rewrite_targets(result, flavor, gpu);
  // A cubin is machine code by definition.
  if (flavor == Flavor::kDebug && !changed.has("-cubin")) {
    changed.drop({"-lineinfo", "-G", "-g", "-dopt", "-dlto", "-lto", "-gen-opt-lto", "-Ofc", "-Xptxas"});
    changed.add({"-G", "-g"});
  } else {
    add_line_info(changed);
  }
  return result;
}

Invocation without_stripping(Invocation call) {
  drop_linker_options(call, [](std::string_view option) {
    return is_one_of(option, {"-s", "--strip-all", "-strip-all", "--strip-debug", "-x", "--discard-all"});
  });
  return call;
}

Invocation with_exported_symbols(Invocation call, bool unhide) {
  const auto hides = [](std::string_view option) {
    return is_one_of(option.substr(0, option.find('=')), {"--version-script", "--exclude-libs", "-Bsymbolic"});
  };
  if (unhide) drop_linker_options(call, hides, {"--version-script", "--exclude-libs"});
  if (!call.has("-shared") && !call.has("--shared")) call.add({"-Xlinker", "--export-dynamic"});
  return call;
}

Invocation with_one_thread(Invocation call) {
  if (call.tool == Tool::kNvcc) call.drop({"-t"});
  return call;
}

}  // namespace wg::builds
