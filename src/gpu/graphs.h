// Graphs on a GPU. Nothing is added to one, since programs count and name its nodes. Instead it is read when it is
// instantiated, its nodes are told to the model at each launch, and one sentinel follows the whole. A
// launch in which a kernel is due for a deep check is taken apart: its nodes are given to the stream one by one.
#pragma once

#include <unordered_map>
#include <variant>
#include <vector>

#include "device/model/work.h"
#include "gpu/brief_launches.h"
#include "gpu/driver.h"
#include "gpu/hooked_call.h"
#include "gpu/kernels.h"

namespace wg::gpu {

class Graphs {
 public:
  struct KernelNode {
    KernelPtr kernel;
    report::LaunchShape shape;
    std::vector<uint8_t> parameters;
    CUfunction function = nullptr;
    const GpuContext* context = nullptr;
  };
  struct EventNode {
    CUevent event = nullptr;
    bool waits = false;
  };
  /// It runs host code, or deals in values or semaphores: it may order anything.
  struct SignalNode {};
  /// It does something that is not followed, or that only a graph can.
  struct OpaqueNode {};
  using Work = std::variant<std::monostate, KernelNode, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, EventNode, SignalNode,
                            OpaqueNode>;

  /// Never destroyed.
  static Graphs& instance();

  /// The program's call has just added a node to the stream's capture.
  void note_captured(HookedCall& hooked, CUstream stream);
  /// With `updates`, the nodes keep the handles by which the program knows them.
  void instantiated(HookedCall& hooked, CUgraphExec exec, CUgraph graph, bool updates = false);
  /// Some graph can be launched or changed by kernels, which may then rely on being in a graph.
  void note_device_launches() { has_device_launches_ = true; }
  void destroyed(CUgraphExec exec);

  /// `parameters` is a CUDA_KERNEL_NODE_PARAMS. Only its later forms may name a CUkernel.
  static Work kernel_work(HookedCall& hooked, const void* parameters, bool may_name_kernel);
  void set_work(CUgraphExec exec, CUgraphNode node, const Work& work);
  /// `child` has the shape of the node's old one.
  void set_child(HookedCall& hooked, CUgraphExec exec, CUgraphNode node, CUgraph child);
  void set_enabled(CUgraphExec exec, CUgraphNode node, bool enabled);

  /// Passes the program's call on.
  void launch(HookedCall& hooked, CUgraphExec exec, CUstream stream);

 private:
  struct Node {
    CUgraphNode handle = nullptr;
    std::vector<CUgraphNode> around;  // the nodes of the child graphs that it is a part of
    std::vector<size_t> parents;      // earlier nodes
    Work work;
    binary::HostStack stack;
    bool enabled = true;
    std::vector<CUlaunchAttribute> attributes;  // those of a kernel that change what it does
  };

  /// Launches of one graph follow each other, whatever their streams.
  struct LatestLaunch {
    check::StreamClock clock;
    CUevent end = nullptr;  // if it was taken apart, and the driver so knows nothing of it
  };

  struct Exec {
    /// Whether it has only kernels, copies and fills.
    bool is_plain() const;

    std::vector<Node> nodes;
    uint64_t launches = 0;                        // since it last changed
    std::shared_ptr<const GraphRoutine> routine;  // see repeats.h
  };

  /// For a change to them.
  std::vector<Node>& nodes_of(CUgraphExec exec);
  /// `launches` are those of its kernels that are enabled.
  bool is_taken_apart(const Exec& exec, const GpuStream& stream, std::span<const PendingLaunch> launches,
                      bool can_be) const;
  static void run_nodes(HookedCall& hooked, const GpuStream& stream, const std::vector<Node>& nodes,
                        std::span<PendingLaunch> launches, const check::StreamClock& clock);

  /// Adds the graph's nodes, all after `entry`. Returns the numbers of those that it added.
  std::vector<size_t> read(HookedCall& hooked, CUgraph graph, const std::vector<size_t>& entry,
                           std::vector<Node>& nodes);

  std::unordered_map<CUgraphExec, Exec> execs_;
  std::unordered_map<CUgraphExec, LatestLaunch> latest_;
  bool has_device_launches_ = false;
  std::unordered_map<CUgraphNode, binary::HostStack> captured_;
};

}  // namespace wg::gpu
