#include "device/code/child_kernels.h"

#include <fmt/core.h>

#include "device/code/function_attributes.h"

namespace wg::device {
namespace {

constexpr std::string_view kTransferKernel = R"(
.visible .entry {}(.param .align 8 .b8 box[72]) {{
  .reg .pred %p;
  .reg .b16 %byte;
  .reg .b32 %a, %b;
  .reg .b64 %x, %y, %z, %row, %rows, %step, %height, %to, %from, %t, %u;
  mov.u32 %a, %ctaid.x;
  mov.u32 %b, %ntid.x;
  mul.wide.u32 %x, %a, %b;
  cvt.u64.u32 %t, %tid.x;
  add.u64 %x, %x, %t;
  ld.param.u64 %t, [box+48];
  setp.ge.u64 %p, %x, %t;
  @%p bra done;
  ld.param.u64 %height, [box+56];
  ld.param.u64 %rows, [box+64];
  mul.lo.u64 %rows, %rows, %height;
  cvt.u64.u32 %row, %ctaid.y;
  cvt.u64.u32 %step, %nctaid.y;
next:
  div.u64 %z, %row, %height;
  rem.u64 %y, %row, %height;
  ld.param.u64 %from, [box+24];
{}
  ld.param.u64 %t, [box+16];
  mad.lo.u64 %u, %z, %t, %y;
  ld.param.u64 %t, [box+8];
  mad.lo.u64 %u, %u, %t, %x;
  ld.param.u64 %to, [box];
  add.u64 %to, %to, %u;
  st.global.u8 [%to], %byte;
  add.u64 %row, %row, %step;
  setp.lt.u64 %p, %row, %rows;
  @%p bra next;
done:
  ret;
}}
)";
constexpr std::string_view kByteOfCopy = R"(
  ld.param.u64 %t, [box+40];
  mad.lo.u64 %u, %z, %t, %y;
  ld.param.u64 %t, [box+32];
  mad.lo.u64 %u, %u, %t, %x;
  add.u64 %from, %from, %u;
  ld.global.u8 %byte, [%from];)";
constexpr std::string_view kByteOfFill = "cvt.u16.u64 %byte, %from;";
static_assert(sizeof(TransferParameters) == 72);

// Reports show these names.
constexpr std::string_view kCopyKernel = "cudaMemcpyAsync", kFillKernel = "cudaMemsetAsync";

Library& transfer_library(Call& call) {
  static Library& library =
      call.handles.make<Library>(Code{.ptx = {".version 7.0\n.target sm_70\n.address_size 64\n" +
                                              fmt::format(kTransferKernel, kCopyKernel, kByteOfCopy) +
                                              fmt::format(kTransferKernel, kFillKernel, kByteOfFill)}});
  return library;
}

ChildKernel child_kernel(Call& call, Function& function, const KernelWork& parent) {
  Context& context = *parent.context;
  ChildKernel child{.work = {.function = share(function),
                             .kernel = function.in(call, context),
                             .context = parent.context,
                             .intent = parent.intent},
                    .settings = function.settings(context)};
  describe_kernel(call, child.attributes, function, context);
  return child;
}

}  // namespace

ChildKernels::ChildKernels(Call& call, const KernelWork& parent)
    : copy(child_kernel(call, transfer_library(call).function(call, kCopyKernel), parent)),
      fill(child_kernel(call, transfer_library(call).function(call, kFillKernel), parent)) {
  require(call.handles.find<Function>(parent.function->handle()) != nullptr,
          "the kernel launches others, and its module has been unloaded", Status::kInvalidHandle);
  for (const auto& [address, name] : parent.kernel->module->named_kernels())
    by_address.emplace(address, child_kernel(call, parent.function->library.function(call, name), parent));
}

}  // namespace wg::device
