// What a framework's adapter says of its tensors: which views a call is given, and which ones autograd has saved.
// python/warpgrind/adapters/pytorch/device.py is the other side.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "check/common/write_log.h"
#include "device/model/devices.h"
#include "device/model/intent.h"
#include "device/model/lock.h"
#include "device/model/run.h"
#include "device/model/work.h"
#include "preload/hook.h"
#include "preload/python/operands.h"
#include "support/printable.h"

namespace wg::preload {
namespace {

std::string describe_tensor(const device::Operand& tensor) {
  std::vector<int64_t> shape, strides;
  for (const auto [count, stride] : tensor.axes) {
    shape.push_back(static_cast<int64_t>(count));
    strides.push_back(stride / tensor.element_bytes);
  }
  return fmt::format("the tensor of shape ({}) and strides ({})", fmt::join(shape, ", "), fmt::join(strides, ", "));
}

report::Finding describe_overwrite(const device::Operand& tensor, const check::Writer& writer, binary::HostStack saved,
                                   binary::HostStack used) {
  report::Stack write = engine::stack_of(writer.site);
  report::Finding finding{
      .kind = report::Kind::kOverwrittenTensor,
      .message = fmt::format("a kernel overwrites {}, which autograd has saved for `{}`", describe_tensor(tensor),
                             tensor.name),
      .kernel = write.empty() ? "" : write.back().function,
      .sites = {{"write", fmt::format("launch {} writes it here", writer.launch), std::move(write)},
                {"launch", "launched here", writer.stack.frames()},
                {"save", "it had been saved here", saved.frames()}},
      .why =
          "autograd notices only the changes that PyTorch's own operators make, so the gradient is computed from "
          "the new values.",
      .help =
          "give the kernel a copy to write to; or call `ctx.mark_dirty` or "
          "`torch.autograd.graph.increment_version`, so that autograd checks it"};
  if (used) finding.sites.push_back({"read", "the backward pass takes it here", used.frames()});
  return finding;
}

}  // namespace
}  // namespace wg::preload

/// These bound the launches that the calling thread makes from now on.
WG_EXPORT void warpgrindSetViews(const int64_t* tensors, size_t words) {
  std::vector<wg::check::View>& views = wg::device::thread_intent().views;
  views.clear();
  for (const wg::device::Operand& tensor : wg::preload::operands_of({tensors, words}))
    views.push_back({wg::preload::describe_tensor(tensor), tensor.base, wg::device::OperandLayout(tensor)});
}

/// The same for whole arrays, each of which is given as its address and its size.
WG_EXPORT void warpgrindSetBuffers(const std::array<uint64_t, 2>* buffers, size_t count) {
  std::vector<wg::check::View>& views = wg::device::thread_intent().views;
  views.clear();
  for (const auto [address, bytes] : std::span(buffers, count)) {
    if (bytes == 0) continue;
    const wg::device::Operand whole{.base = address, .element_bytes = 1, .axes = {{bytes, 1}}};
    views.push_back(
        {fmt::format("an array of {}", wg::counted(bytes, "byte")), address, wg::device::OperandLayout(whole), true});
  }
}

/// The number of the latest launch.
WG_EXPORT uint64_t warpgrindLatestLaunch() {
  const std::lock_guard lock(wg::device::device_lock());
  return wg::device::launches_made;
}

/// Whether a kernel has written the tensor after launch `launch`. If `saved` is a stack, that is also reported. The
/// tensor's name is that of the step of the backward pass, and `used` is that step's stack if it has one.
WG_EXPORT bool warpgrindCheckSavedTensor(const int64_t* tensor, size_t words, uint64_t launch, uint32_t saved,
                                         uint32_t used) {
  const wg::device::Operand operand = wg::preload::operands_of({tensor, words}).front();
  const wg::memory::AddressSpace::Hold hold(wg::device::address_space());
  const wg::memory::Allocation* allocation = wg::device::address_space().find(operand.base);
  if (allocation == nullptr || !allocation->live) return false;
  const auto writer = wg::check::kernel_since(*allocation, wg::device::OperandLayout(operand), launch);
  if (writer && saved != 0)
    wg::device::run_sink().finding(wg::preload::describe_overwrite(
        operand, *writer, std::bit_cast<wg::binary::HostStack>(saved), std::bit_cast<wg::binary::HostStack>(used)));
  return writer.has_value();
}
