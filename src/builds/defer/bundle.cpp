// A bundle is one zstd frame of packed words, in threes: a kind, a path from the root with no links in it, and a value.
#include "builds/defer/bundle.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "builds/compat/compat.h"
#include "builds/compiler/recording.h"
#include "builds/provenance/sections.h"
#include "support/error.h"
#include "support/user_folders.h"

namespace wg::builds {
namespace {

// The kinds. Their values are nothing, the link's target, the file's text and its checksum.
constexpr const char *kFolder = "folder", *kLink = "link", *kText = "text", *kSum = "sum";

/// Whether the path, which has no links in it, is among the headers of nvcc, the host compiler or the C library.
bool belongs_to_compilers(const std::string& path, const std::string& nvcc) {
  const std::string toolkit = folder_of(folder_of(nvcc)), inside = path + "/";
  return inside.starts_with(toolkit + "/include/") || inside.starts_with(toolkit + "/targets/") ||
         inside.starts_with("/usr/include/") || has_text(inside, "/lib/gcc/") || has_text(inside, "/include/c++/");
}

bool names_headers(const Argument& argument) { return is_one_of(argument.name, {"-I", "-isystem", "-include"}); }

std::string checksum_text(const Checksum& checksum) { return fmt::format("{} {}", checksum.size, checksum.crc); }

/// Collects the folders and links on the way to files.
class Layout {
 public:
  /// Returns where `path` leads. A relative one starts from `folder`.
  std::string follow(const std::string& path, const std::string& folder) {
    std::string here;
    for (const std::string& part : split_any(path.starts_with('/') ? path : folder + "/" + path, "/")) {
      const std::string next = here + "/" + part;
      const auto [step, is_new] = steps_.try_emplace(next);
      if (is_new) step->second = full_path(next, "/");
      here = step->second == "/" ? "" : step->second;
    }
    return here.empty() ? "/" : here;
  }

  void add_to(Words& entries, const std::string& nvcc) const {
    for (const auto& [path, target] : steps_) {
      if (is_one_of(base_name(path), {".", ".."}) || belongs_to_compilers(path, nvcc)) continue;
      if (is_folder(target) && !belongs_to_compilers(target, nvcc))
        entries.insert(entries.end(), {kFolder, target, ""});
      if (path != target) entries.insert(entries.end(), {kLink, path, target});
    }
  }

