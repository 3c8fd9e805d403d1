// A record is one zstd frame. Inside are NUL-terminated strings: "1 FLAVOR COMPILER HEADERS VARIANT COMMAND", then for
// each file "ROLE SIZE CRC PATH". "-" stands for what is empty or not known, and VARIANT and COMMAND may be left out.
#include "builds/provenance/record.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "builds/machine/files.h"
#include "builds/provenance/sections.h"

namespace wg::builds {
namespace {

constexpr std::string_view kSection = ".warpgrind.sources";
constexpr std::array<std::string_view, 4> kFlavorNames{"plain", "ptx", "debug", "ptx-only"};
constexpr std::array<std::string_view, 3> kHeaderNames{"none", "user", "all"};

/// The first value for a name that is not known.
template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? Enum{} : static_cast<Enum>(found - names.begin());
}

std::string encode(const CompileRecord& record) {
  const auto word = [](const std::string& text) { return text.empty() ? "-" : text; };
  std::string text =
      fmt::format("1 {} {} {} {} {}", name_of(record.flavor), record.by_nvcc ? "nvcc" : "host",
                  kHeaderNames.at(static_cast<size_t>(record.headers)), word(record.variant), word(record.command_id));
  text += '\0';
  for (const RecordedFile& file : record.files) {
    const std::string sum = file.checksum ? fmt::format("{} {}", file.checksum->size, file.checksum->crc) : "- -";
    text += fmt::format("{} {} {}", file.is_main ? "main" : "header", sum, file.path) + '\0';
  }
  return compress(text);
}

std::optional<CompileRecord> decode(std::string_view frame) {
  const Words lines = split_any(decompress(frame, 64 * kMiB).value_or(""), std::string_view("\0", 1));
  const Words head = lines.empty() ? Words{} : split_any(lines.front(), " ");
  if (head.size() < 4 || head[0] != "1") return std::nullopt;
  CompileRecord record{flavor_named(head[1]), head[2] == "nvcc", named<Headers>(kHeaderNames, head[3])};
  const auto optional_word = [&](size_t at) { return at < head.size() && head[at] != "-" ? head[at] : ""; };
  record.variant = optional_word(4);
  record.command_id = optional_word(5);
  for (const std::string& line : std::span(lines).subspan(1)) {
    const size_t path = line.find('/');
    const Words fields = split_any(std::string_view(line).substr(0, path), " ");
    if (path == std::string::npos || fields.size() != 3) return std::nullopt;
    RecordedFile& file =
        record.files.emplace_back(RecordedFile{.path = line.substr(path), .is_main = fields[0] == "main"});
    const auto length = leading_number(fields[1]), crc = leading_number(fields[2]);
    if (length && crc) file.checksum = Checksum{*length, static_cast<uint32_t>(*crc)};
  }
  return record;
}

}  // namespace

std::string_view name_of(Flavor flavor) { return kFlavorNames.at(static_cast<size_t>(flavor)); }

Flavor flavor_named(std::string_view name) { return named<Flavor>(kFlavorNames, name); }

bool is_installed_header(std::string_view path) {
  constexpr std::array kParts{"/usr/include/",   "/lib/gcc/",       "/lib/clang/",     "/include/c++/",
                              "-linux/include/", "/torch/include/", "/include/python3"};
  return std::ranges::any_of(kParts, [&](const char* part) { return has_text(path, part); }) ||
         (path.starts_with("/usr/local/cuda") && has_text(path, "/include/"));
}

bool add_record(const std::string& path, const CompileRecord& record) {
  return add_section(path, kSection, encode(record));
}

std::vector<CompileRecord> read_records(const binary::Elf& elf) {
  std::vector<CompileRecord> records;
  for (const std::string_view frame : frames_in(elf, kSection)) {
    if (auto record = decode(frame)) records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace wg::builds
