// Graphs on a GPU. Nothing is added to one, since programs count and name its nodes. Instead it is read when it is
// instantiated, its nodes are told to the model at each launch, and one sentinel follows the whole.
#pragma once

#include <unordered_map>
#include <variant>
#include <vector>

#include "device/model/work.h"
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
  };
  struct EventNode {
    CUevent event = nullptr;
    bool waits = false;
  };
  /// It runs host code, or deals in values or semaphores: it may order anything.
  struct SignalNode {};
  using Work = std::variant<std::monostate, KernelNode, device::CopyWork, device::FillWork, EventNode, SignalNode>;

  /// Never destroyed.
  static Graphs& instance();

  /// The program's call has just added a node to the stream's capture.
  void note_captured(HookedCall& hooked, CUstream stream);
  /// With `updates`, the nodes keep the handles by which the program knows them.
  void instantiated(HookedCall& hooked, CUgraphExec exec, CUgraph graph, bool updates = false);
  void destroyed(CUgraphExec exec) { execs_.erase(exec); }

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
    CUgraphNode handle = nullptr;  // for a part of a child graph, the child's node
    std::vector<size_t> parents;   // earlier nodes
    Work work;
    binary::HostStack stack;
    bool enabled = true;
  };

  /// Adds the graph's nodes, all after `entry`. Returns the numbers of those that it added.
  std::vector<size_t> read(HookedCall& hooked, CUgraph graph, const std::vector<size_t>& entry,
                           std::vector<Node>& nodes);

  std::unordered_map<CUgraphExec, std::vector<Node>> execs_;
  std::unordered_map<CUgraphNode, binary::HostStack> captured_;
};

}  // namespace wg::gpu
