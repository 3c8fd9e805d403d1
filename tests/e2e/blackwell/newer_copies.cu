// Forms from PTX 9.2 on. They are loaded as text, so that the test needs no newer compiler.
//@ scenarios: ignored_ends ignores_too_little ignores_too_much wide_async_store packed_to_cluster
//@ options: --arch sm_120a
//@ [ignores_too_little] finding: out-of-bounds
//@ [ignores_too_much] finding: barrier-error: at most 15
//@ [packed_to_cluster] finding: api-error: only into .shared::cta
//@ nvcc: -gencode=arch=compute_80,code=compute_80
#include <cstdint>

#include "../runtime/scenarios.h"
#include "driver_call.h"

/// Runs a statement that brings `bytes` to `tile`, with `data`, `left` and `right` as given. Returns the first 48.
std::string deliver(const std::string& statement, int bytes, const void* data, int left = 0, int right = 0) {
  const std::string text = R"(
    .version 9.4
    .target sm_120a
    .address_size 64
    .visible .entry k(.param .u64 to, .param .u64 from, .param .u32 first, .param .u32 last) {
      .shared .align 128 .b8 tile[128];
      .shared .b64 full;
      .reg .b64 out, data, a, b; .reg .b32 left, right; .reg .b128 both; .reg .pred done;
      ld.param.u64 out, [to]; ld.param.u64 data, [from]; ld.param.u32 left, [first]; ld.param.u32 right, [last];
      st.bulk.shared::cta [tile], 128, 0;
      mbarrier.init.layout::v0.shared.b64 [full], 1;
      fence.proxy.async;
      mbarrier.arrive.expect_tx.shared.b64 _, [full], )" + std::to_string(bytes) + ";" + statement + R"(
    again:
      mbarrier.try_wait.parity.phase_type::primary.shared.b64 done, [full], 0;
      @!done bra again;
      cp.async.bulk.weak.global.shared::cta.bulk_group [out], [tile], 48;
      cp.async.bulk.commit_group;
      cp.async.bulk.wait_group 0;
    })";
  Ints out(kManaged, 12);
  cudaLibrary_t library;
  cudaKernel_t kernel;
  OK(cudaLibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  OK(cudaLibraryGetKernel(&kernel, library, "k"));
  void* arguments[] = {&out.at, &data, &left, &right};
  OK(cudaLaunchKernel(kernel, 1, 1, arguments));
  return cudaDeviceSynchronize() == cudaSuccess ? std::string(reinterpret_cast<char*>(out.at), 48) : "";
}

/// The text lies at the end of an allocation of 37 bytes, of which the first 3 are never written.
std::string load_text(int left, int right) {
  char* text;
  OK(cudaMalloc(&text, 37));
  OK(cudaMemcpy(text + 3, "abcdefghijklmnopqrstuvwxyz01234567", 34, kToDevice));
  const std::string tile = deliver(
      "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob [tile], [data], 48, left, right, [full];",
      48, text, left, right);
  cudaFree(text);
  return tile;
}

SCENARIO(ignored_ends) { EXPECT(load_text(3, 11).substr(3, 34) == "abcdefghijklmnopqrstuvwxyz01234567"); }
SCENARIO(ignores_too_little) { load_text(3, 10); }
SCENARIO(ignores_too_much) { load_text(19, 11); }

SCENARIO(wide_async_store) {
  const std::string tile = deliver(
      "mov.b64 a, 0x6867666564636261; mov.b64 b, 0x706f6e6d6c6b6a69; mov.b128 both, {a, b};"
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.b128 [tile], both, [full];",
      16, nullptr);
  EXPECT(tile == "abcdefghijklmnop" + std::string(32, '\0'));
}

SCENARIO(packed_to_cluster) {
  Ints data(kDevice, 4), map(kManaged, 32);
  const cuuint64_t extent = 32, stride = 0;
  const cuuint32_t box = 32, step = 1;
  DRIVER_CALL(cuTensorMapEncodeTiled)(reinterpret_cast<CUtensorMap*>(map.at), CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B, 1,
                                      data, &extent, &stride, &box, &step, {}, {}, {}, {});
  const std::string rest = ".global.mbarrier::complete_tx::bytes [tile], [data, {0}], [full];";
  EXPECT(deliver("cp.async.bulk.tensor.1d.shared::cta" + rest, 16, map) == std::string(48, '\0'));
  EXPECT(deliver("cp.async.bulk.tensor.1d.shared::cluster" + rest, 16, map).empty());
}
