// For frameworks that run ptxas or nvcc themselves. python/warpgrind/adapters/_carriers.py declares this function.
#include <algorithm>

#include "device/code/code.h"
#include "device/code/embedded_sources.h"
#include "device/code/images.h"
#include "preload/hook.h"

/// Returns the size of `cubin` carrying `ptx`, and writes that image if there is room. `file_name` may be empty.
// NOLINTNEXTLINE(readability-identifier-naming)
WG_EXPORT size_t warpgrindCarry(const uint8_t* cubin, size_t cubin_bytes, const char* ptx, const char* file_name,
                                const char* source, char* image, size_t room) {
  wg::device::Code code{.ptx = {ptx}};
  if (*file_name != '\0') wg::device::embed_sources(code.ptx.front(), {{file_name, source}});
  const std::string carrier = wg::device::carrier_image({cubin, cubin_bytes}, code);
  if (carrier.size() <= room) std::ranges::copy(carrier, image);
  return carrier.size();
}