 private:
  std::map<std::string, std::string> steps_;
};

void restore_file(const std::string& root, const std::string& path, std::string_view text) {
  make_folders(root + folder_of(path));
  write_new_file(root + path, line_directive(path).append(without_byte_order_mark(text)));
}

bool is_plain_path(const std::string& path) { return path.starts_with('/') && !has_text(path + "/", "/../"); }

}  // namespace

std::string line_directive(const std::string& path, size_t line) {
  std::string quoted;
  for (const char letter : path) {
    if (letter == '"' || letter == '\\' || letter == '\n') quoted += '\\';
    quoted += letter == '\n' ? 'n' : letter;
  }
  return fmt::format("#line {} \"{}\"\n", line, quoted);
}

Recipe recipe_for(const Invocation& call) {
  Recipe recipe{.compiler = call.head.back(), .folder = working_folder(), .source = call.sources().front()};
  recipe.source_text = file_text(recipe.source);
  recipe.arch = Arch::parse(text_after(call.value("-gencode"), "code=")).value_or(Arch{}).text();
  Invocation options = call;
  options.head = {};
  options.drop({"-c", "-dw", "-o", "-odir", "-gencode", "-t", "-MD", "-MMD", "-MF", "-MT", "-MP", "-Xlinker", "-shared",
                "--shared"});
  std::erase_if(options.arguments, [&](const Argument& argument) {
    return argument.name.empty() && (argument.value == recipe.source || is_linker_input(argument.value));
  });
  recipe.options = options.words();
  for (const char* name : {"CPATH", "CPLUS_INCLUDE_PATH"}) recipe.environment.push_back(name + ("=" + variable(name)));
  return recipe;
}

Invocation invocation_of(const Recipe& recipe) {
  Invocation call{.tool = Tool::kNvcc, .head = {recipe.compiler}};
  call.add(recipe.options);
  return call;
}

std::optional<std::string> make_bundle(const Recipe& recipe, const std::string& listing, int64_t started) {
  const Words headers = parse_dependencies(file_text(listing));
  if (headers.empty()) return std::nullopt;
  Layout layout;
  layout.follow(folder_of(recipe.source), recipe.folder);
  layout.follow(".", recipe.folder);
  for (const Argument& argument : invocation_of(recipe).arguments) {
    if (!names_headers(argument)) continue;
    for (const std::string& path : split_any(argument.value, ",")) layout.follow(path, recipe.folder);
  }
  std::set<std::string> files;
  for (const std::string& header : headers) {
    if (!is_generated_header(header, listing)) files.insert(layout.follow(header, recipe.folder));
  }
  Words entries;
  for (const std::string& path : files) {
    std::string text = file_text(path);
    const std::optional<FileStatus> status = status_of(path);
    if (!status || status->changed >= started) return std::nullopt;
    entries.insert(entries.end(), {kSum, path, checksum_text(Checksum::of(text))});
    if (!belongs_to_compilers(path, recipe.compiler)) entries.insert(entries.end(), {kText, path, std::move(text)});
  }
  layout.add_to(entries, recipe.compiler);
  return compress(pack_words(entries));
}

RestoredSources::RestoredSources(const Recipe& recipe) : folder_(root_.path() + recipe.folder) {
  const std::string& root = root_.path();
  const Words entries = unpack_words(decompress(recipe.bundle, kGiB).value_or(""));
  if (entries.empty() || !is_plain_path(recipe.folder)) throw InputError("its copy of the sources is damaged");
  std::map<std::string, std::string> links;
  for (size_t at = 0; at + 2 < entries.size(); at += 3) {
    const std::string &kind = entries[at], &path = entries[at + 1], &value = entries[at + 2];
    if (!is_plain_path(path)) throw InputError("its copy of the sources is damaged");
    if (kind == kFolder) make_folders(root + path);
    if (kind == kText) restore_file(root, path, value);
    if (kind == kLink) links[path] = value;
    if (kind == kSum) checksums_.emplace(base_name(path), value);
  }
  // Links come last, so that nothing is written through one.
  for (const auto& [path, target] : links) {
    const std::string copy = belongs_to_compilers(target, recipe.compiler) ? target : root + target;
    if (symlink(copy.c_str(), (root + path).c_str()) != 0) throw InputError("cannot make a link in " + root);
  }
  const auto in_copy = [&](const std::string& path) { return path.starts_with('/') ? root + path : path; };
  const std::string source =
      full_path(in_copy(folder_of(recipe.source)), folder_) + "/" + std::string(base_name(recipe.source));
  if (!source.starts_with(root + "/")) throw InputError("its source lies outside the copy");
  restore_file(root, source.substr(root.size()), recipe.source_text);

  for (const Argument& argument : invocation_of(recipe).arguments) {
    if (!names_headers(argument)) {
      arguments_.insert(arguments_.end(), argument.words.begin(), argument.words.end());
      continue;
    }
    for (const std::string& path : split_any(argument.value, ",")) {
      const bool stays = belongs_to_compilers(full_path(path, recipe.folder), recipe.compiler);
      arguments_.insert(arguments_.end(), {argument.name, stays ? path : in_copy(path)});
    }
  }
  arguments_.push_back(source);
}

std::optional<std::string> RestoredSources::changed_header(const std::string& listing) const {
  for (const std::string& header : parse_dependencies(file_text(listing))) {
    std::string path = full_path(header, folder_);
    if (path.starts_with(root_.path() + "/") || is_generated_header(header, listing)) continue;
    if (!checksums_.contains({std::string(base_name(path)), checksum_text(Checksum::of_file(path))})) return path;
  }
  return std::nullopt;
}

}  // namespace wg::builds
