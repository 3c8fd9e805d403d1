// cuSOLVER's handles, and the table of its dense routines.
#include <fmt/core.h>

#include "preload/libraries/cusolver/reader.h"

namespace wg::preload::libraries::cusolver {
namespace {

constexpr StatusText kStatuses[] = {
    {0, "CUSOLVER_STATUS_SUCCESS", Status::kSuccess},
    {1, "CUSOLVER_STATUS_NOT_INITIALIZED", Status::kNotInitialized},
    {2, "CUSOLVER_STATUS_ALLOC_FAILED", Status::kOutOfMemory},
    {3, "CUSOLVER_STATUS_INVALID_VALUE", Status::kInvalidValue},
    {6, "CUSOLVER_STATUS_EXECUTION_FAILED", Status::kLaunchFailure},
    {9, "CUSOLVER_STATUS_NOT_SUPPORTED", Status::kNotSupported},
    {7, "CUSOLVER_STATUS_INTERNAL_ERROR"},
};

struct Handle : LibraryHandle {
  static constexpr std::string_view kNoun = "cuSOLVER handle";
};

struct SparseHandle : LibraryHandle {
  static constexpr std::string_view kNoun = "cusolverSp handle";
};

void add_form(Table& table, const std::string& name, const Routine& routine, NamedType type, int query) {
  table.add(name, [&routine, type](Call& call, const void* number, Arguments& arguments) {
    const Handle& handle = call.handles.get<Handle>(number);
    SolverReader reader(call, arguments, type, routine.by_pointers);
    run(call, handle, routine.read(reader));
  });
  if (query == Routine::kNoQuery) return;
  table.add(name + "_bufferSize", [type, query](Call& call, const void* handle, Arguments& arguments) {
    call.handles.get<Handle>(handle);
    arguments.skip(query);
    if (type) {
      deref(arguments.take<int*>()) = kWorkspace;
    } else {
      deref(arguments.take<size_t*>()) = kWorkspace;
      deref(arguments.take<size_t*>()) = 0;  // on the host
    }
  });
}

void add_routines(Table& table, std::span<const Routine> routines) {
  for (const Routine& routine : routines) {
    if (routine.x_query != Routine::kNoForm)
      add_form(table, fmt::format("cusolverDnX{}", routine.name), routine, std::nullopt, routine.x_query);
    if (routine.lettered_query == Routine::kNoForm) continue;
    for (const auto [letter, type] : kPrecisions) {
      const char* name = is_complex(type) && routine.complex_name != nullptr ? routine.complex_name : routine.name;
      add_form(table, fmt::format("cusolverDn{}{}", letter, name), routine, type, routine.lettered_query);
    }
  }
}

void add_jacobi_settings(Table& table, std::string_view object, std::string_view solver) {
  table.add(fmt::format("cusolverDnCreate{}", object),
            [](Call& call, void** settings) { deref(settings) = call.handles.make<JacobiSettings>().handle(); });
  table.add(fmt::format("cusolverDnDestroy{}", object), [](Call& call, const void* settings) {
    if (settings != nullptr) call.handles.remove(call.handles.get<JacobiSettings>(settings));
  });
  for (const char* setting : {"Tolerance", "MaxSweeps", "SortEig"}) {
    table.add(fmt::format("cusolverDnX{}Set{}", solver, setting),
              [](Call& call, const void* settings) { call.handles.get<JacobiSettings>(settings); });
  }
  // The results are those of a direct solver, to which nothing is left to add.
  const auto add_zero = [&]<class Result>(const char* name, Result /*type*/) {
    table.add(fmt::format("cusolverDnX{}Get{}", solver, name),
              [](Call& call, const void* /*handle*/, const void* settings, Result* result) {
                call.handles.get<JacobiSettings>(settings);
                deref(result) = 0;
              });
  };
  add_zero("Residual", double());
  add_zero("Sweeps", int());
}

Table* make_table() {
  auto* made = new Table(status_code<kStatuses>, status_name<kStatuses>);
  constexpr auto kOneOrTwo = [](int value) { return value == 1 || value == 2; };
  static constexpr Mode kModes[] = {{"DeterministicMode", 1, kOneOrTwo},
                                    {"MathMode", 1, kOneOrTwo},
                                    {"EmulationStrategy", 0, [](int value) { return value >= 0 && value <= 2; }}};
  for (const auto& handles :
       {HandleCalls::of<Handle>(*made, "cusolverDn"), HandleCalls::of<SparseHandle>(*made, "cusolverSp")}) {
    handles.add_lifetime(/*owns_memory=*/true);
    handles.add_streams();
  }
  HandleCalls::of<Handle>(*made, "cusolverDn").add_modes(kModes);
  add_jacobi_settings(*made, "SyevjInfo", "syevj");
  add_jacobi_settings(*made, "GesvdjInfo", "gesvdj");
  add_routines(*made, factorisations());
  add_routines(*made, spectra());
  made->keep({"cusolverGetProperty", "cusolverGetVersion", "cusolverDnCreateParams", "cusolverDnDestroyParams",
              "cusolverDnSetAdvOptions"});
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::cusolver
