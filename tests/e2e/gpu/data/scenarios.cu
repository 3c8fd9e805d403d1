// What the first launches of a kernel show.
#include <atomic>
#include <cstring>
#include <vector>

#include "helpers.h"

void correct() {
  const Pointer in = ints(1000), out = ints(1000);
  fill(in, 1000);
  add(in, out, 1000);
  print(out + 4 * 999);
  Pointer base = 0;
  size_t size = 0;
  CU(cuMemGetAddressRange, &base, &size, out + 8);
  std::printf("%d %zu\n", base == out && out % 256 == 0, size);
  CU(cuMemFree, in);
  CU(cuMemFree, out);
}

void churn() {
  CUstream streams[] = {new_stream(), new_stream()};
  for (int step = 0; step < 900; ++step) {
    CUstream stream = streams[step % 2];
    const int count = 1 + step * 37 % 300;
    const Pointer in = pooled_ints(count, stream), out = pooled_ints(count, stream);
    fill(in, count, stream);
    add(in, out, count, stream);
    CU(cuMemFreeAsync, in, stream);
    CU(cuMemFreeAsync, out, stream);
  }
  wait();
}

void far_overflow() {
  const Pointer in = ints(4096);
  const Pointer out = ints(1024);  // the short buffer
  fill(in, 4096);
  add(in, in, 4096);
  add(in, out, 4096);  // the launch that overflows
  fill(in, 4096);
  wait();
}

void near_overflow() {
  const Pointer out = ints(1000);
  fill(out, 1000);
  fill(out, 1001);  // the launch that writes one more
  fill(out, 1000);
  wait();
}

void through_table() {
  const Pointer data = ints(10), table = ints(2);
  CU(cuMemcpyHtoD, table, &data, sizeof data);
  launch("fill_through_table", 1, nullptr, table, 10);
  CU(cuMemFree, data);
}

void stale(int count) {
  const Pointer data = pooled_ints(64, nullptr);
  CU(cuMemFreeAsync, data, nullptr);  // the early free
  pooled_ints(64, nullptr);
  launch("fill_from_struct", 64, nullptr, Parameters{data, 0, count});  // the launch after the free
  wait();
}

void stale_spare() {
  const Pointer old = ints(64), data = ints(64);
  CU(cuMemFree, old);
  launch("fill_from_struct", 64, nullptr, Parameters{data, old, 64});
  wait();
}

void two_streams(bool ordered) {
  CUstream one = new_stream(), other = new_stream();
  const Pointer in = ints(64), out = ints(64);
  fill(in, 64, one);  // the first of the pair
  if (ordered) order(one, other);
  add(in, out, 64, other);  // the second of the pair
  wait();
}

void ordered_by_prefetch() {
  CUstream one = new_stream(0), other = new_stream(0);
  const Pointer in = ints(64), out = ints(64);
  Pointer managed = 0;
  CU(cuMemAllocManaged, &managed, 256, CU_MEM_ATTACH_GLOBAL);
  using Prefetch = CUresult (*)(Pointer, size_t, CUmemLocation, unsigned, CUstream);
  const auto prefetch = reinterpret_cast<Prefetch>(find_function("cuMemPrefetchAsync"));
  fill(in, 64, one);
  succeed(prefetch(managed, 256, {CU_MEM_LOCATION_TYPE_DEVICE, 0}, 0, nullptr), "cuMemPrefetchAsync");
  add(in, out, 64, other);
  wait();
}

void old_launch() {
  const Pointer out = ints(64);
  CUfunction function = nullptr;
  const struct {
    Pointer out;
    int count, offset;
  } parameters = {out, 64, 0};
  CU(cuModuleGetFunction, &function, module, "fill");
  CU(cuFuncSetBlockShape, function, 64, 1, 1);
  CU(cuParamSetv, function, 0, (void*)&parameters, sizeof parameters);
  CU(cuParamSetSize, function, sizeof parameters);
  CU(cuLaunchGrid, function, 1, 1);  // the launch that is not followed
  print(out + 4 * 63);
}

void shared_input() {
  CUstream one = new_stream(), other = new_stream();
  const Pointer in = ints(64), counter = ints(1);
  fill(in, 64);
  fill(counter, 1);
  wait();
  for (CUstream stream : {one, other}) {
    add(in, ints(64), 64, stream);
    launch("count_up", 64, stream, counter);
  }
  wait();
}

void unknown_uses() {
  const Pointer data = ints(64);
  for (CUstream stream : {new_stream(), new_stream()}) launch("keep_pointer", 1, stream, data, ints(2));
  wait();
}

