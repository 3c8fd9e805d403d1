#include "builds/inspect/containers.h"

#include <ar.h>
#include <minizip/unzip.h>

#include <array>
#include <memory>

#include "binary/elf.h"
#include "builds/machine/resources.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

/// Reads until `contents` has `size` bytes or the member ends. Memory grows with what is really there.
void read_up_to(unzFile zip, std::string& contents, uint64_t size, const std::string& name) {
  while (contents.size() < size) {
    const size_t filled = contents.size();
    contents.resize(std::min<uint64_t>(size, filled + kMiB));
    const int got = unzReadCurrentFile(zip, &contents[filled], static_cast<unsigned>(contents.size() - filled));
    if (got < 0) throw InputError("damaged wheel: " + printable(name) + " does not decompress");
    contents.resize(filled + static_cast<size_t>(got));
    if (got == 0) return;
  }
}

void visit_current_member(unzFile zip, MemberVisitor visit) {
  unz_file_info64 info{};
  std::array<char, 4096> name{};
  if (unzGetCurrentFileInfo64(zip, &info, name.data(), name.size() - 1, nullptr, 0, nullptr, 0) != UNZ_OK ||
      unzOpenCurrentFile(zip) != UNZ_OK) {
    throw InputError("damaged wheel: " + printable(name.data()) + " cannot be opened");
  }
  std::string contents;
  read_up_to(zip, contents, SARMAG, name.data());
  if (!binary::Elf::is_elf(bytes_of(contents)) && !is_archive(bytes_of(contents))) return;
  if (const Memory memory = Resources().memory(); memory.total != 0 && info.uncompressed_size > memory.available) {
    throw InputError(printable(name.data()) + " would take " + size_text(info.uncompressed_size) +
                     " of memory: unzip the wheel and inspect that file");
  }
  contents.reserve(info.uncompressed_size);
  read_up_to(zip, contents, info.uncompressed_size, name.data());
  if (unzCloseCurrentFile(zip) != UNZ_OK)
    throw InputError("damaged wheel: " + printable(name.data()) + " fails its checksum");
  visit(name.data(), bytes_of(contents));
}

}  // namespace

bool is_zip(binary::Bytes bytes) { return text_of(bytes).starts_with("PK\3\4"); }

void for_each_zipped_binary(const std::string& path, MemberVisitor visit, Words& damaged) {
  const std::unique_ptr<void, int (*)(unzFile)> zip(unzOpen64(path.c_str()), unzClose);
  if (!zip) throw InputError("damaged wheel: its list of files is missing, as after a download that was cut off");
  int step = unzGoToFirstFile(zip.get());
  for (; step == UNZ_OK; step = unzGoToNextFile(zip.get())) {
    try {
      visit_current_member(zip.get(), visit);
    } catch (const InputError& error) {
      damaged.emplace_back(error.what());
    }
  }
  if (step != UNZ_END_OF_LIST_OF_FILE) throw InputError("damaged wheel: its list of files is unreadable");
}

bool is_archive(binary::Bytes bytes) { return text_of(bytes).starts_with(ARMAG); }

void for_each_archived_object(binary::Bytes archive, FunctionRef<void(binary::Bytes)> visit) {
  for (uint64_t at = SARMAG; at < archive.size();) {
    const auto header = binary::load<ar_hdr>(archive, at, "damaged archive: a header");
    const std::optional<uint64_t> size = leading_number({header.ar_size, sizeof header.ar_size});
    if (!size) throw InputError("damaged archive: a member has no size");
    const binary::Bytes member = binary::slice(archive, at + sizeof header, *size, "damaged archive: a member");
    if (binary::Elf::is_elf(member)) visit(member);
    at += sizeof header + *size + (*size % 2);
  }
}

}  // namespace wg::builds
