// Prints what the calls for sharing return. answers.PART.txt is its output on an H100.
#include <cuda.h>
#include <fcntl.h>

#include <cstdint>
#include <string>

#include "../partner.h"

#define ASK(call) (printf("%s: %d\n", #call, static_cast<int>(call)), cudaGetLastError())

constexpr size_t kGranule = 2 << 20;
constexpr unsigned kLazy = cudaIpcMemLazyEnablePeerAccess;
constexpr unsigned kShared = cudaEventInterprocess | cudaEventDisableTiming;
constexpr auto kPosix = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr auto kPoolPosix = cudaMemHandleTypePosixFileDescriptor;

__device__ int variable;

int attribute(int which) {
  int value = -1;
  cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(which), 0);
  return value;
}

int attribute(void* pointer, CUpointer_attribute which) {
  uint64_t value = 0;
  const CUresult result = cuPointerGetAttribute(&value, which, reinterpret_cast<CUdeviceptr>(pointer));
  return result == CUDA_SUCCESS ? static_cast<int>(value) : -result;
}

void* as_handle(intptr_t descriptor) { return reinterpret_cast<void*>(descriptor); }

void export_memory(const Partner& partner) {
  char *memory, *managed, *pinned, *pooled, *freed, *symbol, *opened;
  cudaMalloc(&memory, 1000);
  cudaMalloc(&freed, 2 * kGranule);
  cudaMallocManaged(&managed, 1000);
  cudaMallocHost(&pinned, 1000);
  cudaMallocAsync(&pooled, 1000, nullptr);
  cudaGetSymbolAddress((void**)&symbol, variable);
  cudaMemset(memory, 7, 1000);
  cudaDeviceSynchronize();
  cudaIpcMemHandle_t handle{}, other{}, zeros{};
  ASK(attribute(CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED));
  ASK(attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED));
  ASK(attribute(CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES) & kPosix);
  for (char* each : {memory, managed, pinned, pooled, symbol}) {
    ASK(cudaIpcGetMemHandle(&other, each));
    ASK(attribute(each, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE));
    ASK(attribute(each, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES));
  }
  ASK(cudaIpcGetMemHandle(&handle, nullptr));
  ASK(cudaIpcGetMemHandle(&handle, &handle));
  ASK(cudaIpcGetMemHandle(&handle, memory));
  ASK(cudaIpcGetMemHandle(&other, memory + 256));
  ASK(memcmp(&handle, &other, sizeof handle) == 0);
  ASK(cudaIpcOpenMemHandle((void**)&opened, handle, kLazy));
  ASK(cudaIpcOpenMemHandle((void**)&opened, zeros, kLazy));
  ASK(cudaIpcCloseMemHandle(memory));
  ASK(cudaIpcCloseMemHandle(nullptr));
  cudaIpcGetMemHandle(&other, freed);
  cudaFree(freed);
  ASK(cudaIpcGetMemHandle(&zeros, freed));
  partner.send(handle);
  partner.send(other);
  partner.await();
}

