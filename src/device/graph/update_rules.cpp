#include "device/graph/update_rules.h"

#include <tuple>

#include "device/code/launch_rules.h"
#include "device/model/devices.h"
#include "device/model/status.h"

namespace wg::device {
namespace {

bool has_rows(const Extent& extent) { return extent.height > 1 || extent.depth > 1; }
auto shape_of(const Extent& extent, const Place& place) {
  return std::tuple(extent.width, extent.height, extent.depth, place.pitch, extent.depth > 1 ? place.slice_rows : 0);
}

bool changes_device(const Place& old, const Place& fresh) {
  const memory::AddressSpace::Hold hold(address_space());
  const memory::Allocation *before = address_space().find(old.first()), *after = address_space().find(fresh.first());
  return before != nullptr && after != nullptr && before->live && !before->host_visible() && !after->host_visible() &&
         before->device != after->device;
}

bool changes_type(const Place& old, const Place& fresh) {
  const bool both_named = old.side != Place::Side::kAny && fresh.side != Place::Side::kAny;
  return (both_named && old.side != fresh.side) || (old.array == nullptr) != (fresh.array == nullptr);
}

// Each gives the rule that the change breaks, or null.

const char* broken_rule(const FillWork& old, const FillWork& fresh) {
  if ((has_rows(old.extent) || has_rows(fresh.extent)) &&
      (shape_of(old.extent, old.to) != shape_of(fresh.extent, fresh.to) || old.element_bytes != fresh.element_bytes))
    return "a memset with several rows can change only its address and its value";
  return changes_device(old.to, fresh.to) ? "the memory must stay on its device" : nullptr;
}

const char* broken_rule(const CopyWork& old, const CopyWork& fresh, bool may_stay) {
  for (const auto side : {&CopyWork::to, &CopyWork::from}) {
    const Place &before = old.*side, &after = fresh.*side;
    const bool stays = shape_of(old.extent, before) == shape_of(fresh.extent, after) && before.first() == after.first();
    if ((has_rows(old.extent) || has_rows(fresh.extent)) && !(stays && may_stay))
      return "a copy with several rows cannot be changed";
    if (changes_type(before, after)) return "a copy cannot change its direction, or between an array and plain memory";
    if (changes_device(before, after)) return "the memory must stay on its device";
  }
  return nullptr;
}

const char* broken_rule(const Work& old, const Work& fresh, bool whole_graph) {
  if (const auto* fill = std::get_if<FillWork>(&old)) return broken_rule(*fill, std::get<FillWork>(fresh));
  if (const auto* copy = std::get_if<CopyWork>(&old)) return broken_rule(*copy, std::get<CopyWork>(fresh), whole_graph);
  const auto* kernel = std::get_if<KernelWork>(&old);
  return kernel != nullptr && kernel->context != std::get<KernelWork>(fresh).context
             ? "a kernel must stay in its context"
             : nullptr;
}

}  // namespace

int judge_update(const Work& old, const Work& fresh, uint64_t flags) {
  if (broken_rule(old, fresh, true) != nullptr) return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
  if (const auto* before = std::get_if<ConditionalWork>(&old)) {
    const auto& after = std::get<ConditionalWork>(fresh);
    if (before->kind != after.kind || before->bodies.size() != after.bodies.size())
      return CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED;
  }
  const auto* kernel = std::get_if<KernelWork>(&old);
  if (kernel == nullptr) return CU_GRAPH_EXEC_UPDATE_SUCCESS;
  const auto fixed = [&](const LaunchConfig& config) {
    const bool has_priority = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY) != 0;
    return std::pair(config.cooperative,
                     has_priority ? attribute_of<int>(config, CU_LAUNCH_ATTRIBUTE_PRIORITY).value_or(0) : 0);
  };
  return fixed(kernel->config) == fixed(std::get<KernelWork>(fresh).config)
             ? CU_GRAPH_EXEC_UPDATE_SUCCESS
             : CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
}

void require_settable(const Work& old, const Work& fresh) {
  if (const char* rule = broken_rule(old, fresh, false))
    throw Error(Status::kInvalidValue, std::string("in an executable graph, ") + rule,
                "change the graph itself, and instantiate it again");
}

}  // namespace wg::device
