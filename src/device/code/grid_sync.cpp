#include "device/code/grid_sync.h"

#include <algorithm>
#include <string_view>

namespace wg::device {
namespace {

// The handle is the address of a cooperative launch's workspace, whose second word counts arrivals. The first block
// adds so much that the word's top bit flips when the last one arrives, which leaves the other bits at zero for next
// time.
constexpr std::string_view kUnit = R"(.version 7.0
.target sm_70
.address_size 64

.weak .func (.param .b64 result) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 %high, %low;
  .reg .b64 %handle;
  mov.u32 %high, %envreg1;
  mov.u32 %low, %envreg2;
  mov.b64 %handle, {%low, %high};
  st.param.b64 [result], %handle;
  ret;
}

.weak .func (.param .b32 result) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  .reg .pred %p;
  .reg .b32 %x, %y, %z, %step, %before;
  .reg .b64 %workspace;
  ld.param.b64 %workspace, [handle];
  setp.eq.u64 %p, %workspace, 0;
  @%p trap;
  barrier.sync 0;
  mov.u32 %x, %tid.x;
  mov.u32 %y, %tid.y;
  mov.u32 %z, %tid.z;
  lop3.b32 %x, %x, %y, %z, 0xfe;
  setp.ne.u32 %p, %x, 0;
  @%p bra done;
  mov.u32 %x, %nctaid.x;
  mov.u32 %y, %nctaid.y;
  mov.u32 %z, %nctaid.z;
  mul.lo.u32 %step, %x, %y;
  mul.lo.u32 %step, %step, %z;
  sub.u32 %step, 0x80000001, %step;
  mov.u32 %x, %ctaid.x;
  mov.u32 %y, %ctaid.y;
  mov.u32 %z, %ctaid.z;
  lop3.b32 %x, %x, %y, %z, 0xfe;
  setp.eq.u32 %p, %x, 0;
  selp.u32 %step, %step, 1, %p;
  atom.add.release.gpu.u32 %before, [%workspace+4], %step;
wait:
  ld.acquire.gpu.u32 %x, [%workspace+4];
  xor.b32 %x, %x, %before;
  setp.ge.s32 %p, %x, 0;
  @%p bra wait;
done:
  barrier.sync 0;
  st.param.b32 [result], 0;
  ret;
}
)";

}  // namespace

void add_grid_sync(std::vector<std::string>& units) {
  const auto calls_it = [](const std::string& unit) {
    return unit.find("cudaCGGetIntrinsicHandle") != std::string::npos;
  };
  if (std::ranges::any_of(units, calls_it)) units.emplace_back(kUnit);
}

}  // namespace wg::device
