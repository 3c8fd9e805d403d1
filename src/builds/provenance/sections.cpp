#include "builds/provenance/sections.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zstd.h>

#include "builds/machine/files.h"
#include "support/file_descriptor.h"
#include "support/text_file.h"

namespace wg::builds {
namespace {

template <class T>
void append(std::string& bytes, std::span<const T> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

/// The bytes to put at the end of the file: `contents`, longer section names and a longer section table. Updates
/// `header`.
std::string section_appendix(const binary::Elf& elf, Elf64_Ehdr& header, std::string_view name, std::string contents) {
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
  table[names].sh_size += name.size() + 1;
  append(contents, elf.sections()[names].bytes);
  contents.append(name) += '\0';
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

bool add_section(const std::string& path, std::string_view name, std::string contents) try {
  if (!unshare(path)) return false;
  const binary::Elf elf = binary::Elf::open(path);
  if (elf.machine() == EM_CUDA || elf.sections().empty()) return false;
  auto header = binary::load<Elf64_Ehdr>(elf.bytes(), 0, "the header");
  const std::string appendix = section_appendix(elf, header, name, std::move(contents));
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

void overwrite(const std::string& path, const binary::Elf& elf, const uint8_t* place, std::string_view bytes) {
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || pwrite(file.get(), bytes.data(), bytes.size(), place - elf.bytes().data()) != std::ssize(bytes))
    throw InputError("cannot write " + path);
}

std::string compress(std::string_view text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  const size_t size = ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 1);
  packed.resize(ZSTD_isError(size) != 0 ? 0 : size);
  return packed;
}

std::optional<std::string> decompress(std::string_view frame, uint64_t most) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > most) return std::nullopt;
  std::string text(size, '\0');
  if (ZSTD_decompress(text.data(), text.size(), frame.data(), frame.size()) != size) return std::nullopt;
  return text;
}

std::vector<std::string_view> frames_in(const binary::Elf& elf, std::string_view name) {
  std::vector<std::string_view> frames;
  for (const binary::Elf::Section& section : elf.sections()) {
    if (section.name != name) continue;
    for (std::string_view rest = text_of(section.bytes); !rest.empty(); rest.remove_prefix(frames.back().size())) {
      const size_t size = ZSTD_findFrameCompressedSize(rest.data(), rest.size());
      if (ZSTD_isError(size) != 0) break;
      frames.push_back(rest.substr(0, size));
    }
  }
  return frames;
}

}  // namespace wg::builds
