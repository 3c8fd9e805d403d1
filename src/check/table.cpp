#include "check/table.h"

#include <array>

namespace wg::check {

LaunchCheck observe_footprint(CheckedLaunch& launch);         // stream/footprint_observer.cpp
LaunchCheck observe_faults(CheckedLaunch& launch);            // memory/faults.cpp
LaunchCheck observe_steering(CheckedLaunch& launch);          // memory/steering.cpp
LaunchCheck observe_views(CheckedLaunch& launch);             // memory/views.cpp
LaunchCheck observe_pools(CheckedLaunch& launch);             // memory/pool_check.cpp
LaunchCheck observe_tensor_memory(CheckedLaunch& launch);     // memory/tensor_memory.cpp
LaunchCheck observe_numbers(CheckedLaunch& launch);           // numeric/number_launch.cpp
LaunchCheck observe_barriers(CheckedLaunch& launch);          // sync/barriers.cpp
LaunchCheck observe_definedness(CheckedLaunch& launch);       // init/init_launch.cpp
LaunchCheck observe_order(CheckedLaunch& launch);             // order/happens_before.cpp
LaunchCheck observe_races(CheckedLaunch& launch);             // race/race_checker.cpp
LaunchCheck observe_matrix_registers(CheckedLaunch& launch);  // race/matrix_registers.cpp
LaunchCheck observe_tensor_races(CheckedLaunch& launch);      // race/tensor_races.cpp
LaunchCheck observe_tensor_maps(CheckedLaunch& launch);       // race/tensor_maps.cpp

void set_up_definedness(CheckedProcess& process);
void set_up_pools(CheckedProcess& process);
void set_up_numbers(CheckedProcess& process);
void set_up_matrix_registers(CheckedProcess& process);

std::span<const Check> all_checks() {
  static constexpr auto kChecks = std::to_array<Check>({
      {observe_footprint},  // before the faults, since it claims an access that races with a free
      {observe_faults},
      {observe_steering},
      {observe_views},
      {observe_pools, set_up_pools},
      {observe_tensor_memory},
      {observe_barriers},
      {observe_definedness, set_up_definedness},  // before the races, which mark the bytes that a store has defined
      {observe_order},
      {observe_races},
      {observe_tensor_races},
      {observe_tensor_maps},
      {observe_matrix_registers, set_up_matrix_registers},
      {observe_numbers, set_up_numbers},
  });
  return kChecks;
}

engine::LaunchObservers observers_for(const std::shared_ptr<CheckedLaunch>& launch) {
  engine::LaunchObservers observers;
  observers.reserve(all_checks().size() + 2);
  observers.push_back(launch);
  for (const Check& check : all_checks()) {
    if (LaunchCheck observer = check.observe(*launch)) observers.push_back(std::move(observer));
  }
  return observers;
}

}  // namespace wg::check
