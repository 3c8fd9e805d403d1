#include "report/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <system_error>

namespace wg::report {
namespace {

constexpr size_t kHeaderBytes = 4096;
constexpr size_t kBatchBytes = size_t{64} << 10;

[[noreturn]] void fail() {
  throw std::system_error(errno, std::generic_category(), "cannot set up the report channel");
}

MappedHeader map_header(int fd) {
  void* page = mmap(nullptr, kHeaderBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) return nullptr;
  return {static_cast<SpoolHeader*>(page), [](SpoolHeader* header) { munmap(header, kHeaderBytes); }};
}

/// The spool at `path`, or none if something else is there now.
FileDescriptor open_spool(const std::string& path, uint64_t token) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  FileDescriptor file(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
  uint64_t found = 0;
  if (pread(file.get(), &found, sizeof found, 0) != sizeof found || found != token) return {};
  return file;
}

}  // namespace

std::string shared_path(int fd) {
  // In a PID namespace that kept the outer /proc, getpid() is not this process's name there.
  std::array<char, 32> self{};
  if (readlink("/proc/self", self.data(), self.size() - 1) < 0) fail();
  return fmt::format("/proc/{}/fd/{}", self.data(), fd);
}

Spool Spool::create() {
  const FileDescriptor first(memfd_create("warpgrind-spool", MFD_CLOEXEC));
  if (!first) fail();
  // Away from the standard streams, in case one of them is closed, and from kCollectorSpoolFd.
  FileDescriptor file(fcntl(first.get(), F_DUPFD_CLOEXEC, kCollectorSpoolFd + 1));
  if (!file || ftruncate(file.get(), kHeaderBytes) != 0) fail();
  Spool spool(std::move(file));
  SpoolHeader* header = std::construct_at(spool.header_.get());
  if (getrandom(&header->token, sizeof header->token, 0) < 0) fail();
  return spool;
}

Spool::Spool(FileDescriptor file) : file_(std::move(file)), header_(map_header(file_.get())), offset_(kHeaderBytes) {
  if (!header_) fail();
}

Stats Spool::stats() const {
  return {header_->launches,         header_->thread_instructions, header_->unchecked_launches,
          header_->unchecked_blocks, header_->deep_launches,       header_->compared_launches};
}

bool Spool::read(const std::function<void(Record)>& take) {
  const size_t kept = partial_.size();
  partial_.resize(kept + kBatchBytes);
  const ssize_t got = pread(fd(), &partial_[kept], kBatchBytes, static_cast<off_t>(offset_));
  partial_.resize(kept + std::max<ssize_t>(got, 0));
  if (got <= 0) return false;
  offset_ += got;
  // Giving back what was read keeps a long run's memory flat.
  fallocate(fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, kHeaderBytes, static_cast<off_t>(offset_ - kHeaderBytes));

  size_t start = 0;
  for (size_t end = partial_.find('\n', kept); end != std::string::npos; end = partial_.find('\n', start)) {
    const std::string_view line = std::string_view(partial_).substr(start, end - start);
    start = end + 1;
    if (line.empty()) continue;
    if (Record record; decode(line, record)) {
      take(std::move(record));
    } else {
      ++header_->lost_records;
    }
  }
  partial_.erase(0, start);
  return true;
}

std::optional<SpoolWriter> SpoolWriter::open(std::string path, uint64_t token) {
  const FileDescriptor file = open_spool(path, token);
  MappedHeader header = file ? map_header(file.get()) : nullptr;
  if (!header) return std::nullopt;
  return SpoolWriter(std::move(path), std::move(header));
}

bool SpoolWriter::is_open() const { return static_cast<bool>(open_spool(path_, header_->token)); }

bool SpoolWriter::write(const Record& record) const {
  // The first newline ends whatever a killed writer left unfinished.
  const FileDescriptor file = open_spool(path_, header_->token);
  if (file && write_all(file.get(), '\n' + encode(record) + '\n')) return true;
  ++header_->lost_records;
  return false;
}

}  // namespace wg::report
