// A driver for `--on gpu` that has a function of each kind: harmless, a gap, and one that is newer than the table.
#include <stdint.h>
#include <string.h>

typedef struct {
  char bytes[64];
} Handle;

int cuDeviceGetCount(int* count) { return *count = 1, 0; }

int cuIpcOpenMemHandle_v2(uint64_t* at, Handle handle, unsigned flags) {
  *at = handle.bytes[0] + handle.bytes[63];
  return flags == 1 ? 0 : 1;
}

int cuNewerThanTheTable(double* sum, int a, int b, int c, int d, int e, float half, int f, int g) {
  return *sum = a + b + c + d + e + half + f + g, 0;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, uint64_t flags, int* status) {
  static const struct {
    const char* name;
    void* function;
  } all[] = {{"cuDeviceGetCount", cuDeviceGetCount},
             {"cuIpcOpenMemHandle", cuIpcOpenMemHandle_v2},
             {"cuNewerThanTheTable", cuNewerThanTheTable},
             {"cuMemcpy", cuNewerThanTheTable}};
  for (int index = 0; index < 4; ++index)
    if (strcmp(name, all[index].name) == 0) *function = all[index].function;
  return 0;
}
