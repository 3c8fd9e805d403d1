// The little of NVML that XLA needs to start. It finds the other functions missing, and does without them. This library
// is not on the library path, where it would hide the real one from nvidia-smi. JAX's adapter loads it.
#include <stdio.h>

enum { kSuccess = 0, kInsufficientSize = 7 };

__attribute__((visibility("default"))) int nvmlInit_v2(void) { return kSuccess; }

__attribute__((visibility("default"))) int nvmlShutdown(void) { return kSuccess; }

// The first driver of CUDA 13.0, which warpgrind poses as.
__attribute__((visibility("default"))) int nvmlSystemGetDriverVersion(char* text, unsigned size) {
  return snprintf(text, size, "580.65.06") < (int)size ? kSuccess : kInsufficientSize;
}

__attribute__((visibility("default"))) const char* nvmlErrorString(int status) {
  return status == kSuccess ? "Success" : "Not supported by warpgrind";
}
