#include "builds/inspect/inspect.h"

#include <elf.h>

#include <algorithm>

#include "binary/fatbin.h"
#include "binary/mapped_file.h"
#include "builds/inspect/containers.h"
#include "builds/inspect/device_code.h"
#include "builds/inspect/line_tables.h"
#include "builds/inspect/package.h"
#include "builds/machine/files.h"
#include "builds/provenance/recipe.h"
#include "builds/provenance/runtime_symbols.h"
#include "builds/provenance/units.h"
#include "support/demangle.h"
#include "support/printable.h"

namespace wg::builds {
namespace {

using Table = binary::Elf::Table;

CxxAbi combined(CxxAbi first, CxxAbi second) {
  if (first == CxxAbi::kEither || second == CxxAbi::kEither) return std::max(first, second);
  return first == second ? first : CxxAbi::kMixed;
}

CxxAbi abi_of_symbol(std::string_view name) {
  if (has_text(name, "St7__cxx11") || has_text(name, "B5cxx11")) return CxxAbi::kNew;
  // "Ss" stands for the old string, but may as well be part of a name.
  if (!has_text(name, "Ss")) return CxxAbi::kEither;
  const std::string plain = demangle(name);
  const bool is_old = name.starts_with("_ZNSs") || name.starts_with("_ZNKSs") ||
                      (has_text(plain, "std::string") && !has_text(plain, "std::string_")) ||
                      has_text(plain, "std::basic_string<char");
  return is_old ? CxxAbi::kOld : CxxAbi::kEither;
}

void add_units(const binary::Elf& elf, Image& image) {
  const std::vector<CompileRecord> records = read_records(elf);
  for (const CompileRecord& record : records) {
    if (record.files.empty()) continue;
    ++image.recorded_units;
    if (record.by_nvcc)
      image.recorded_cuda_units += static_cast<size_t>(std::ranges::count(record.files, true, &RecordedFile::is_main));
    image.recorded_headers = std::min(image.recorded_headers, record.headers);
    for (const RecordedFile& file : record.files)
      image.sources.insert({file.path, SourceMention::Basis::kRecord, file.checksum});
  }
  for (const UnitName& unit : unrecorded_units(elf, records)) {
    add_mention(image.sources, unit.name);
    image.has_unrecorded_unit = true;
    image.has_nameless_unit |= unit.name.empty();
  }
}

void add_deferred_modules(const binary::Elf& elf, Image& image) {
  for (const Recipe& recipe : read_recipes(elf)) {
    image.deferred_files += recipe.functions.empty() ? 0 : 1;
    image.modules.push_back({.ptx = {Arch::parse(recipe.arch).value_or(Arch{})},
                             .kernels = {recipe.kernels.begin(), recipe.kernels.end()},
                             .has_line_info = true,
                             .deferred = true});
  }
}

void add_host_file(const binary::Elf& elf, Image& image) {
  for (const EmbeddedFatbin& fatbin : embedded_fatbins(elf)) {
    DeviceModule module = read_fatbin_module(fatbin.bytes, image.sources);
    module.relocatable = fatbin.relocatable;
    if (!module.machine_code.empty() || !module.ptx.empty()) image.modules.push_back(std::move(module));
  }
  add_deferred_modules(elf, image);
  add_units(elf, image);
  add_line_table_files(elf, image.sources);
  image.abi = combined(image.abi, cxx_abi_of(elf));
  for (const std::string_view library : elf.needed()) image.needed.emplace_back(library);
  image.stripped = !elf.has_symbols(Table::kStatic);
  const auto is_shared_cudart = [](const std::string& library) { return library.starts_with("libcudart"); };
  const auto imports = elf.symbols(Table::kDynamic, "__cudaRegisterFatBinary");
  image.static_cudart = elf.type() != ET_REL && !image.modules.empty() &&
                        std::ranges::none_of(image.needed, is_shared_cudart) &&
                        std::ranges::all_of(imports, &binary::Elf::Symbol::defined);
  image.hides_cudart = image.static_cudart && imports.empty() && !shows_static_runtime(elf);
  image.is_static_program = elf.type() == ET_EXEC && elf.interpreter().empty();
  image.is_for_other_processor = elf.machine() != EM_X86_64;
}

std::string_view kind_of(const binary::Elf& elf) {
  if (elf.type() == ET_REL) return "object";
  return elf.type() == ET_EXEC || !elf.interpreter().empty() ? "executable" : "shared library";
}

[[noreturn]] void refuse(std::string_view text) {
  if (text.empty()) throw InputError("the file is empty");
  if (text.starts_with("#!")) throw InputError("this is a script: inspect the program or library that it loads");
  if (text.starts_with("MZ")) throw InputError("this is a Windows binary, and only Linux ones can be read");
  if (text.starts_with("!<thin>")) throw InputError("this is a thin archive: inspect the objects that it names");
  throw InputError("not an executable, library, object, wheel, fatbin, cubin or PTX file");
}

Image read_image(const std::string& name, binary::Bytes bytes, Words& damaged) {
  Image image{.name = name};
  const std::string_view head = text_of(bytes).substr(0, 4096);
  if (is_archive(bytes)) {
    image.kind = "static library";
    for_each_archived_object(bytes, [&](binary::Bytes object) {
      try {
        add_host_file(binary::Elf(object), image);
      } catch (const InputError& error) {
        damaged.push_back(printable(name) + ": one of its objects: " + error.what());
      }
    });
  } else if (binary::Elf::is_elf(bytes)) {
    const binary::Elf elf(bytes);
    image.kind = elf.machine() == EM_CUDA ? "cubin" : kind_of(elf);
    if (elf.machine() == EM_CUDA) {
      image.modules.push_back(read_cubin_module(elf, image.sources));
    } else {
      add_host_file(elf, image);
    }
  } else if (bytes.size() >= 4 && binary::is_fatbin(bytes.data())) {
    image.kind = "fatbin";
    image.modules.push_back(read_fatbin_module(bytes, image.sources));
  } else if (has_text(head, ".version ") && has_text(head, ".target sm_")) {
    image.kind = "PTX";
    image.modules.push_back(read_ptx_module(text_of(bytes), image.sources));
  } else {
    refuse(head);
  }
  return image;
}

void add_member(Inspection& inspection, const std::string& name, binary::Bytes bytes) try {
  // A wheel may carry tools for other machines.
  if (binary::Elf::is_elf(bytes) && bytes.size() > EI_CLASS && bytes[EI_CLASS] != ELFCLASS64) return;
  inspection.images.push_back(read_image(name, bytes, inspection.damaged));
} catch (const InputError& error) {
  inspection.damaged.push_back(printable(name) + ": " + error.what());
}

}  // namespace

CxxAbi cxx_abi_of(const binary::Elf& elf) {
  // What it imports decides. What it defines may include a static libstdc++, which has both.
  CxxAbi imported = CxxAbi::kEither, defined = CxxAbi::kEither;
  for (const binary::Elf::Symbol& symbol :
       elf.symbols(elf.has_symbols(Table::kDynamic) ? Table::kDynamic : Table::kStatic, "_Z")) {
    CxxAbi& found = symbol.defined() ? defined : imported;
    found = combined(found, abi_of_symbol(symbol.name));
  }
  return imported != CxxAbi::kEither ? imported : defined;
}

Inspection inspect(const std::string& path) {
  const binary::MappedFile file(path);
  Inspection inspection{.path = path, .modified = status_of(path).value_or(FileStatus{}).modified};
  try {
    if (is_zip(file.bytes())) {
      inspection.collection = "wheel";
      const auto visit = [&](const std::string& name, binary::Bytes bytes) { add_member(inspection, name, bytes); };
      for_each_zipped_binary(path, visit, inspection.damaged);
    } else {
      inspection.images.push_back(read_image(path, file.bytes(), inspection.damaged));
    }
  } catch (const InputError& error) {
    throw InputError(printable(path) + ": " + error.what());
  }
  return inspection;
}

Inspection inspect_package(const std::string& name, const std::string& python) {
  Inspection inspection{.path = name, .collection = "package"};
  for (const std::string& path : package_libraries(name, python)) try {
      const binary::MappedFile file(path);
      // A linker script may have the name of a library.
      if (!binary::Elf::is_elf(file.bytes()) && !is_archive(file.bytes())) continue;
      add_member(inspection, path, file.bytes());
      inspection.modified = std::max(inspection.modified, status_of(path).value_or(FileStatus{}).modified);
    } catch (const InputError& error) {
      inspection.damaged.emplace_back(error.what());
    }
  return inspection;
}

}  // namespace wg::builds
