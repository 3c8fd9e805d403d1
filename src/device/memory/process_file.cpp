#include "device/memory/process_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <system_error>
#include <utility>

#include "memory/storage.h"
#include "support/error.h"
#include "support/process_table.h"

namespace wg::device {
namespace {

[[noreturn]] void refuse_to_share() {
  throw Unsupported(fmt::format("the system has refused memory to share with other processes: {}",
                                std::generic_category().message(errno)));
}

std::string file_name_of(int process) { return fmt::format("warpgrind-process-{}", process); }

FileDescriptor open_file_of(int process) {
  namespace fs = std::filesystem;
  const std::string wanted = fmt::format("/memfd:{} (deleted)", file_name_of(process));
  std::error_code failure;
  for (fs::directory_iterator at(fmt::format("/proc/{}/fd", process), failure), end; !failure && at != end;
       at.increment(failure)) {
    std::error_code closed;
    if (fs::read_symlink(at->path(), closed) == wanted)
      return FileDescriptor(open(at->path().c_str(), O_RDWR | O_CLOEXEC));
  }
  return {};
}

uint64_t size_of_file(int file) {
  struct stat status{};
  return fstat(file, &status) == 0 ? status.st_size : 0;
}

uint8_t* map_pages(uint8_t* start, int flags, int file, uint64_t offset, uint64_t bytes) {
  void* const mapped = mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | flags, file, static_cast<off_t>(offset));
  if (mapped == MAP_FAILED) refuse_to_share();
  return static_cast<uint8_t*>(mapped);
}

}  // namespace

FileDescriptor new_memory_file(const std::string& name) {
  FileDescriptor file(memfd_create(name.c_str(), MFD_CLOEXEC));
  if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0) refuse_to_share();
  return file;
}

void resize_file(int file, uint64_t bytes) {
  if (ftruncate(file, static_cast<off_t>(bytes)) != 0) refuse_to_share();
}

std::shared_ptr<uint8_t> map_file(int file, uint64_t offset, uint64_t bytes) {
  return {map_pages(nullptr, 0, file, offset, bytes), [bytes](uint8_t* start) { munmap(start, bytes); }};
}

void map_file_over(uint8_t* start, int file, uint64_t offset, uint64_t bytes) {
  map_pages(start, MAP_FIXED, file, offset, bytes);
}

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
  FileDescriptor found = open_file_of(process);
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

void ProcessFile::discard(uint64_t offset, uint64_t bytes) const {
  fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(memory::round_up(bytes, memory::kPageBytes)));
}

uint64_t ProcessFile::size() const { return size_of_file(file_.get()); }

}  // namespace wg::device
