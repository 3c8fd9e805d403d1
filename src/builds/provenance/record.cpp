// A record is one zstd frame. Inside are NUL-terminated strings: "1 FLAVOR COMPILER HEADERS", then for each file
// "ROLE SIZE CRC PATH", with "-" for a size and CRC that are not known.
#include "builds/provenance/record.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <zstd.h>

#include <algorithm>
#include <array>

#include "builds/machine/files.h"
#include "support/file_descriptor.h"
#include "support/text_file.h"

namespace wg::builds {
namespace {

constexpr std::string_view kSection = ".warpgrind.sources";
constexpr std::array<std::string_view, 3> kFlavorNames{"plain", "ptx", "debug"};
constexpr std::array<std::string_view, 3> kHeaderNames{"none", "user", "all"};

/// The first value for a name that is not known.
template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? Enum{} : static_cast<Enum>(found - names.begin());
}

std::string encode(const CompileRecord& record) {
  std::string text = fmt::format("1 {} {} {}", name_of(record.flavor), record.by_nvcc ? "nvcc" : "host",
                                 kHeaderNames.at(static_cast<size_t>(record.headers)));
  text += '\0';
  for (const RecordedFile& file : record.files) {
    const std::string sum = file.checksum ? fmt::format("{} {}", file.checksum->size, file.checksum->crc) : "- -";
    text += fmt::format("{} {} {}", file.is_main ? "main" : "header", sum, file.path) + '\0';
  }
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1);
  packed.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return packed;
}

std::optional<CompileRecord> decode(binary::Bytes frame) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > 64 * kMiB) return std::nullopt;
  std::string text(size, '\0');
  if (ZSTD_decompress(text.data(), text.size(), frame.data(), frame.size()) != size) return std::nullopt;
  const Words lines = split_any(text, std::string_view("\0", 1));
  const Words head = lines.empty() ? Words{} : split_any(lines.front(), " ");
  if (head.size() < 4 || head[0] != "1") return std::nullopt;
  CompileRecord record{flavor_named(head[1]), head[2] == "nvcc", named<Headers>(kHeaderNames, head[3])};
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

template <class T>
void append(std::string& bytes, std::span<const T> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

/// The bytes to put at the end of the file: `contents`, longer section names and a longer section table. Updates
/// `header`.
std::string section_appendix(const binary::Elf& elf, Elf64_Ehdr& header, std::string contents) {
  std::vector<Elf64_Shdr> table;
  table.reserve(elf.sections().size() + 1);
  for (size_t index = 0; index < elf.sections().size(); ++index) {
    table.push_back(binary::load<Elf64_Shdr>(elf.bytes(), header.e_shoff + (index * sizeof(Elf64_Shdr)), "a section"));
  }
  const size_t names = header.e_shstrndx == SHN_XINDEX ? table.at(0).sh_link : header.e_shstrndx;
  const uint64_t end = elf.bytes().size();
  table.push_back({.sh_name = static_cast<uint32_t>(table.at(names).sh_size),
                   .sh_type = SHT_PROGBITS,
                   .sh_offset = end,
                   .sh_size = contents.size(),
                   .sh_addralign = 1});
  table[names].sh_offset = end + contents.size();
  table[names].sh_size += kSection.size() + 1;
  append(contents, elf.sections()[names].bytes);
  contents.append(kSection) += '\0';
  contents.append((8 - ((end + contents.size()) % 8)) % 8, '\0');

  header.e_shoff = end + contents.size();
  header.e_shnum = table.size() < SHN_LORESERVE ? static_cast<uint16_t>(table.size()) : 0;
  if (header.e_shnum == 0) table[0].sh_size = table.size();
  append(contents, std::span<const Elf64_Shdr>(table));
  return contents;
}

/// A compiler cache may have hard-linked its own copy here.
bool unshare(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  if (status.st_nlink > 1) {
    write_text_file(path, file_text(path));
    chmod(path.c_str(), status.st_mode | S_IWUSR);
  }
  return true;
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

bool add_record(const std::string& path, const CompileRecord& record) try {
  if (!unshare(path)) return false;
  const binary::Elf elf = binary::Elf::open(path);
  if (elf.machine() == EM_CUDA || elf.sections().empty()) return false;
  auto header = binary::load<Elf64_Ehdr>(elf.bytes(), 0, "the header");
  const std::string appendix = section_appendix(elf, header, encode(record));
  const auto end = static_cast<off_t>(elf.bytes().size());
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) return false;
  // The header is written last, so the file is whole at every moment.
  if (pwrite(file.get(), appendix.data(), appendix.size(), end) != std::ssize(appendix)) {
    [[maybe_unused]] const int restored = ftruncate(file.get(), end);
    return false;
  }
  return pwrite(file.get(), &header, sizeof header, 0) == sizeof header;
} catch (const InputError&) {
  return false;
}

std::vector<CompileRecord> read_records(const binary::Elf& elf) {
  std::vector<CompileRecord> records;
  for (const binary::Elf::Section& section : elf.sections()) {
    if (section.name != kSection) continue;
    for (binary::Bytes rest = section.bytes; !rest.empty();) {
      const size_t size = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
      if (ZSTD_isError(size) != 0) break;
      if (auto record = decode(rest.first(size))) records.push_back(std::move(*record));
      rest = rest.subspan(size);
    }
  }
  return records;
}

}  // namespace wg::builds
