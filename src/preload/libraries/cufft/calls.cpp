// cuFFT's entry points.
#include <fmt/core.h>

#include "device/memory/allocations.h"
#include "preload/libraries/cufft/plan.h"

namespace wg::preload::libraries::cufft {
namespace {

int status_code(Status status) {
  if (const std::optional<int> code = own_code(status)) return *code;
  switch (status) {
    case Status::kSuccess:
      return CUFFT_SUCCESS;
    case Status::kOutOfMemory:
      return CUFFT_ALLOC_FAILED;
    case Status::kInvalidValue:
      return CUFFT_INVALID_VALUE;
    case Status::kNotInitialized:
    case Status::kNoDevice:
    case Status::kUnknown:
      return CUFFT_INTERNAL_ERROR;
    case Status::kNotSupported:
      return CUFFT_NOT_SUPPORTED;
    default:
      return CUFFT_EXEC_FAILED;
  }
}

const char* status_name(Status status) {
  constexpr std::pair<int, const char*> kNames[] = {
      {CUFFT_INVALID_PLAN, "CUFFT_INVALID_PLAN"},     {CUFFT_ALLOC_FAILED, "CUFFT_ALLOC_FAILED"},
      {CUFFT_INVALID_TYPE, "CUFFT_INVALID_TYPE"},     {CUFFT_INVALID_VALUE, "CUFFT_INVALID_VALUE"},
      {CUFFT_INTERNAL_ERROR, "CUFFT_INTERNAL_ERROR"}, {CUFFT_INVALID_SIZE, "CUFFT_INVALID_SIZE"},
      {CUFFT_NO_WORKSPACE, "CUFFT_NO_WORKSPACE"},     {CUFFT_NOT_SUPPORTED, "CUFFT_NOT_SUPPORTED"}};
  for (const auto& [code, name] : kNames) {
    if (code == status_code(status)) return name;
  }
  return "CUFFT_EXEC_FAILED";
}

void require_room(Call& call, const Problem& problem) {
  require(problem.work_bytes() <= device::free_bytes(call.context().device),
          "the device has too little memory for the plan's work area", kAllocFailed);
}

// The four things that can be done with the description of a transform.

void plan(Call& call, int* handle, const Problem& problem) {
  require_room(call, problem);
  create_plan(call, handle).problem = problem;
}

void make_plan(Call& call, int handle, const Problem& problem, size_t* work_bytes) {
  Plan& plan = plan_of(handle);
  require(!plan.problem, "the handle already has a plan", kInvalidPlan);
  if (plan.allocates) require_room(call, problem);
  plan.problem = problem;
  if (work_bytes != nullptr) *work_bytes = problem.work_bytes();
}

void estimate(const Problem& problem, size_t* work_bytes) { deref(work_bytes) = problem.work_bytes(); }

void get_size(Call& /*call*/, int handle, const Problem& problem, size_t* work_bytes) {
  plan_of(handle);
  estimate(problem, work_bytes);
}

template <class Int>
void add_many(Table& table, const std::string& name, decltype(&make_plan) act) {
  table.add(name, [act](Call& call, int handle, int rank, const Int* n, const Int* inembed, Int istride, Int idist,
                        const Int* onembed, Int ostride, Int odist, int kind, Int batches, size_t* work_bytes) {
    act(call, handle, {rank, n, {inembed, istride, idist}, {onembed, ostride, odist}, types_of(kind), batches},
        work_bytes);
  });
}

/// cufftMakePlan* and cufftGetSize* have the same parameters.
void add_on_handle(Table& table, const std::string& verb, decltype(&make_plan) act) {
  table.add("cufft" + verb + "1d", [act](Call& call, int handle, int x, int kind, int batches, size_t* work_bytes) {
    act(call, handle, Problem({x}, kind, batches), work_bytes);
  });
  table.add("cufft" + verb + "2d", [act](Call& call, int handle, int x, int y, int kind, size_t* work_bytes) {
    act(call, handle, Problem({x, y}, kind), work_bytes);
  });
  table.add("cufft" + verb + "3d", [act](Call& call, int handle, int x, int y, int z, int kind, size_t* work_bytes) {
    act(call, handle, Problem({x, y, z}, kind), work_bytes);
  });
  add_many<int>(table, "cufft" + verb + "Many", act);
  using Long = long long;
  add_many<Long>(table, "cufft" + verb + "Many64", act);
  table.add(
      "cufftXt" + verb + "Many", [act](Call& call, int handle, int rank, const Long* n, const Long* inembed,
                                       Long istride, Long idist, DataType from, const Long* onembed, Long ostride,
                                       Long odist, DataType to, Long batches, size_t* work_bytes, DataType execution) {
        act(call, handle,
            {rank, n, {inembed, istride, idist}, {onembed, ostride, odist}, types_of(from, to, execution), batches},
            work_bytes);
      });
}

void add_planning(Table& table) {
  table.add("cufftPlan1d", [](Call& call, int* handle, int x, int kind, int batches) {
    plan(call, handle, Problem({x}, kind, batches));
  });
  table.add("cufftPlan2d",
            [](Call& call, int* handle, int x, int y, int kind) { plan(call, handle, Problem({x, y}, kind)); });
  table.add("cufftPlan3d", [](Call& call, int* handle, int x, int y, int z, int kind) {
    plan(call, handle, Problem({x, y, z}, kind));
  });
  table.add("cufftPlanMany", [](Call& call, int* handle, int rank, const int* n, const int* inembed, int istride,
                                int idist, const int* onembed, int ostride, int odist, int kind, int batches) {
    plan(call, handle, {rank, n, {inembed, istride, idist}, {onembed, ostride, odist}, types_of(kind), batches});
  });
  table.add("cufftEstimate1d", [](Call&, int x, int kind, int batches, size_t* work_bytes) {
    estimate(Problem({x}, kind, batches), work_bytes);
  });
  table.add("cufftEstimate2d",
            [](Call&, int x, int y, int kind, size_t* work_bytes) { estimate(Problem({x, y}, kind), work_bytes); });
  table.add("cufftEstimate3d", [](Call&, int x, int y, int z, int kind, size_t* work_bytes) {
    estimate(Problem({x, y, z}, kind), work_bytes);
  });
  table.add("cufftEstimateMany", [](Call&, int rank, const int* n, const int* inembed, int istride, int idist,
                                    const int* onembed, int ostride, int odist, int kind, int batches, size_t* bytes) {
    estimate({rank, n, {inembed, istride, idist}, {onembed, ostride, odist}, types_of(kind), batches}, bytes);
  });
  add_on_handle(table, "MakePlan", make_plan);
  add_on_handle(table, "GetSize", get_size);
}

/// By the number of a cufftProperty. Both only tune the planner.
int64_t& property(int handle, int which) {
  Plan& plan = plan_of(handle);
  require(which == 1 || which == 2, "the property is no cufftProperty");
  return plan.properties[which];
}

void add_settings(Table& table) {
  table.add("cufftCreate", [](Call& call, int* handle) { create_plan(call, handle); });
  table.add("cufftDestroy", [](Call& call, int handle) { destroy_plan(call, handle); });
  table.add("cufftSetStream", [](Call& call, int handle, const void* stream) { set_stream(call, handle, stream); });
  table.add("cufftGetSize", [](Call&, int handle, size_t* bytes) { estimate(problem_of(plan_of(handle)), bytes); });
  table.add("cufftSetWorkArea", [](Call&, int handle, const void* area) { plan_of(handle).work_area = area; });
  table.add("cufftSetAutoAllocation", [](Call&, int handle, int allocates) {
    Plan& plan = plan_of(handle);
    if (!plan.problem) plan.allocates = allocates != 0;
  });
  table.add("cufftSetPlanPropertyInt64",
            [](Call&, int handle, int which, int64_t value) { property(handle, which) = value; });
  table.add("cufftGetPlanPropertyInt64",
            [](Call&, int handle, int which, int64_t* value) { deref(value) = property(handle, which); });
  table.add("cufftResetPlanProperty", [](Call&, int handle, int which) { property(handle, which) = 0; });

  // Those of CUDA 12.8 and 13.0.
  const auto version = [&table] { return table.major == 11 ? Version{11, 3, 3} : Version{12}; };
  table.add("cufftGetVersion",
            [version](Call&, int* number) { deref(number) = version()[0] * 1000 + version()[1] * 100 + version()[2]; });
  table.add("cufftGetProperty",
            [version](Call&, int which, int* value) { deref(value) = version_part(which, version()); });
}

void add_execution(Table& table) {
  for (const int kind : {CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}) {
    const Types types = types_of(kind);
    // A real transform has no direction. What its register holds is then not looked at.
    table.add("cufftExec" + name_of(types).substr(sizeof "CUFFT"),
              [types](Call& call, int handle, const void* input, const void* output, int direction) {
                const Types planned = problem_of(plan_of(handle)).types;
                require(planned == types, fmt::format("the plan was made for {}", name_of(planned)));
                execute(call, handle, input, output, direction);
              });
  }
  table.add("cufftXtExec", [](Call& call, int handle, const void* input, const void* output, int direction) {
    execute(call, handle, input, output, direction);
  });
}

}  // namespace

Table& table() {
  static Table* const all = [] {
    auto* made = new Table(status_code, status_name);
    for (const auto add : {add_planning, add_settings, add_execution}) add(*made);
    return made;
  }();
  return *all;
}

}  // namespace wg::preload::libraries::cufft