void import_memory(const Partner& partner) {
  const auto handle = partner.receive<cudaIpcMemHandle_t>(), stale = partner.receive<cudaIpcMemHandle_t>();
  char *opened = nullptr, *again = nullptr, byte = 0;
  cudaIpcMemHandle_t onward;
  ASK(cudaIpcOpenMemHandle((void**)&opened, stale, kLazy));
  ASK(cudaIpcOpenMemHandle((void**)&opened, handle, 2));
  ASK(cudaIpcOpenMemHandle((void**)&opened, handle, 0));
  ASK(cudaIpcOpenMemHandle((void**)&opened, handle, kLazy));
  ASK(cudaIpcOpenMemHandle((void**)&again, handle, kLazy));
  ASK(again == opened);
  ASK(attribute(opened, CU_POINTER_ATTRIBUTE_RANGE_SIZE));
  ASK(attribute(opened, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
  ASK(attribute(opened, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE));
  ASK(cudaIpcGetMemHandle(&onward, opened));
  ASK(cudaIpcCloseMemHandle(opened));
  ASK(cudaMemcpy(&byte, opened + 999, 1, cudaMemcpyDefault));
  ASK(byte);
  ASK(cudaIpcCloseMemHandle(opened));
  ASK(cudaIpcCloseMemHandle(opened));
  ASK(cudaIpcOpenMemHandle((void**)&opened, handle, kLazy));
  ASK(cudaIpcCloseMemHandle(opened + 256));
  ASK(cudaIpcCloseMemHandle(opened));
  ASK(cudaIpcOpenMemHandle((void**)&opened, handle, kLazy));
  ASK(cudaFree(opened));
  ASK(cudaIpcCloseMemHandle(opened));
  partner.signal();
}

void CUDART_CB hold(void* partner) { static_cast<const Partner*>(partner)->await(); }

void export_event(const Partner& partner) {
  cudaEvent_t event, plain, opened, destroyed;
  cudaEventCreateWithFlags(&event, kShared);
  cudaEventCreateWithFlags(&destroyed, kShared);
  cudaEventCreateWithFlags(&plain, cudaEventDisableTiming);
  cudaIpcEventHandle_t handle{}, stale{}, zeros{};
  ASK(cudaIpcGetEventHandle(&handle, plain));
  ASK(cudaIpcGetEventHandle(&handle, event));
  ASK(cudaIpcOpenEventHandle(&opened, handle));
  ASK(cudaIpcOpenEventHandle(&opened, zeros));
  cudaIpcGetEventHandle(&stale, destroyed);
  cudaEventDestroy(destroyed);
  partner.send(handle);
  partner.send(stale);
  partner.await();
  cudaLaunchHostFunc(nullptr, hold, const_cast<Partner*>(&partner));
  cudaEventRecord(event);
  partner.signal();
  cudaDeviceSynchronize();
  partner.await();
  cudaEventDestroy(event);
  partner.take_turns();
}

void import_event(const Partner& partner) {
  const auto handle = partner.receive<cudaIpcEventHandle_t>(), stale = partner.receive<cudaIpcEventHandle_t>();
  cudaEvent_t opened, again;
  cudaIpcEventHandle_t onward;
  float time;
  ASK(cudaIpcOpenEventHandle(&again, stale));
  ASK(cudaIpcOpenEventHandle(&opened, handle));
  ASK(cudaIpcOpenEventHandle(&again, handle));
  ASK(again == opened);
  ASK(cudaIpcGetEventHandle(&onward, opened));
  ASK(cudaEventQuery(opened));
  ASK(cudaEventElapsedTime(&time, opened, opened));
  partner.take_turns();
  ASK(cudaEventQuery(opened));
  ASK(cudaStreamWaitEvent(nullptr, opened));
  ASK(cudaStreamQuery(nullptr));
  partner.signal();
  ASK(cudaEventSynchronize(opened));
  ASK(cudaStreamSynchronize(nullptr));
  ASK(cudaEventRecord(opened));
  ASK(cudaEventSynchronize(opened));
  partner.take_turns();
  ASK(cudaEventQuery(opened));
  ASK(cudaStreamWaitEvent(nullptr, opened));
  ASK(cudaEventDestroy(opened));
  partner.signal();
}

void export_physical(const Partner& partner) {
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE}};
  CUmemGenericAllocationHandle plain, memory, imported;
  cuMemCreate(&plain, kGranule, &properties, 0);
  properties.requestedHandleTypes = kPosix;
  cuMemCreate(&memory, kGranule, &properties, 0);
  int descriptor = -1;
  ASK(cuMemExportToShareableHandle(&descriptor, plain, kPosix, 0));
  ASK(cuMemExportToShareableHandle(&descriptor, memory, CU_MEM_HANDLE_TYPE_NONE, 0));
  ASK(cuMemExportToShareableHandle(&descriptor, memory, CU_MEM_HANDLE_TYPE_WIN32, 0));
  ASK(cuMemExportToShareableHandle(&descriptor, memory, kPosix, 1));
  ASK(cuMemExportToShareableHandle(&descriptor, memory, kPosix, 0));
  ASK(fcntl(descriptor, F_GETFD));
  ASK(cuMemImportFromShareableHandle(&imported, as_handle(descriptor), kPosix));
  ASK(cuMemRelease(imported));
  ASK(cuMemImportFromShareableHandle(&imported, as_handle(999), kPosix));
  ASK(cuMemImportFromShareableHandle(&imported, as_handle(open("/dev/null", O_RDWR)), kPosix));
  ASK(cuMemImportFromShareableHandle(&imported, as_handle(descriptor), CU_MEM_HANDLE_TYPE_WIN32));
  ASK(cuMemImportFromShareableHandle(&imported, as_handle(descriptor), CU_MEM_HANDLE_TYPE_NONE));
  ASK(cuMemRelease(memory));
  partner.send_descriptor(descriptor);
  close(descriptor);
  partner.await();
}

void import_physical(const Partner& partner) {
  int descriptor = partner.receive_descriptor();
  CUmemGenericAllocationHandle memory;
  CUmemAllocationProp properties{};
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr at;
  cudaIpcMemHandle_t handle;
  ASK(cuMemImportFromShareableHandle(&memory, as_handle(descriptor), kPosix));
  ASK(close(descriptor));
  ASK(cuMemGetAllocationPropertiesFromHandle(&properties, memory));
  ASK(properties.requestedHandleTypes);
  ASK(cuMemExportToShareableHandle(&descriptor, memory, kPosix, 0));
  cuMemAddressReserve(&at, kGranule, 0, 0, 0);
  ASK(cuMemMap(at, kGranule, 0, memory, 0));
  ASK(cuMemSetAccess(at, kGranule, &access, 1));
  ASK(attribute((void*)at, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES));
  ASK(cudaIpcGetMemHandle(&handle, (void*)at));
  ASK(cuMemUnmap(at, kGranule));
  ASK(cuMemRelease(memory));
  partner.signal();
}

