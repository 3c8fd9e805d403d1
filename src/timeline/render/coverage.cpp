// A line's count is that of its busiest block, summed over the functions and inlined copies that hold it. A line that
// only calls inlined code has the count of the least busy block of that code that ran: its loops are not the
// caller's.
#include "timeline/render/coverage.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "binary/elf.h"
#include "binary/fatbin.h"
#include "frameworks/owners.h"
#include "ptx/line_table.h"
#include "support/error.h"

namespace wg::timeline {
namespace {

using binary::FatbinEntry;
using report::activity::Code;

const FatbinEntry* newest_ptx(const std::vector<FatbinEntry>& entries, int architecture) {
  const FatbinEntry* best = nullptr;
  for (const FatbinEntry& entry : entries) {
    if (entry.kind != FatbinEntry::Kind::kPtx || !ptx_runs_on(entry.arch, architecture)) continue;
    if (best == nullptr || is_later(entry.arch, best->arch)) best = &entry;
  }
  return best;
}

[[noreturn]] void refuse() { throw InputError("it is not a coverage file of warpgrind's"); }

uint64_t number_of(std::string_view digits) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end()) refuse();
  return value;
}

}  // namespace

void Coverage::add(size_t process, Code code) {
  for (std::string& file : code.files) file = report::normal_path(file);
  const size_t blocks = code.blocks.size();
  Counted counted{std::move(code), std::vector<uint64_t>(blocks)};
  if (counted.code.id == 0) return tally(counted, known_);
  const std::pair key(process, counted.code.id);
  counted_[key] = std::move(counted);
}

void Coverage::add(size_t process, const report::activity::Counts& counts) {
  const auto found = counted_.find({process, counts.code});
  if (found == counted_.end() || found->second.threads.size() != counts.threads.size()) return;
  std::ranges::transform(found->second.threads, counts.threads, found->second.threads.begin(), std::plus());
}

void Coverage::add_binary(const std::string& path, int architecture) try {
  if (!frameworks::owner_of(path).is_user() || !binaries_.insert(path).second) return;
  const binary::Elf elf = binary::Elf::open(path);
  for (const char* name : {".nv_fatbin", "__nv_relfatbin"}) {
    const binary::Elf::Section* section = elf.section(name);
    if (section == nullptr) continue;
    for (const binary::Bytes fatbin : binary::split_fatbins(section->bytes)) {
      const std::vector<FatbinEntry> entries = binary::read_fatbin(fatbin);
      const FatbinEntry* ptx = newest_ptx(entries, architecture);
      if (ptx == nullptr) continue;
      for (Code& code : ptx::code_in(ptx->contents())) add(0, std::move(code));
    }
  }
} catch (const InputError&) {
  return;  // it is a file of PTX, or has gone: the process has sent the lines of what it loaded
} catch (const Unsupported&) {
  return;
}

void Coverage::tally(const Counted& counted, Files& files) {
  const Code& code = counted.code;
  if (code.places.empty()) return;
  struct Copy {
    uint64_t own = 0, inlined = 0;
  };
  std::map<std::array<uint32_t, 3>, Copy> copies;
  const auto copy_at = [&](uint32_t index) -> Copy& {
    const Code::Place& place = code.places.at(index);
    return copies[{place.file, place.line, place.inlined_at}];
  };
  for (size_t block = 0; block < code.blocks.size(); ++block) {
    const uint64_t threads = counted.threads[block];
    for (const uint32_t place : code.blocks[block]) {
      copy_at(place).own = std::max(copy_at(place).own, threads);
      for (uint32_t up = code.places[place].inlined_at; up != Code::kNone; up = code.places[up].inlined_at) {
        uint64_t& inlined = copy_at(up).inlined;
        if (threads != 0 && (inlined == 0 || threads < inlined)) inlined = threads;
      }
    }
  }
  for (const auto& [key, copy] : copies) {
    if (key[1] != 0) files[code.files.at(key[0])].lines[key[1]] += copy.own != 0 ? copy.own : copy.inlined;
  }
  const Code::Place& first = code.places[0];
  if (first.line == 0) return;
  Function& function = files[code.files.at(first.file)].functions[code.name];
  function = {first.line, function.threads + counted.threads.at(0)};
}

void Coverage::read(std::string_view text, Files& files) {
  File* file = nullptr;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::string_view key = line.substr(0, line.find(':')),
                           value = line.substr(std::min(line.size(), key.size() + 1));
    const std::string_view first = value.substr(0, value.find(',')),
                           second = value.substr(std::min(value.size(), first.size() + 1));
    if (key == "SF") {
      file = &files[std::string(value)];
    } else if (key == "DA" && file != nullptr) {
      file->lines[number_of(first)] += number_of(second);
    } else if (key == "FN" && file != nullptr) {
      file->functions[std::string(second)].line = number_of(first);
    } else if (key == "FNDA" && file != nullptr) {
      file->functions[std::string(second)].threads += number_of(first);
    } else if (key != "TN" && key != "FNF" && key != "FNH" && key != "LF" && key != "LH" && key != "end_of_record") {
      refuse();
    }
  }
}

std::string Coverage::lcov(report::Sources& sources, std::string_view earlier) const {
  Files files = known_;
  for (const auto& [key, counted] : counted_) tally(counted, files);
  std::erase_if(files, [&](const auto& entry) {
    const std::string& path = entry.first;
    return path.empty() || path.find_first_of("\r\n") != std::string::npos || sources.is_library({.file = path});
  });
  read(earlier, files);

  std::string text;
  for (const auto& [path, file] : files) {
    text += fmt::format("TN:\nSF:{}\n", path);
    for (const auto& [name, function] : file.functions) text += fmt::format("FN:{},{}\n", function.line, name);
    for (const auto& [name, function] : file.functions) text += fmt::format("FNDA:{},{}\n", function.threads, name);
    text += fmt::format("FNF:{}\nFNH:{}\n", file.functions.size(),
                        std::ranges::count_if(file.functions, [](auto& each) { return each.second.threads != 0; }));
    for (const auto& [line, threads] : file.lines) text += fmt::format("DA:{},{}\n", line, threads);
    text += fmt::format("LF:{}\nLH:{}\nend_of_record\n", file.lines.size(),
                        std::ranges::count_if(file.lines, [](auto& each) { return each.second != 0; }));
  }
  return text;
}

}  // namespace wg::timeline
