#include "device/memory/process_file.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <utility>

#include "memory/storage.h"
#include "support/process_table.h"

namespace wg::device {
namespace {

std::string file_name_of(int process) { return fmt::format("warpgrind-process-{}", process); }

}  // namespace

ProcessFile::ProcessFile(int process, FileDescriptor file)
    : process_(process), file_(std::move(file)), first_page_(map_file(file_.get(), 0, memory::kPageBytes)) {}

ProcessFile& ProcessFile::own() {
  static ProcessFile* const file = [] {
    FileDescriptor empty = new_memory_file(file_name_of(getpid()));
    resize_file(empty.get(), memory::kPageBytes);
    auto* made = new ProcessFile(getpid(), std::move(empty));
    // The time tells it from an earlier process that had the same id.
    made->board().nonce = std::chrono::steady_clock::now().time_since_epoch().count();
    return made;
  }();
  return *file;
}

std::shared_ptr<ProcessFile> ProcessFile::of(int process) {
  static auto* const opened = new std::map<int, std::weak_ptr<ProcessFile>>;
  if (process <= 0 || !wg::is_running(process)) return nullptr;
  if (process == getpid()) return {std::shared_ptr<void>(), &own()};
  std::weak_ptr<ProcessFile>& known = (*opened)[process];
  if (auto file = known.lock()) return file;
  FileDescriptor found = find_memory_file(process, file_name_of(process));
  if (!found || size_of_file(found.get()) < memory::kPageBytes) return nullptr;
  auto file = std::make_shared<ProcessFile>(process, std::move(found));
  known = file;
  return file;
}

std::shared_ptr<ProcessFile> ProcessFile::holding(const Piece& piece) {
  std::shared_ptr<ProcessFile> file = of(static_cast<int>(piece.process));
  const bool holds =
      file && file->board().nonce == piece.nonce && piece.offset >= memory::kPageBytes && piece.offset < file->size();
  return holds ? file : nullptr;
}

Piece ProcessFile::cut(uint64_t bytes) {
  const uint64_t offset = size();
  resize_file(file_.get(), offset + memory::round_up(bytes, memory::kPageBytes));
  return {board().nonce, offset, process_};
}

uint64_t ProcessFile::size() const { return size_of_file(file_.get()); }

}  // namespace wg::device
