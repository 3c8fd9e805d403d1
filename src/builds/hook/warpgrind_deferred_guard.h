// `warpgrind build --ptx-only` includes this in each source whose device code it puts off. Without warpgrind every
// launch would fail, which most programs do not notice, so the program ends at once and says why. It includes nothing,
// so as not to change what the source sees.
#ifndef __CUDA_ARCH__
namespace warpgrind_deferred {

extern "C++" char* look_up(const char*) __asm__("getenv");
extern "C++" long put(int, const void*, unsigned long) __asm__("write");
extern "C++" void leave(int) __asm__("_exit");

__attribute__((constructor)) static void require_warpgrind() {
  // A build may load what it has made, to list its tests or its functions.
  if (look_up("WARPGRIND_OPTIONS") || look_up("WARPGRIND_BUILD_FOLDER")) return;
  static const char message[] =
      "error: this code was built by `warpgrind build --ptx-only`, which leaves its kernels uncompiled, so it runs "
      "only "
      "under warpgrind on the CPU. Put `warpgrind` before the command, or build with --ptx to run it on a GPU.\n";
  put(2, message, sizeof message - 1);
  leave(125);
}

}  // namespace warpgrind_deferred
#endif