void ordered_by_flag() {
  const Pointer all = ints(3);
  fill(all, 3, nullptr);
  wait();
  launch("produce", 1, new_stream(), all + 4, all);
  launch("consume", 1, new_stream(), all + 4, all, all + 8);
  wait();
}

/// The graph's only work is in a child, which is then pointed at another buffer.
void updated_child() {
  CUstream stream = new_stream();
  const Pointer old = ints(64), fresh = ints(64);
  const auto filling = [&](Pointer at) {
    CUgraph graph = nullptr;
    CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    fill(at, 64, stream);
    CU(cuStreamEndCapture, stream, &graph);
    return graph;
  };
  CUgraph parent = nullptr;
  CUgraphNode child = nullptr;
  CUgraphExec exec = nullptr;
  CU(cuGraphCreate, &parent, 0);
  CU(cuGraphAddChildGraphNode, &child, parent, nullptr, 0, filling(old));
  CU(cuGraphInstantiateWithFlags, &exec, parent, 0);
  CU(cuGraphExecChildGraphNodeSetParams, exec, child, filling(fresh));
  CU(cuMemFree, old);
  CU(cuGraphLaunch, exec, stream);
  wait();
}

void chunks(bool by_offset) {
  const Pointer data = ints(256);
  int* host = nullptr;
  CU(cuMemHostAlloc, reinterpret_cast<void**>(&host), 1024, 0);
  for (int chunk = 0; chunk < 4; ++chunk) {
    CUstream stream = new_stream();
    CU(cuMemcpyHtoDAsync, data + 256 * chunk, host + 64 * chunk, 256, stream);
    by_offset ? fill(data, 64, stream, 64 * chunk) : fill(data + 256 * chunk, 64, stream);
    CU(cuMemcpyDtoHAsync, host + 64 * chunk, data + 256 * chunk, 256, stream);
  }
  wait();
}

void default_stream(unsigned flags) {
  const Pointer data = ints(64);
  CU(cuMemsetD32Async, data, 0, 64, new_stream(flags));
  fill(data, 64);
  wait();
}

void free_elsewhere() {
  CUstream one = new_stream(), other = new_stream();
  const Pointer data = pooled_ints(64, one);
  order(one, other);
  fill(data, 64, other);
  CU(cuMemFreeAsync, data, one);
  wait();
}

void told_by_callback() {
  static std::atomic<bool> done;
  CUstream one = new_stream(), other = new_stream();
  const Pointer data = ints(64);
  fill(data, 64, one);
  CU(cuLaunchHostFunc, one, [](void*) { done = true; }, nullptr);
  while (!done) {
  }
  fill(data, 64, other);
  wait();
}

void graph(int count, bool joined) {
  CUstream one = new_stream(), other = new_stream();
  const Pointer in = ints(1000), out = ints(1000);
  CUgraphExec exec = captured(one, [&] {
    if (!joined) order(one, other);
    fill(in, 1000, one);
    if (joined) order(one, other);
    add(in, out, count, other);  // the node of the graph
    order(other, one);
  });
  for (int round = 0; round < 2; ++round) CU(cuGraphLaunch, exec, one);
  wait();
}

void bad_calls() {
  const Pointer data = ints(10);
  int host[11] = {};
  std::printf("%d ", TRY(cuMemcpyHtoD, data, host, sizeof host));
  std::printf("%d ", TRY(cuMemFree, data + 4));
  CU(cuMemFree, data);
  std::printf("%d ", TRY(cuMemFree, data));
  std::printf("%d ", TRY(cuMemsetD8, data, 0, 4));
  CUfunction function = nullptr;
  void* arguments[] = {host};
  CU(cuModuleGetFunction, &function, module, "insist");
  std::printf("%d\n", TRY(cuLaunchKernel, function, 1, 1, 1, 2048, 1, 1, 0, nullptr, arguments, nullptr));
}

void after_reset() {
  fill(ints(64), 64);
  CU(cuDevicePrimaryCtxReset, 0);
}

void racy() {
  const Pointer data = ints(64);
  fill(data, 64);
  launch("reverse", 64, nullptr, data);
  wait();
}

void racy_graph() {
  CUstream stream = new_stream();
  const Pointer in = ints(64), out = ints(64);
  CUgraphExec exec = captured(stream, [&] {
    CU(cuMemsetD32Async, in, 2, 64, stream);
    add(in, in, 64, stream);
    CU(cuMemcpyDtoDAsync, out, in, 256, stream);
    launch("reverse", 64, stream, out);
    add(in, out, 64, stream);
  });
  for (int round = 0; round < 20; ++round) CU(cuGraphLaunch, exec, stream);
  wait();
  print(out);
}

