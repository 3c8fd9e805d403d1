// Which launch, copy, fill or routine last wrote each byte of device memory.
//
// A wild pointer or an endless wait is often no fault of the kernel that meets it: something else has put wrong bytes
// where it reads. So each allocation keeps a log of its recent writes, which is searched only once there is a finding.
// A launch's writes are added when it ends, from the footprint that the stream check takes. Memory that the host can
// write directly has no log. All of this is thread-safe.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "check/common/footprint.h"
#include "engine/ir/sites.h"
#include "memory/address_space.h"
#include "memory/layout.h"

namespace wg::check {

struct Writer {
  const char* call = "";
  binary::HostStack stack;
  engine::Site site = 0;  // these two are 0 unless it is a kernel
  uint64_t launch = 0;

  /// Says that it wrote `what` last.
  void add_sites(std::vector<report::Site>& sites, std::string_view what) const;
};

/// `rows` runs of `width` bytes, which start `pitch` apart.
void log_write(memory::Allocation& allocation, const Writer& writer, uint64_t offset, uint64_t width, uint64_t rows,
               uint64_t pitch);
void log_writes(const memory::AddressSpace& memory, const Footprint& footprint, Writer launch);

std::optional<Writer> last_writer(const memory::Allocation& allocation, uint64_t offset);
/// A kernel that has written some of the array's bytes, in a launch whose number is above `launch`.
std::optional<Writer> kernel_since(const memory::Allocation& allocation, const memory::Layout& array, uint64_t launch);

/// A store that a launch had for an allocation, which it then left partly unwritten.
struct SkippedStore {
  engine::Site store, load;  // the load decided whether the store was made
  Writer writer;             // of what was loaded
};

/// Replaces those of earlier launches.
void log_skipped_stores(memory::Allocation& allocation, std::vector<SkippedStore> stores);
void add_skipped_stores(std::vector<report::Site>& sites, const memory::Allocation& allocation);

}  // namespace wg::check
