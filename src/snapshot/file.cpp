#include "snapshot/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <utility>

#include "snapshot/frames.h"
#include "snapshot/manifest.h"
#include "snapshot/old_tensor_maps.h"
#include "support/error.h"
#include "support/unaligned.h"

namespace wg::snapshot {
namespace {

/// Like PNG's, it shows a transfer that changed line ends or dropped the top bit.
constexpr std::string_view kMagic = "\x89WGC\r\n\x1a\n";
constexpr uint32_t kVersion = 1;
constexpr uint64_t kMostManifestBytes = uint64_t{1} << 28;
constexpr size_t kStep = 1 << 20;

/// A new file, which goes again unless it is kept.
class Draft {
 public:
  Draft(const std::string& beside, std::string_view suffix)
      : path_(fmt::format("{}.{}-{}", beside, suffix, getpid())),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    if (!file_) throw InputError(std::strerror(errno));
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    if (!path_.empty()) unlink(path_.c_str());
  }

  int fd() const { return file_.get(); }
  const std::string& path() const { return path_; }
  std::string keep() { return std::exchange(path_, {}); }

 private:
  std::string path_;
  FileDescriptor file_;
};

void write_head(int fd, const Manifest& manifest) {
  std::string head(kMagic);
  head.append(reinterpret_cast<const char*>(&kVersion), sizeof kVersion);
  if (!write_all(fd, head)) throw InputError(std::strerror(errno));
  const std::string text = manifest_text(manifest);
  const uint64_t size = text.size();
  if (size > kMostManifestBytes) throw InputError("its description would be over 256 MiB");
  FrameWriter frame(fd);
  frame.write(&size, sizeof size);
  frame.write(text.data(), size);
  frame.end();
}

/// Grows as the bytes arrive, so that a size which is a lie costs nothing.
std::string read_text(FrameReader& reader, uint64_t size) {
  std::string text;
  while (text.size() < size) {
    const size_t done = text.size(), step = std::min<uint64_t>(size - done, kStep);
    text.resize(done + step);
    reader.read(&text[done], step);
  }
  return text;
}

Manifest read_head(FrameReader& reader) {
  const std::string head = reader.read_raw(kMagic.size() + sizeof kVersion);
  if (head.empty()) throw InputError("it is empty");
  if (!kMagic.starts_with(head.substr(0, kMagic.size()))) {
    throw InputError(head.find("WGC") < 4 ? "it has been changed as if it were text; copy it again, as a binary file"
                                          : "it is not a capture");
  }
  if (head.size() < kMagic.size() + sizeof kVersion) throw InputError("it has been cut short");
  if (const auto version = read_unaligned<uint32_t>(&head[kMagic.size()]); version != kVersion)
    throw InputError(fmt::format("its format is {}, and this release reads format {}", version, kVersion));
  uint64_t size = 0;
  reader.read(&size, sizeof size);
  if (size > kMostManifestBytes) throw InputError("it is damaged: its description is over 256 MiB");
  const std::string text = read_text(reader, size);
  reader.end_frame();
  try {
    return parse_manifest(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("it is damaged: {}", error.what()));
  }
}

FileDescriptor open_regular(const std::string& path) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) throw InputError(std::strerror(errno));
  if (!S_ISREG(status.st_mode)) throw InputError("it is not a regular file");
  return file;
}

}  // namespace

bool is_snapshot_file(const std::string& path) {
  if (path.ends_with(".wgc")) return true;
  try {
    return FrameReader(open_regular(path)).read_raw(kMagic.size()).find("WGC\r\n\x1a") == 1;
  } catch (const InputError&) {
    return false;
  }
}

std::string write_draft(const Snapshot& snapshot, const std::string& path) try {
  Draft draft(path, "draft");
  Manifest manifest{snapshot};
  for (const std::string& unit : *snapshot.ptx) manifest.ptx_sizes.push_back(unit.size());
  write_head(draft.fd(), manifest);
  FrameWriter frame(draft.fd());
  for (const std::string& unit : *snapshot.ptx) frame.write(unit.data(), unit.size());
  for (const Buffer& buffer : snapshot.buffers) {
    if (buffer.live) frame.write(buffer.bytes.get(), buffer.size);
  }
  frame.end();
  return draft.keep();
} catch (const InputError& error) {
  throw InputError(fmt::format("cannot write the capture {}: {}", path, error.what()));
}

void publish_draft(const std::string& draft, const std::string& path, FunctionRef<void(Snapshot&)> complete) try {
  FrameReader reader(open_regular(draft));
  unlink(draft.c_str());
  Manifest manifest = read_head(reader);
  complete(manifest.snapshot);
  Draft whole(path, "new");
  write_head(whole.fd(), manifest);
  for (std::string bytes; !(bytes = reader.read_raw(kStep)).empty();) {
    if (!write_all(whole.fd(), bytes)) throw InputError(std::strerror(errno));
  }
  if (fsync(whole.fd()) != 0 || std::rename(whole.path().c_str(), path.c_str()) != 0)
    throw InputError(std::strerror(errno));
  whole.keep();
} catch (const InputError& error) {
  throw InputError(fmt::format("cannot write the capture {}: {}", path, error.what()));
}

Snapshot read_snapshot(const std::string& path, Contents contents) try {
  FrameReader reader(open_regular(path));
  auto [snapshot, ptx_sizes] = read_head(reader);
  const bool keeps = contents == Contents::kKeep;
  std::vector<std::string> units;
  for (const uint64_t size : ptx_sizes) {
    if (keeps) units.push_back(read_text(reader, size));
    if (!keeps) reader.skip(size);
  }
  snapshot.ptx = std::make_shared<const std::vector<std::string>>(std::move(units));
  for (Buffer& buffer : snapshot.buffers) {
    if (!buffer.live) continue;
    if (keeps) buffer.bytes = buffer.new_bytes();
    keeps ? reader.read(buffer.bytes.get(), buffer.size) : reader.skip(buffer.size);
  }
  reader.end_frame();
  if (!reader.read_raw(1).empty()) throw InputError("it is damaged: other bytes follow its end");
  upgrade_tensor_maps(snapshot);
  return std::move(snapshot);
} catch (const InputError& error) {
  throw InputError(fmt::format("cannot read the capture {}: {}", path, error.what()));
}

}  // namespace wg::snapshot