void unwritten() {
  const Pointer in = ints(64), out = ints(64);
  fill(in, 32);
  add(in, out, 64);
  wait();
}

void with_module_state() {
  const Pointer data = ints(64);
  Pointer variable = 0;
  size_t bytes = 0;
  const int three = 3;
  CU(cuModuleGetGlobal, &variable, &bytes, module, "factor");
  CU(cuMemcpyHtoD, variable, &three, sizeof three);
  fill(data, 64);
  add(data, data, 64);
  launch("apply", 64, nullptr, data);
  launch("exponentials", 64, nullptr, ints(64));
  print(data + 4);
}

void tickets() {
  const Pointer counter = ints(1), out = ints(64 * 500);
  fill(counter, 1);
  launch("take_tickets", 64 * 500, nullptr, counter, out);
  wait();
}

void tensor_map() {
  const Pointer in = ints(256), out = ints(64);
  CUtensorMap map;
  const cuuint64_t extent = 256, stride = 0;
  const cuuint32_t box = 64, step = 1;
  CU(cuTensorMapEncodeTiled, &map, CU_TENSOR_MAP_DATA_TYPE_INT32, 1, reinterpret_cast<void*>(in), &extent, &stride, &box, &step,
     CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  fill(in, 256);
  launch("load_tile", 64, nullptr, map, out);
  print(out);
}

/// The GPU runs other code than the PTX in its file then says.
void changed_code(const char* path) {
  std::string text = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry seven(.param .u64 out) {
  .reg .b64 at;
  ld.param.u64 at, [out];
  st.global.u32 [at], 7;
})";
  const auto write = [&] {
    FILE* file = std::fopen(path, "w");
    std::fputs(text.c_str(), file);
    std::fclose(file);
  };
  CUfunction function = nullptr;
  write();
  CU(cuModuleLoad, &module, path);
  CU(cuModuleGetFunction, &function, module, "seven");
  text[text.rfind('7')] = '8';
  write();
  launch("seven", 1, nullptr, ints(1));
  wait();
}

int main(int, char** arguments) {
  const std::map<std::string, std::function<void()>> scenarios = {
      {"correct", correct},
      {"churn", churn},
      {"far_overflow", far_overflow},
      {"near_overflow", near_overflow},
      {"underflow", [] { fill(ints(64), 64, nullptr, -1), wait(); }},
      {"never_waits", [] { fill(ints(64), 4096); }},
      {"through_table", through_table},
      {"stale_used", [] { stale(64); }},
      {"stale_unused", [] { stale(0); }},
      {"stale_spare", stale_spare},
      {"unordered", [] { two_streams(false); }},
      {"ordered", [] { two_streams(true); }},
      {"shared_input", shared_input},
      {"unknown_uses", unknown_uses},
      {"chunks", [] { chunks(false); }},
      {"chunks_by_offset", [] { chunks(true); }},
      {"non_blocking", [] { default_stream(CU_STREAM_NON_BLOCKING); }},
      {"blocking", [] { default_stream(0); }},
      {"ordered_by_prefetch", ordered_by_prefetch},
      {"ordered_by_flag", ordered_by_flag},
      {"updated_child", updated_child},
      {"old_launch", old_launch},
      {"free_elsewhere", free_elsewhere},
      {"told_by_callback", told_by_callback},
      {"graph", [] { graph(1000, true); }},
      {"graph_overflow", [] { graph(1001, true); }},
      {"graph_race", [] { graph(1000, false); }},
      {"bad_calls", bad_calls},
      {"assertion", [] { launch("insist", 1, nullptr, 1), wait(); }},
      {"after_reset", after_reset},
      {"racy", racy},
      {"unwritten", unwritten},
      {"large_grid", [] { fill(ints(64 * 5000), 64 * 5000), wait(); }},
      {"huge_grid", [] { fill(ints(64 * 5000 - 64), 64 * 5000), wait(); }},
      {"overflow_mid_grid", [] { launch("stray_in_one_block", 64 * 5000, nullptr, ints(64), 2501), wait(); }},
      {"racy_graph", racy_graph},
      {"module_state", with_module_state},
      {"tickets", tickets},
      {"tensor_map", tensor_map},
      {"changed_code", [] { changed_code("seven.ptx"); }},
  };
  run(scenarios, arguments);
}
