#include "device/model/work_in_flight.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <set>

#include "report/codec.h"
#include "report/process.h"

namespace wg::device {
namespace {

class WorkInFlight {
 public:
  static WorkInFlight& instance() {
    static auto* const work = new WorkInFlight;
    return *work;
  }

  void add(const check::Command& command) {
    if (!is_checked(command)) return;
    report::add_pending_work(1);
    const std::scoped_lock lock(mutex_);
    commands_.emplace(command.sequence, &command);
    if (command.node_stack && node_ids_.insert(command.node_stack.id()).second)
      first_launches_.emplace(report::written_fields(command.node_stack.frames()), command.stack);
  }

  void remove(const check::Command& command) {
    const std::scoped_lock lock(mutex_);
    if (commands_.erase(command.sequence) != 0) report::add_pending_work(-1);
  }

  /// A node's work is shown where the node was added or captured, so that stack tells which sites are nodes.
  void add_graph_launch(report::Finding& finding) {
    const std::scoped_lock lock(mutex_);
    if (first_launches_.empty()) return;
    for (report::Site& site : finding.sites) {
      if (site.role == "allocation" || site.role == "free") continue;
      const std::string place = report::written_fields(site.stack);
      const auto first_launch = first_launches_.find(place);
      if (first_launch == first_launches_.end()) continue;
      const check::Command* command = oldest_from(place, finding);
      if (command != nullptr && command->graph_launch == 0) return;  // the same call, made outside a capture
      if (site.role == "launch") site.label = "added to a graph here";
      // An undefined value is often reported long after the node that read it.
      finding.sites.push_back(
          {"launch",
           command != nullptr ? fmt::format("its graph is replayed here, in graph launch {}", command->graph_launch)
                              : "its graph is first launched here",
           (command != nullptr ? command->stack : first_launch->second).frames()});
      return;
    }
  }

 private:
  static bool is_checked(const check::Command& command) {
    using enum check::Command::Kind;
    return command.kind == kKernel || command.kind == kRoutine || command.kind == kCopy || command.kind == kFill;
  }

  const check::Command* oldest_from(const std::string& place, const report::Finding& finding) const {
    std::set<uint32_t> tried;
    for (const auto& [sequence, command] : commands_) {
      if (finding.launch && (!command->launch || command->launch->number != finding.launch->number)) continue;
      const binary::HostStack stack = command->node_stack ? command->node_stack : command->stack;
      if (tried.insert(stack.id()).second && report::written_fields(stack.frames()) == place) return command;
    }
    return nullptr;
  }

  std::mutex mutex_;
  std::map<uint64_t, const check::Command*> commands_;  // by sequence
  std::set<uint32_t> node_ids_;
  std::map<std::string, binary::HostStack> first_launches_;  // of its graph, by a node's stack
};

}  // namespace

void add_work_in_flight(const check::Command& command) { WorkInFlight::instance().add(command); }
void remove_work_in_flight(const check::Command& command) { WorkInFlight::instance().remove(command); }

void add_graph_launch(report::Finding& finding) {
  // A stream race shows the graph of each of its sides already.
  if (finding.kind != report::Kind::kStreamRace) WorkInFlight::instance().add_graph_launch(finding);
}

}  // namespace wg::device
