#include "builds/build/stale.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "binary/fatbin.h"
#include "builds/compiler/invocation.h"
#include "builds/machine/files.h"
#include "builds/provenance/units.h"

namespace wg::builds {
namespace {

constexpr int64_t kShift = (int64_t{1} << 30) * kNanosecondsPerSecond;
// A build started in a home folder must not wait for all of it to be read.
constexpr size_t kMostEntries = 300'000;

/// A date of 1970, as Nix and some archives give, is not ours.
bool is_dated_back(const FileStatus& status) {
  return status.changed - status.modified >= kShift - kNanosecondsPerSecond && status.modified > kShift / 2;
}

void date_back(const std::string& path, bool wanted) {
  const std::optional<FileStatus> status = status_of(path);
  if (!status || is_dated_back(*status) == wanted || (wanted && status->modified < kShift + (kShift / 2))) return;
  const int64_t time = status->modified + (wanted ? -kShift : kShift);
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {time / kNanosecondsPerSecond, time % kNanosecondsPerSecond}}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

bool is_object(std::string_view path) { return path.ends_with(".o") || path.ends_with(".obj"); }

bool may_be_binary(std::string_view path) {
  return is_object(path) || has_text(base_name(path), ".so") ||
         is_one_of(extension_of(path), {"", ".out", ".exe", ".bin", ".x"});
}

/// Whether a compile that left no record happens to have what --ptx would add.
bool has_ptx_with_lines(const EmbeddedFatbin& fatbin, int gpu) {
  return std::ranges::any_of(binary::read_fatbin(fatbin.bytes), [&](const binary::FatbinEntry& entry) {
    return entry.kind == binary::FatbinEntry::Kind::kPtx && ptx_runs_on(entry.arch, gpu) &&
           has_text(entry.contents(), "\t.file\t");
  });
}

bool has_other_flavor(const binary::Elf& elf, const std::vector<CompileRecord>& records, const BuildOptions& options) {
  if (elf.section(".nv_fatbin") == nullptr && elf.section("__nv_relfatbin") == nullptr) return false;
  bool any_recorded = false;
  for (const CompileRecord& record : records) {
    for (const RecordedFile& file : record.files) {
      if (!record.by_nvcc || !file.is_main) continue;
      any_recorded = true;
      if (record.flavor != options.flavor_for(file.path)) return true;
      if (record.flavor != Flavor::kPlain && record.variant != options.variant()) return true;
    }
  }
  if (options.flavor == Flavor::kPlain) return false;
  const auto wants_flavor = [&](const UnitName& unit) {
    return unit.by_nvcc && (unit.name.empty() || options.flavor_for(unit.name) != Flavor::kPlain);
  };
  const bool stripped = !elf.has_symbols(binary::Elf::Table::kStatic);
  if (stripped ? any_recorded : std::ranges::none_of(unrecorded_units(elf, records), wants_flavor)) return false;
  const auto will_do = [&](const EmbeddedFatbin& fatbin) { return has_ptx_with_lines(fatbin, options.gpu); };
  return lacks_machine_code(options.flavor) || !std::ranges::all_of(embedded_fatbins(elf), will_do);
}

/// Whether it was linked in a way that would not survive `strip`, or has not.
bool needs_new_link(const binary::Elf& elf) {
  if (elf.type() == ET_REL || elf.section(".nv_fatbin") == nullptr) return false;
  return elf.section(binary::Elf::kSavedSymbols) == nullptr &&
         elf.symbols(binary::Elf::Table::kDynamic, "__cudaRegisterFatBinary").empty();
}

struct Staleness {
  bool other_flavor = false, without_machine_code = false;
  bool outdated = false;  // for any other reason
};

Staleness judge(const std::string& path, const BuildOptions& options, EditCheck* edits = nullptr) try {
  const binary::Elf elf = binary::Elf::open(path);
  const std::vector<CompileRecord> records = read_records(elf);
  Staleness found{.other_flavor = has_other_flavor(elf, records, options),
                  .outdated = options.flavor != Flavor::kPlain && needs_new_link(elf)};
  for (const CompileRecord& record : records) {
    found.without_machine_code |= lacks_machine_code(record.flavor);
    if (edits == nullptr || found.outdated) continue;
    found.outdated =
        std::ranges::any_of(record.files, [&](const RecordedFile& file) { return edits->is_edited(file); });
  }
  return found;
} catch (const InputError&) {
  return {};
}

}  // namespace

StaleFiles::StaleFiles(const BuildOptions& options) : options_(options), started_(file_time_now()) {}

size_t StaleFiles::sweep(const std::string& folder) {
  const size_t before = stale_.size();
  const auto enter = [&](const std::string& inner) { return !is_probe_path(inner) && swept_.insert(inner).second; };
  gave_up_ |= !walk_project(folder, kMostEntries, enter, [&](const std::string& path) { examine(path); });
  return stale_.size() - before;
}

void StaleFiles::examine(const std::string& path) {
  const std::optional<FileStatus> status = may_be_binary(path) ? status_of(path) : std::nullopt;
  // What has changed since the start is this build's own work, and may be half written.
  if (!status || !status->is_file || status->changed >= started_) return;
  const Staleness found = judge(path, options_, &edits_);
  const bool redo = found.other_flavor || found.outdated;
  if (redo) (found.other_flavor ? stale_ : outdated_).push_back(path);
  if (found.without_machine_code && is_object(path)) without_machine_code_.push_back(path);
  if (redo || found.without_machine_code) date_back(path, redo);
}

bool StaleFiles::is_stale(const std::string& path) const { return judge(path, options_).other_flavor; }

Words StaleFiles::finish(const Words& fresh_objects) {
  Words kept;
  for (const std::string& path : stale_) {
    if (is_stale(path)) kept.push_back(path);
    date_back(path, false);
  }
  for (const std::string& path : outdated_) date_back(path, false);
  without_machine_code_.insert(without_machine_code_.end(), fresh_objects.begin(), fresh_objects.end());
  for (const std::string& path : without_machine_code_) {
    if (is_object(path) && judge(path, options_).without_machine_code) date_back(path, true);
  }
  return kept;
}

}  // namespace wg::builds
