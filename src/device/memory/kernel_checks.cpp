#include "device/memory/kernel_checks.h"

#include <array>
#include <cstring>

#include "device/model/devices.h"
#include "device/model/run.h"

namespace wg::device {

check::KernelChecks& kernel_checks() {
  static auto* const checks = new check::KernelChecks(run_options(), address_space(), run_sink());
  return *checks;
}

void clobber(check::Range range) {
  std::memset(range.allocation->storage + range.offset, 0xff, range.bytes);
  kernel_checks().write_states(range, std::array{kUnwrittenState});
}

}  // namespace wg::device
