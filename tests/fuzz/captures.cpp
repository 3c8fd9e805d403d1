// Reads any bytes as a capture, and replays it for a time slice.
//
// A changed file would nearly always fail at its checksum. So an input that starts with `{` is the manifest, a line end
// and the contents, which are compressed here.
#include <fmt/core.h>
#include <sys/mman.h>

#include "engine/rig.h"
#include "fuzz/target.h"
#include "snapshot/file.h"
#include "snapshot/frames.h"
#include "snapshot/manifest.h"
#include "snapshot/stage.h"

namespace wg::fuzz {
namespace {

void write_snapshot(int fd, std::string_view input) {
  if (!input.starts_with('{')) return require(write_all(fd, input), "the input cannot be stored");
  const std::string_view manifest = input.substr(0, input.find('\n'));
  const std::string_view contents = input.substr(std::min(manifest.size() + 1, input.size()));
  const uint64_t size = manifest.size();
  require(write_all(fd, {"\x89WGC\r\n\x1a\n\1\0\0\0", 12}), "the input cannot be stored");
  snapshot::FrameWriter frames(fd);
  frames.write(&size, sizeof size);
  frames.write(manifest.data(), size);
  frames.end();
  frames.write(contents.data(), contents.size());
  frames.end();
}

}  // namespace

void try_input(std::string_view input) {
  const FileDescriptor file(memfd_create("capture", MFD_CLOEXEC));
  write_snapshot(file.get(), input);
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  snapshot::read_snapshot(path, snapshot::Contents::kVerify);
  snapshot::Snapshot snapshot = snapshot::read_snapshot(path, snapshot::Contents::kKeep);
  const std::string manifest = snapshot::manifest_text({snapshot});
  require(snapshot::manifest_text(snapshot::parse_manifest(manifest)) == manifest, "it changes when it is saved again");

  memory::AddressSpace memory;
  engine::RecordingSink sink;
  snapshot::Stage stage({.jobs = 1}, memory, sink);
  snapshot.sample_blocks = 2;
  const engine::LaunchSpec spec = stage.set_up(snapshot);
  engine::Launch launch(stage.engine, spec, stage.checks.observe(spec, {}));
  if (launch.run() == engine::Launch::State::kDone) stage.check_leftovers(spec);
}

}  // namespace wg::fuzz
