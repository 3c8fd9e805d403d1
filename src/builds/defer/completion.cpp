#include "builds/defer/completion.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "binary/fatbin.h"
#include "builds/compat/compat.h"
#include "builds/defer/bundle.h"
#include "builds/defer/host_side.h"
#include "builds/defer/kernel_linker.h"
#include "builds/machine/subprocess.h"
#include "builds/provenance/fingerprint.h"
#include "builds/provenance/sections.h"
#include "support/error.h"
#include "support/text_file.h"

namespace wg::builds {
namespace {

// Its name carries the version of its entries' format.
constexpr std::string_view kCacheName = "deferred-1";
constexpr uint64_t kMostCachedBytes = 2 * kGiB;
// A file with fewer kernels is compiled whole, which gives the very PTX that its own build would.
constexpr size_t kFewestKernelsToSplit = 8;

void replace_all(std::string& text, const std::string& old_part, const std::string& new_part) {
  std::string changed;
  size_t done = 0;
  for (size_t at = 0; (at = text.find(old_part, done)) != std::string::npos; done = at + old_part.size())
    changed.append(text, done, at - done).append(new_part);
  text = changed.append(text, done);
}

/// A part of a mangled name.
std::string with_length(const std::string& name) { return std::to_string(name.size()) + name; }

}  // namespace

std::string with_module_id(std::string ptx, const std::string& from, const std::string& to) {
  replace_all(ptx, fmt::format("__nv_static_{}_{}_", from.size(), from), "");
  for (const std::string space : {"_GLOBAL__N_", "_INTERNAL"})
    replace_all(ptx, with_length(space + from), with_length(space + to));
  return ptx;
}

Completion::Completion(Recipe recipe)
    : recipe_(std::move(recipe)), key_(recipe_.key()), cache_(kCacheName, kMostCachedBytes) {}

/// The binary may have come from another machine. Another release's headers differ, and are refused.
std::string Completion::nvcc() const {
  for (const std::string& name : {recipe_.compiler, variable("CUDA_HOME") + "/bin/nvcc", std::string("nvcc")}) {
    if (const Words found = find_programs(name); !found.empty()) return full_path(found.front());
  }
  throw InputError("it needs " + recipe_.compiler + ", which is not on this machine");
}

void Completion::fail(const std::string& output) const {
  const std::string log = cache_.path_of(key_ + ".log");
  write_text_file(log, output);
  throw CompileError(output, log);
}

void Completion::compile(const Words& options, const std::string& scratch) const {
  const RestoredSources sources(recipe_);
  Invocation call{.tool = Tool::kNvcc, .head = {nvcc()}};
  call.add(sources.arguments());
  if (!is_file(call.value("-ccbin"))) call.drop({"-ccbin"});
  call.drop({"-Xfatbin", "-compress-mode"});
  call.add(options);
  call.add({"-w"});
  const std::string listing = scratch + "/headers";
  if (has_text(listing, " ")) throw InputError("gcc cannot list headers in a TMPDIR that has a space in its path");
  Words settings = recipe_.environment;
  settings.insert(settings.end(),
                  {"SUNPRO_DEPENDENCIES=" + listing, "TMPDIR=" + scratch, "NVCC_PREPEND_FLAGS=", "NVCC_APPEND_FLAGS="});
  const Answer answer = Question(call.words(), settings, sources.folder()).answer();
  if (const std::optional<std::string> header = sources.changed_header(listing))
    throw InputError(*header + " is not as it was at the build, so the code might not match the rest of the program");
  if (!answer.ok())
    fail(answer.output.empty() ? fmt::format("nvcc ended with status {}\n", answer.status) : answer.output);
}

Completion::DeviceCode Completion::device_code(const std::string& kind, const Words& options) const {
  const auto make = [&] {
    const ScratchFolder scratch;
    Words all{"-fatbin", "--keep", "--keep-dir", scratch.path(), "-o", scratch.path() + "/result"};
    all.insert(all.end(), options.begin(), options.end());
    compile(all, scratch.path());
    return pack_words(Words{module_id_in(scratch.path()), file_text(scratch.path() + "/result")});
  };
  const std::string path = cache_.get(key_ + "." + kind, make);
  Words fields = unpack_words(file_text(path));
  if (fields.size() != 2) throw InputError(path + " is damaged; delete it");
  return {std::move(fields[0]), std::move(fields[1])};
}

Completion::DeviceCode Completion::intermediate_code() const {
  // nvcc writes it only with -rdc, which the source must not notice.
  return device_code(
      "lto", {"-rdc=true", "-U__CUDACC_RDC__", fmt::format("-gencode=arch=compute_{0},code=lto_{0}", recipe_.arch)});
}

std::string Completion::file_ptx() {
  const DeviceCode compiled =
      device_code("fatbin", {fmt::format("-gencode=arch=compute_{0},code=compute_{0}", recipe_.arch)});
  return with_module_id(binary::read_fatbin(bytes_of(compiled.code)).at(0).contents(), compiled.module_id,
                        recipe_.module_id);
}

std::optional<std::string> Completion::kernel_ptx(const std::string& kernel) try {
  const bool is_worthwhile = recipe_.kernels.size() >= kFewestKernelsToSplit || is_file(cache_.path_of(key_ + ".lto"));
  if (!is_worthwhile) return std::nullopt;
  // An empty entry says that this kernel cannot be had alone.
  const auto make = [&]() -> std::string {
    const std::optional<KernelLinker> linker = KernelLinker::of(nvcc());
    if (!linker) return {};
    const DeviceCode compiled = intermediate_code();
    std::string ptx =
        linker->ptx_of(compiled.code, recipe_.arch, with_module_id(kernel, recipe_.module_id, compiled.module_id));
    ptx = with_module_id(std::move(ptx), compiled.module_id, recipe_.module_id);
    return stands_alone(ptx, kernel) && passes_ptxas(ptx) ? compress(ptx) : "";
  };
  const std::string entry = fmt::format("{}.{}.ptx", key_, fingerprint({recipe_.module_id, kernel}));
  return decompress(file_text(cache_.get(entry, make)), kGiB);
} catch (const CompileError&) {
  return std::nullopt;  // the compile of the whole file will show whether the source is at fault
}

bool Completion::passes_ptxas(const std::string& ptx) const {
  // For a virtual architecture, it only checks. Nothing else reads the text of an asm statement.
  const ScratchFolder scratch;
  write_new_file(scratch.path() + "/kernel.ptx", ptx);
  return Question({folder_of(nvcc()) + "/ptxas", "-arch=compute_" + recipe_.arch, "kernel.ptx"}, {}, scratch.path())
      .answer()
      .ok();
}

std::string Completion::library(const std::string& host, const std::string& helpers) {
  const auto make = [&] {
    // A kernel is sure to be asked for next, and this is most of the work for it.
    Question head_start([&] {
      try {
        if (KernelLinker::of(nvcc())) intermediate_code();
      } catch (const std::exception&) {
        return;  // it is met again, and reported, when the kernel is asked for
      }
    });
    const ScratchFolder scratch;
    const std::string object = scratch.path() + "/file.o", result = scratch.path() + "/file.so";
    Words options = host_side_options(scratch.path());
    options.insert(options.end(),
                   {"-c", "-Xcompiler=-fPIC", fmt::format("-gencode=arch=compute_{0},code=compute_{0}", recipe_.arch),
                    "-o", object});
    compile(options, scratch.path());
    if (!attach_recipe(object, recipe_, scratch.path())) throw InputError("this nvcc cannot compile host code alone");

    const Version release =
        Version::parse(text_after(Question({nvcc(), "--version"}).answer().output, "release")).value_or(Version{});
    const std::string gcc = invocation_of(recipe_).value("-ccbin");
    Words link{is_file(gcc) ? gcc : "gcc",
               "-shared",
               object,
               "-o",
               result,
               "-Wl,--no-as-needed",
               "-lstdc++",
               "-lm",
               fmt::format("{}/libcudart.so.{}", helpers, release.major)};
    if (!host.empty()) link.push_back(host);
    if (const Answer answer = Question(link).answer(); !answer.ok()) fail(answer.output);
    head_start.answer();
    return file_text(result);
  };
  return cache_.get(fmt::format("{}.{}.so", key_, fingerprint({host})), make);
}

}  // namespace wg::builds
