#include "report/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <array>
#include <system_error>

#include "support/error.h"
#include "support/function_ref.h"
#include "support/resource_limits.h"
#include "support/thread.h"

namespace wg::report {
namespace {

constexpr size_t kHeaderBytes = 4096;
constexpr size_t kBatchBytes = size_t{64} << 10;

[[noreturn]] void fail() {
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot set up the report channel" + limits_behind(cause));
}

MappedHeader map_header(int fd) {
  void* page = mmap(nullptr, kHeaderBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) return nullptr;
  return {static_cast<SpoolHeader*>(page), [](SpoolHeader* header) { munmap(header, kHeaderBytes); }};
}

using Use = FunctionRef<bool(int fd)>;

/// Returns 0, or an errno: ESTALE if something else is at `path` now.
int open_and_use(const std::string& path, uint64_t token, Use use) {
  // A program may go on writing to a standard stream that it has closed, so the spool must not get that number.
  std::array<FileDescriptor, STDERR_FILENO + 1> places;
  for (FileDescriptor& place : places) {
    place = FileDescriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
    if (!place) return errno;
    if (place.get() >= STDERR_FILENO) break;
  }
  if (struct stat status{}; fstat(places[0].get(), &status) != 0 || !S_ISREG(status.st_mode)) return ESTALE;
  const FileDescriptor file(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
  if (!file) return errno;
  if (uint64_t found = 0; pread(file.get(), &found, sizeof found, 0) != sizeof found || found != token) return ESTALE;
  return use(file.get()) ? 0 : errno;
}

/// The same, even if the program has used up its descriptors: a thread can have a table of its own.
int use_spool(const std::string& path, uint64_t token, Use use) {
  int error = open_and_use(path, token, use);
  if (error != EMFILE) return error;
  const auto apart = [&] {
    constexpr int kCloseRange = 436, kUnshare = 2;  // newer than the oldest C library that we support
    if (syscall(kCloseRange, 0, ~0U, kUnshare) == 0) error = open_and_use(path, token, use);
  };
  try {
    pthread_join(start_thread("warpgrind", apart), nullptr);
  } catch (const Unsupported&) {
    return EMFILE;
  }
  return error;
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
  const SizeLimitAsError guard;
  if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 || ftruncate(file.get(), kHeaderBytes) != 0) fail();
  Spool spool(std::move(file));
  SpoolHeader* header = std::construct_at(spool.header_.get());
  if (getrandom(&header->token, sizeof header->token, 0) < 0) fail();
  return spool;
}

Spool::Spool(FileDescriptor file) : file_(std::move(file)), header_(map_header(file_.get())), offset_(kHeaderBytes) {
  if (!header_) fail();
}

Stats Spool::stats() const {
  return {
      header_->launches,      header_->thread_instructions, header_->unchecked_launches,   header_->unchecked_blocks,
      header_->deep_launches, header_->compared_launches,   header_->partly_deep_launches, header_->kernels,
      header_->deep_kernels};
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

Lifeline::Lifeline(const Spool& spool) : mutex_(spool.header().lifeline) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex_, &attributes);
  pthread_mutexattr_destroy(&attributes);
  pthread_mutex_lock(&mutex_);
}

Lifeline::~Lifeline() { pthread_mutex_unlock(&mutex_); }

std::optional<SpoolWriter> SpoolWriter::open(std::string path, uint64_t token) {
  MappedHeader header;
  use_spool(path, token, [&](int fd) { return (header = map_header(fd)) != nullptr; });
  if (!header) return std::nullopt;
  return SpoolWriter(std::move(path), std::move(header));
}

bool SpoolWriter::is_open() const {
  return use_spool(path_, header_->token, [](int) { return true; }) == 0;
}

bool SpoolWriter::is_orphaned() const {
  // Taking the mutex would hide the mark from the other processes.
  return (std::atomic_ref(header_->lifeline.__data.__lock).load(std::memory_order_relaxed) & FUTEX_OWNER_DIED) != 0;
}

bool SpoolWriter::write(const Record& record) const {
  // The first newline ends whatever a killed writer left unfinished.
  const std::string line = '\n' + encode(record) + '\n';
  const SizeLimitAsError guard;
  const int error = use_spool(path_, header_->token, [&](int fd) { return write_all(fd, line); });
  if (error == 0) return true;
  header_->loss_cause = error;
  ++header_->lost_records;
  return false;
}

}  // namespace wg::report
