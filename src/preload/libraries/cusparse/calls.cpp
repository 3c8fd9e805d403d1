// The table of cuSPARSE's functions.
#include <library_types.h>

#include "preload/libraries/cusparse/descriptors.h"

namespace wg::preload::libraries::cusparse {
namespace {

constexpr StatusText kStatuses[] = {
    {0, "CUSPARSE_STATUS_SUCCESS", Status::kSuccess},
    {1, "CUSPARSE_STATUS_NOT_INITIALIZED", Status::kNotInitialized},
    {2, "CUSPARSE_STATUS_ALLOC_FAILED", Status::kOutOfMemory},
    {3, "CUSPARSE_STATUS_INVALID_VALUE", Status::kInvalidValue},
    {6, "CUSPARSE_STATUS_EXECUTION_FAILED", Status::kLaunchFailure},
    {10, "CUSPARSE_STATUS_NOT_SUPPORTED", Status::kNotSupported},
    {7, "CUSPARSE_STATUS_INTERNAL_ERROR"},
};

Table* make_table() {
  auto* made = new Table(status_code<kStatuses>, status_name<kStatuses>);
  const auto handles = HandleCalls::of<Handle>(*made, "cusparse");
  handles.add_lifetime(/*owns_memory=*/false);
  handles.add_streams();
  handles.add_pointer_modes();
  // NVIDIA's would look into the handle. Its version is 1000 times the major one, 100 times the minor, and the patch.
  made->add("cusparseGetVersion", [made](Call&, const void* /*handle*/, int* version) {
    const auto part = [made](int which) {
      int value = 0;
      made->kept<int(int, int*)>("cusparseGetProperty")(which, &value);
      return value;
    };
    deref(version) = part(MAJOR_VERSION) * 1000 + part(MINOR_VERSION) * 100 + part(PATCH_LEVEL);
  });
  for (const auto add : {add_descriptors, add_products, add_conversions}) add(*made);
  made->keep({"cusparseGetErrorName", "cusparseGetErrorString", "cusparseGetProperty", "cusparseCreateMatDescr",
              "cusparseDestroyMatDescr", "cusparseGetMatDiagType", "cusparseGetMatFillMode", "cusparseGetMatIndexBase",
              "cusparseGetMatType", "cusparseSetMatDiagType", "cusparseSetMatFillMode", "cusparseSetMatIndexBase",
              "cusparseSetMatType"});
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::cusparse
