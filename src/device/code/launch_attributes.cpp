#include "device/code/launch_attributes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "device/model/run.h"
#include "device/model/status.h"
#include "support/error.h"

namespace wg::device {
namespace {

constexpr int kOnLaunch = 1, kOnStream = 2, kOnNode = 4, kOnAll = 7;

template <class T>
T read_as(const AttributeValue& value) {
  T read;
  std::memcpy(&read, value.data(), sizeof read);
  return read;
}

template <int Least, int Most>
bool is_between(const AttributeValue& value) {
  return read_as<int>(value) >= Least && read_as<int>(value) <= Most;
}

bool is_window(const AttributeValue& value) {
  const auto window = read_as<CUaccessPolicyWindow>(value);
  const size_t most = posed_architecture().attribute(CU_DEVICE_ATTRIBUTE_MAX_ACCESS_POLICY_WINDOW_SIZE, 0).value_or(0);
  return (most == 0 || window.num_bytes <= most) && window.hitRatio >= 0 && window.hitRatio <= 1 &&
         window.missProp != CU_ACCESS_PROPERTY_PERSISTING;
}

bool is_domain_map(const AttributeValue& value) { return std::max(value[0], value[1]) < 4; }

bool is_default_mode(const AttributeValue& value) {
  if (read_as<int>(value) == 0) return true;
  throw Unsupported(
      "`cudaLaunchAttributePortableClusterSizeMode` and `cudaLaunchAttributeSharedMemoryMode` need a driver newer than "
      "CUDA 13.0; set the kernel's own limit with `cudaFuncSetAttribute`");
}

struct AttributeRule {
  int id;
  const char* name;  // after cudaLaunchAttribute
  int owners;
  bool (*allows)(const AttributeValue&) = nullptr;
};

// Every attribute of CUDA 13.5. The owners are those for which an H200's driver took it, and the header's where a
// feature that the card lacks may have been the reason for a refusal.
constexpr AttributeRule kAttributeRules[] = {
    // Honoured.
    {2, "Cooperative", kOnLaunch | kOnNode},
    {4, "ClusterDimension", kOnLaunch | kOnNode},
    {6, "ProgrammaticStreamSerialization", kOnLaunch},
    {7, "ProgrammaticEvent", kOnLaunch},
    {12, "LaunchCompletionEvent", kOnLaunch},
    {kCarveoutAttribute, "PreferredSharedMemoryCarveout", kOnLaunch | kOnNode, is_between<-1, 100>},
    // Refused by name, in prepare_launch.
    {13, "DeviceUpdatableKernelNode", kOnLaunch | kOnNode},
    // Refused by name, unless they have the value that changes nothing.
    {17, "PortableClusterSizeMode", kOnLaunch | kOnNode, is_default_mode},
    {18, "SharedMemoryMode", kOnLaunch | kOnNode, is_default_mode},
    // Harmless: they choose only how fast, or in which of the allowed orders, work runs.
    {1, "AccessPolicyWindow", kOnAll, is_window},
    {3, "SynchronizationPolicy", kOnStream, is_between<CU_SYNC_POLICY_AUTO, CU_SYNC_POLICY_BLOCKING_SYNC>},
    {5, "ClusterSchedulingPolicyPreference", kOnLaunch | kOnNode, is_between<0, 2>},
    {8, "Priority", kOnAll},
    {16, "NvlinkUtilCentricScheduling", kOnAll, is_between<0, 1>},
    // Harmless: the GPU is always free to use the plain cluster shape.
    {kPreferredClusterAttribute, "PreferredClusterDimension", kOnLaunch | kOnNode},
    // Harmless but for kernels of two domains that share flags at the scope of the GPU, which the manual lists as a
    // miss.
    {9, "MemSyncDomainMap", kOnAll, is_domain_map},
    {10, "MemSyncDomain", kOnAll, is_between<0, 1>},
};

const AttributeRule& rule_for(AttributeOwner owner, int id) {
  const auto* rule = std::ranges::find(kAttributeRules, id, &AttributeRule::id);
  if (rule == std::end(kAttributeRules))
    throw Error(Status::kInvalidValue, fmt::format("there is no attribute {}", id));
  if ((rule->owners & static_cast<int>(owner)) != 0) return *rule;
  const char* noun = owner == AttributeOwner::kLaunch ? "launch" : owner == AttributeOwner::kStream ? "stream" : "node";
  throw Error(Status::kInvalidValue, fmt::format("`cudaLaunchAttribute{}` is no attribute of a {}", rule->name, noun));
}

}  // namespace

void validate_attribute(AttributeOwner owner, int id) { rule_for(owner, id); }

void validate_attribute(AttributeOwner owner, int id, const AttributeValue& value) {
  const AttributeRule& rule = rule_for(owner, id);
  if (rule.allows != nullptr && !rule.allows(value))
    throw Error(Status::kInvalidValue, fmt::format("the value of `cudaLaunchAttribute{}` is out of range", rule.name));
}

}  // namespace wg::device
