#include "device/code/ptx_choice.h"

#include <algorithm>
#include <map>

#include "binary/elf.h"
#include "ptx/cubin_text.h"

namespace wg::device {

using binary::FatbinEntry;

namespace {

bool runs_on(const FatbinEntry& entry, int architecture) {
  return (entry.kind == FatbinEntry::Kind::kPtx ? ptx_runs_on : cubin_runs_on)(entry.arch, architecture);
}

const FatbinEntry* earliest_portable_ptx(const std::vector<FatbinEntry>& entries) {
  const FatbinEntry* earliest = nullptr;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind != FatbinEntry::Kind::kPtx || entry.arch.suffix != 0) continue;
    if (earliest == nullptr || is_later(earliest->arch, entry.arch)) earliest = &entry;
  }
  return earliest;
}

void choose_own_ptx(PtxChoice& choice, binary::Bytes fatbin, int architecture) {
  choice.entries = binary::read_fatbin(fatbin);
  choice.cubin = best_entry(choice.entries, FatbinEntry::Kind::kCubin, architecture);
  choice.entry = best_entry(choice.entries, FatbinEntry::Kind::kPtx, architecture);
  if (choice.cubin == nullptr || (choice.entry != nullptr && !is_later(choice.cubin->arch, choice.entry->arch))) return;
  const std::string bytes = choice.cubin->contents();
  const binary::Elf cubin({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
  // Only an entry of PTX describes the variables of a build with -G.
  if (choice.entry == nullptr || cubin.section(".debug_info") == nullptr) choice.of_cubin = ptx::ptx_in(cubin);
  if (!choice.of_cubin.empty()) choice.entry = nullptr;
}

}  // namespace

const FatbinEntry* best_entry(const std::vector<FatbinEntry>& entries, FatbinEntry::Kind kind, int architecture) {
  const FatbinEntry* best = nullptr;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind == kind && runs_on(entry, architecture) && (best == nullptr || is_later(entry.arch, best->arch)))
      best = &entry;
  }
  return best;
}

std::vector<PtxChoice> choose_ptx(std::span<const binary::Bytes> fatbins, int architecture, bool may_use_later) {
  std::vector<PtxChoice> choices(fatbins.size());
  for (size_t at = 0; at < fatbins.size(); ++at) choose_own_ptx(choices[at], fatbins[at], architecture);
  if (!may_use_later || std::ranges::any_of(choices, &PtxChoice::can_run)) return choices;
  for (PtxChoice& choice : choices) {
    if (choice.cubin != nullptr) choice.entry = earliest_portable_ptx(choice.entries);
    choice.is_for_later_gpu = choice.entry != nullptr;
  }
  return choices;
}

std::optional<int> later_gpu_for(std::span<const binary::Bytes> fatbins, int usual) {
  std::map<int, size_t> counts;
  for (const binary::Bytes fatbin : fatbins) {
    const std::vector<FatbinEntry> entries = binary::read_fatbin(fatbin);
    for (const int gpu : posable_gpus()) {
      const auto runs = [&](const FatbinEntry& entry) { return runs_on(entry, gpu); };
      if (gpu < usual || std::ranges::none_of(entries, runs)) continue;
      if (gpu == usual) return std::nullopt;
      ++counts[gpu];
    }
  }
  const auto best = std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; });
  return best == counts.end() ? std::nullopt : std::optional(best->first);
}

}  // namespace wg::device
