#include "preload/loaded_object.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cstring>
#include <utility>

namespace wg::preload {
namespace {

std::string_view dynamic_strings(const LoadedObject& object) {
  return {object.dynamic_table<const char>(DT_STRTAB), object.dynamic_value(DT_STRSZ).value_or(0)};
}

}  // namespace

std::optional<uint64_t> LoadedObject::dynamic_value(int64_t tag) const {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(bias + segment.p_vaddr); entry->d_tag != DT_NULL;
         ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return std::nullopt;
}

const Elf64_Phdr* LoadedObject::segment_at(uintptr_t address) const {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type == PT_LOAD && address - bias - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

bool LoadedObject::mentions(std::string_view text) const {
  const std::string_view strings = dynamic_strings(*this);
  return memmem(strings.data(), strings.size(), text.data(), text.size()) != nullptr;
}

std::string_view LoadedObject::soname() const {
  const std::optional<uint64_t> offset = dynamic_value(DT_SONAME);
  return offset ? &dynamic_strings(*this)[*offset] : "";
}

std::string LoadedObject::path() const {
  // Under `ld.so PROGRAM` there is no interpreter, and /proc names the loader.
  const bool proc_knows = *name == '\0' && getauxval(AT_BASE) != 0 && access("/proc/self/exe", R_OK) == 0;
  return proc_knows ? "/proc/self/exe" : shown_name();
}

std::string LoadedObject::shown_name() const {
  return *name != '\0' ? name : reinterpret_cast<const char*>(getauxval(AT_EXECFN));
}

bool LoadedObject::may_hold_runtime() const {
  constexpr char kImport[] = "dlvsym";
  const bool is_c_library = segment_at(reinterpret_cast<uintptr_t>(&getauxval)) != nullptr && position != 0;
  return !is_c_library && mentions({kImport, sizeof kImport});
}

std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& found = *static_cast<std::vector<LoadedObject>*>(data);
        found.push_back({found.size(), info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}});
        return 0;
      },
      &objects);
  return objects;
}

std::optional<LoadedObject> loaded_object_at(const void* address) {
  for (const LoadedObject& object : loaded_objects()) {
    if (object.segment_at(reinterpret_cast<uintptr_t>(address)) != nullptr) return object;
  }
  return std::nullopt;
}

void start_before(const void* caller) {
  static bool is_started = false;
  if (std::exchange(is_started, true)) return;
  const std::optional<LoadedObject> own = loaded_object_at(&is_started);
  if (own && own->segment_at(reinterpret_cast<uintptr_t>(caller)) == nullptr)
    dlopen(own->path().c_str(), RTLD_LAZY | RTLD_NOLOAD);  // which runs the constructors that are still due
}

}  // namespace wg::preload