void export_pool(const Partner& partner) {
  const cudaMemPoolProps properties{cudaMemAllocationTypePinned, kPoolPosix, {cudaMemLocationTypeDevice}};
  cudaMemPool_t pool, usual;
  cudaDeviceGetDefaultMemPool(&usual, 0);
  char *pooled, *unshared, *plain;
  int descriptor = -1;
  cudaMemPoolPtrExportData data;
  ASK(cudaMemPoolCreate(&pool, &properties));
  cudaMallocFromPoolAsync(&pooled, 1000, pool, nullptr);
  cudaMallocAsync(&unshared, 1000, nullptr);
  cudaMalloc(&plain, 1000);
  cudaMemset(pooled, 9, 1000);
  cudaDeviceSynchronize();
  ASK(attribute(pooled, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES));
  ASK(cudaMemPoolExportPointer(&data, pooled));
  ASK(cudaMemPoolExportToShareableHandle(&descriptor, usual, kPoolPosix, 0));
  ASK(cudaMemPoolExportToShareableHandle(&descriptor, pool, cudaMemHandleTypeNone, 0));
  ASK(cudaMemPoolExportToShareableHandle(&descriptor, pool, kPoolPosix, 1));
  ASK(cudaMemPoolExportToShareableHandle(&descriptor, pool, kPoolPosix, 0));
  ASK(cudaMemPoolExportPointer(&data, unshared));
  ASK(cudaMemPoolExportPointer(&data, plain));
  ASK(cudaMemPoolExportPointer(&data, pooled));
  ASK(cudaMemPoolImportPointer((void**)&plain, pool, &data));
  ASK(cudaMemPoolImportFromShareableHandle(&usual, as_handle(999), kPoolPosix, 0));
  partner.send_descriptor(descriptor);
  partner.send(data);
  partner.await();
}

void import_pool(const Partner& partner) {
  int descriptor = partner.receive_descriptor();
  auto data = partner.receive<cudaMemPoolPtrExportData>();
  cudaMemPoolPtrExportData zeros{};
  cudaMemPool_t pool, usual;
  cudaDeviceGetDefaultMemPool(&usual, 0);
  const cudaMemLocation here{cudaMemLocationTypeDevice};
  const cudaMemAccessDesc access{here, cudaMemAccessFlagsProtReadWrite};
  cudaMemAccessFlags flags;
  char *imported = nullptr, *other = nullptr, byte = 0;
  ASK(cudaMemPoolImportFromShareableHandle(&pool, as_handle(descriptor), kPoolPosix, 1));
  ASK(cudaMemPoolImportFromShareableHandle(&pool, as_handle(descriptor), kPoolPosix, 0));
  ASK(cudaMemPoolGetAccess(&flags, pool, const_cast<cudaMemLocation*>(&here)));
  ASK(flags);
  ASK(cudaMemPoolSetAccess(pool, &access, 1));
  ASK(cudaMallocFromPoolAsync(&other, 1000, pool, nullptr));
  ASK(cudaDeviceSetMemPool(0, pool));
  ASK(cudaMemPoolExportToShareableHandle(&descriptor, pool, kPoolPosix, 0));
  ASK(cudaMemPoolImportPointer((void**)&other, usual, &data));
  ASK(cudaMemPoolImportPointer((void**)&imported, pool, &data));
  ASK(cudaMemPoolExportPointer(&zeros, imported));
  ASK(cudaMemcpy(&byte, imported + 999, 1, cudaMemcpyDefault));
  ASK(byte);
  ASK(cudaMemPoolImportPointer((void**)&other, pool, &data));
  ASK(other == imported);
  ASK(cudaFreeAsync(imported, nullptr));
  ASK(cudaDeviceSynchronize());
  ASK(cudaMemPoolDestroy(pool));
  partner.signal();
}

int main(int, char** arguments) {
  const Partner partner;
  const std::string part = arguments[1];
  cudaFree(nullptr);
  if (part == "memory") (partner.is_child() ? import_memory : export_memory)(partner);
  if (part == "event") (partner.is_child() ? import_event : export_event)(partner);
  if (part == "physical") (partner.is_child() ? import_physical : export_physical)(partner);
  if (part == "pool") (partner.is_child() ? import_pool : export_pool)(partner);
  if (!partner.is_child()) partner.await_exit();
}
