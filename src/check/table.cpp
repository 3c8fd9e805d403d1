#include "check/table.h"

#include <array>

namespace wg::check {

LaunchCheck observe_footprint(CheckedLaunch& launch);         // stream/footprint_observer.cpp
LaunchCheck observe_faults(CheckedLaunch& launch);            // memory/faults.cpp
LaunchCheck observe_barriers(CheckedLaunch& launch);          // sync/barriers.cpp
LaunchCheck observe_definedness(CheckedLaunch& launch);       // init/init_launch.cpp
LaunchCheck observe_order(CheckedLaunch& launch);             // order/happens_before.cpp
LaunchCheck observe_races(CheckedLaunch& launch);             // race/race_checker.cpp
LaunchCheck observe_matrix_registers(CheckedLaunch& launch);  // race/matrix_registers.cpp

void set_up_definedness(CheckedProcess& process);
void set_up_matrix_registers(CheckedProcess& process);

std::span<const Check> all_checks() {
  static constexpr auto kChecks = std::to_array<Check>({
      {observe_footprint},  // before the faults, since it claims an access that races with a free
      {observe_faults},
      {observe_barriers},
      {observe_definedness, set_up_definedness},  // before the races, which mark the bytes that a store has defined
      {observe_order},
      {observe_races},
      {observe_matrix_registers, set_up_matrix_registers},
  });
  return kChecks;
}

}  // namespace wg::check
