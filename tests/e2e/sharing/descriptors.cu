// Physical memory and pools, which are passed on as file descriptors.
//@ scenarios: mapped outlives_exporter unmapped pooled past_pooled freed_pooled
//@ nvcc: -lcuda
//@ incomplete: memory was shared between processes
//@ [mapped, outlives_exporter, pooled] stdout: 8
#include <cuda.h>
#include <sys/stat.h>

#include <string>

#include "partner.h"

constexpr size_t kGranule = 2 << 20;
constexpr auto kPosix = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

__global__ void add(char* byte, int amount) {
  *byte += amount;  //~ [unmapped] use-after-free: `cuMemUnmap`
                    //~^ [past_pooled] out-of-bounds: 100 bytes from process
                    //~^^ [freed_pooled] use-after-free: freed here by its owner
}

void show(const char* byte) {
  char value = 0;
  cudaMemcpy(&value, byte, 1, cudaMemcpyDeviceToHost);
  printf("%d\n", value);
}

char* map(CUmemGenericAllocationHandle memory) {
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr at;
  cuMemAddressReserve(&at, kGranule, 0, 0, 0);
  cuMemMap(at, kGranule, 0, memory, 0);
  cuMemSetAccess(at, kGranule, &access, 1);
  cuMemRelease(memory);
  return reinterpret_cast<char*>(at);
}

void unmap(char* bytes) { cuMemUnmap(reinterpret_cast<CUdeviceptr>(bytes), kGranule); }

void export_physical(const std::string& scenario, const Partner& partner) {
  const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, kPosix, {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle memory;
  cuMemCreate(&memory, kGranule, &properties, 0);
  char* bytes = map(memory);
  cudaMemset(bytes, 7, 1);
  cuMemRetainAllocationHandle(&memory, bytes);
  int descriptor;
  cuMemExportToShareableHandle(&descriptor, memory, kPosix, 0);
  cuMemRelease(memory);
  struct stat status;
  if (fstat(descriptor, &status) != 0 || (status.st_mode & 077) != 0) puts("others can open it");
  cudaDeviceSynchronize();
  partner.send_descriptor(descriptor);
  if (scenario == "mapped") {
    partner.await();
    show(bytes + 1);
  }
  unmap(bytes);
}

void import_physical(const std::string& scenario, const Partner& partner) {
  const intptr_t descriptor = partner.receive_descriptor();
  if (scenario != "mapped") partner.await_exit();
  CUmemGenericAllocationHandle memory;
  cuMemImportFromShareableHandle(&memory, reinterpret_cast<void*>(descriptor), kPosix);
  close(descriptor);
  char* bytes = map(memory);
  if (scenario == "unmapped") unmap(bytes);
  add<<<1, 1>>>(bytes, 1);
  if (cudaDeviceSynchronize() != cudaSuccess || scenario == "unmapped") return;
  if (scenario == "mapped") {
    cudaMemcpy(bytes + 1, bytes, 1, cudaMemcpyDeviceToDevice);
    cudaDeviceSynchronize();
    partner.signal();
    partner.await_exit();
  } else {
    show(bytes);
  }
  unmap(bytes);
}

void export_pool(const std::string& scenario, const Partner& partner) {
  const cudaMemPoolProps properties{
      cudaMemAllocationTypePinned, cudaMemHandleTypePosixFileDescriptor, {cudaMemLocationTypeDevice}};
  cudaMemPool_t pool;
  cudaMemPoolPtrExportData data;
  char* bytes;
  int descriptor;
  cudaMemPoolCreate(&pool, &properties);
  cudaMemPoolExportToShareableHandle(&descriptor, pool, cudaMemHandleTypePosixFileDescriptor, 0);
  cudaMallocFromPoolAsync(&bytes, 100, pool, nullptr);
  cudaMemsetAsync(bytes, 7, 100);
  cudaMemPoolExportPointer(&data, bytes);
  cudaDeviceSynchronize();
  partner.send_descriptor(descriptor);
  partner.send(data);
  partner.await();
  if (scenario == "pooled") show(bytes + 99);
  cudaFreeAsync(bytes, nullptr);
  cudaDeviceSynchronize();
}

void import_pool(const std::string& scenario, const Partner& partner) {
  const intptr_t descriptor = partner.receive_descriptor();
  auto data = partner.receive<cudaMemPoolPtrExportData>();
  cudaMemPool_t pool;
  char* bytes;
  cudaMemPoolImportFromShareableHandle(&pool, (void*)descriptor, cudaMemHandleTypePosixFileDescriptor, 0);
  cudaMemPoolImportPointer((void**)&bytes, pool, &data);
  const auto let_exporter_free = [&] {
    partner.signal();
    partner.await_exit();
  };
  if (scenario == "freed_pooled") let_exporter_free();
  add<<<1, 1>>>(bytes + (scenario == "past_pooled" ? 100 : 99), 1);
  if (scenario == "freed_pooled") return (void)cudaDeviceSynchronize();
  cudaFreeAsync(bytes, nullptr);
  cudaDeviceSynchronize();
  let_exporter_free();
}

int main(int, char** arguments) {
  const Partner partner;
  const std::string scenario = arguments[1];
  cudaFree(nullptr);
  if (scenario.find("pooled") != std::string::npos) {
    (partner.is_child() ? export_pool : import_pool)(scenario, partner);
  } else {
    (partner.is_child() ? export_physical : import_physical)(scenario, partner);
  }
}
