#include "device/memory/kernel_checks.h"

#include "device/model/devices.h"
#include "device/model/run.h"

namespace wg::device {

check::KernelChecks& kernel_checks() {
  static auto* const checks = new check::KernelChecks(run_options(), address_space(), run_sink());
  return *checks;
}

}  // namespace wg::device
