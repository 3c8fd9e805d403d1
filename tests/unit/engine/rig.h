// Runs PTX text on the engine, with no CUDA program around it.
#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/launch.h"
#include "engine/simt/observer.h"

namespace wg::engine {

struct RecordingSink : report::Sink {
  void finding(report::Finding finding) override { findings.push_back(std::move(finding)); }
  void gap(report::Gap gap) override { gaps.push_back(std::move(gap.message)); }
  void note(std::string text) override { notes.push_back(std::move(text)); }
  void add_stats(const report::Stats& delta) override { thread_instructions += delta.thread_instructions; }
  void progress(const std::string& /*kernel*/, uint64_t /*done*/, uint64_t /*blocks*/) override {}

  std::vector<report::Finding> findings;
  std::vector<std::string> gaps, notes;
  uint64_t thread_instructions = 0;
};

/// The shape of a launch.
struct Shape {
  Dim3 grid, block{32};
  uint32_t dynamic_shared = 0;
  Dim3 cluster;
  uint64_t resident_blocks = 264;
};

class Rig {
 public:
  static constexpr const char* kHeader = ".version 8.8\n.target sm_90a\n.address_size 64\n";

  explicit Rig(int jobs = 1, uint64_t seed = 1) : engine(memory, sink, jobs, seed) {}

  /// Loads a unit. The header is added if it has none.
  void load(const std::string& ptx) {
    const bool whole = ptx.find(".version") != std::string::npos;
    module = std::make_unique<Module>(std::vector{whole ? ptx : kHeader + ptx}, memory, 0);
  }

  /// Loads a kernel `k` whose two pointer parameters are in %a and %b, with %t = %tid.x, and with the registers %p<16>,
  /// %h<16>, %r<64> and %d<32>.
  void load_body(const std::string& body, const std::string& declarations = "") {
    load(declarations + R"(
.visible .entry k(.param .u64 a, .param .u64 b) {
  .reg .pred %p<16>; .reg .b16 %h<16>; .reg .b32 %r<64>, %t; .reg .b64 %d<32>, %a, %b;
  ld.param.u64 %a, [a]; ld.param.u64 %b, [b]; mov.u32 %t, %tid.x;
)" + body +
         "\nret;\n}\n");
  }

  template <class T>
  uint64_t upload(const std::vector<T>& values) {
    memory::Allocation& allocation = memory.allocate(memory::Kind::kDevice, values.size() * sizeof(T), 0, {});
    std::memcpy(allocation.storage, values.data(), allocation.size);
    if (on_upload) on_upload(allocation);
    return allocation.base;
  }

  /// The whole allocation at `address`.
  template <class T>
  std::vector<T> download(uint64_t address) const {
    const memory::Allocation& allocation = *memory.find(address);
    std::vector<T> values(allocation.size / sizeof(T));
    std::memcpy(values.data(), allocation.storage, values.size() * sizeof(T));
    return values;
  }

  /// Runs a kernel to its end. Each argument fills one parameter of up to eight bytes. A stall is a deadlock.
  Outcome run(const std::vector<uint64_t>& arguments, Shape shape = {}, const std::string& name = "k") {
    const Kernel* kernel = module->kernel(name);
    if (kernel == nullptr) throw std::invalid_argument("no kernel " + name);
    LaunchSpec spec{.kernel = kernel,
                    .gpu = &gpu,
                    .number = ++launches_,
                    .grid = shape.grid,
                    .block = shape.block,
                    .cluster = shape.cluster,
                    .explicit_cluster = shape.cluster.volume() > 1,
                    .dynamic_shared = shape.dynamic_shared,
                    .resident_blocks = shape.resident_blocks};
    spec.parameters.resize(kernel->info().parameter_bytes);
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Parameter parameter = kernel->info().parameters.at(i);
      std::memcpy(&spec.parameters[parameter.offset], &arguments[i], std::min<size_t>(parameter.size, 8));
    }
    Launch launch(engine, spec, observe ? observe(spec) : LaunchObservers());
    for (slices = 1; slices <= most_slices; ++slices) {
      const Launch::State state = launch.run();
      if (state == Launch::State::kStalled) launch.declare_deadlock();
      if (state != Launch::State::kRunning) break;
    }
    work = launch.work();
    output += launch.take_output() + launch.take_error_output();
    return launch.outcome();
  }

  memory::AddressSpace memory;
  RecordingSink sink;
  Gpu gpu;
  Engine engine;
  std::unique_ptr<Module> module;
  std::string output;
  std::function<LaunchObservers(const LaunchSpec&)> observe;
  std::function<void(memory::Allocation&)> on_upload;
  /// A launch that needs more time slices than `most_slices` is abandoned. `slices` counts those of the last one.
  uint64_t most_slices = UINT64_MAX, slices = 0;
  uint64_t work = 0;  // Launch::work of the last one

 private:
  uint64_t launches_ = 0;
};

}  // namespace wg::engine
