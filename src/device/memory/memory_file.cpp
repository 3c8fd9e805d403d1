#include "device/memory/memory_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>
#include <system_error>

#include "memory/storage.h"
#include "support/error.h"

namespace wg::device {
namespace {

[[noreturn]] void refuse_to_share() {
  throw Unsupported(fmt::format("the system has refused memory to share with other processes: {}",
                                std::generic_category().message(errno)));
}

uint8_t* map_pages(uint8_t* start, int flags, int file, uint64_t offset, uint64_t bytes) {
  void* const mapped = mmap(start, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | flags, file, static_cast<off_t>(offset));
  if (mapped == MAP_FAILED) refuse_to_share();
  return static_cast<uint8_t*>(mapped);
}

FileDescriptor open_if_named(const std::filesystem::path& link, std::string_view name) {
  std::error_code closed;
  if (std::filesystem::read_symlink(link, closed) != fmt::format("/memfd:{} (deleted)", name)) return {};
  return FileDescriptor(open(link.c_str(), O_RDWR | O_CLOEXEC));
}

}  // namespace

FileDescriptor new_memory_file(const std::string& name) {
  FileDescriptor file(memfd_create(name.c_str(), MFD_CLOEXEC));
  if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0) refuse_to_share();
  return file;
}

FileDescriptor open_memory_file(int process, int number, std::string_view name) {
  return open_if_named(fmt::format("/proc/{}/fd/{}", process, number), name);
}

FileDescriptor find_memory_file(int process, std::string_view name) {
  std::error_code failure;
  for (std::filesystem::directory_iterator at(fmt::format("/proc/{}/fd", process), failure), end; !failure && at != end;
       at.increment(failure)) {
    if (FileDescriptor file = open_if_named(at->path(), name)) return file;
  }
  return {};
}

uint64_t size_of_file(int file) {
  struct stat status{};
  return fstat(file, &status) == 0 ? status.st_size : 0;
}

void discard_pages(int file, uint64_t offset, uint64_t bytes) {
  if (bytes == 0) return;
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(memory::round_up(bytes, memory::kPageBytes)));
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

}  // namespace wg::device
