#include "preload/compilers/interpose.h"

namespace wg::preload::compilers {

void interpose(const LoadedObject& object) {
  static constinit std::array<Interposed, 2> compilers = {
      {{"libnvrtc", replace_nvrtc}, {"libnvJitLink", replace_nvjitlink}}};
  for (Interposed& compiler : compilers) compiler.offer(object);
}

}  // namespace wg::preload::compilers
