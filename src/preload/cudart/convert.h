// From the runtime's types to the model's.
#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "device/code/launch_rules.h"
#include "device/code/library.h"
#include "device/graph/graph.h"
#include "device/model/handles.h"
#include "device/model/work.h"
#include "preload/cudart/table.h"

namespace wg::preload::cudart {

using device::Address;

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
inline void* pointer_to(Address address) { return reinterpret_cast<void*>(address); }
inline Dim3 dim3_of(dim3 extent) { return {extent.x, extent.y, extent.z}; }

template <class Pointer>
std::span<const device::Handle> handles_of(const Pointer* handles, size_t count) {
  require(handles != nullptr || count == 0, "an array of handles is null");
  return {reinterpret_cast<const device::Handle*>(handles), count};
}

/// Stores a result that the program need not ask for.
template <class T, class Value>
void set_optional(T* result, Value value) {
  if (result != nullptr) *result = static_cast<T>(value);
}

/// By a kernel's host stub, or a cudaKernel_t or cudaFunction_t.
device::Function& function_of(Call& call, const void* pointer);
/// What the program would name the kernel by: its host stub if it has one.
const void* pointer_of(const device::Function& function);
/// By the host's shadow of a __device__, __constant__ or __managed__ variable.
memory::Allocation& variable_of(Call& call, const void* symbol);

void launch(Call& call, const void* kernel, device::LaunchConfig config, device::Handle handle,
            device::Arguments arguments);

/// A device's ordinal, or -1 for the host.
int location_of(const cudaMemLocation& location);
/// Throws unless this type of shareable handle is a file descriptor.
void require_descriptor_type(unsigned type);

device::CopyWork copy_of(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
device::CopyWork copy_of(Call& call, const cudaMemcpy3DParms& parameters);
device::CopyWork copy_to_symbol(Call& call, const void* symbol, const void* from, size_t bytes, size_t offset,
                                cudaMemcpyKind kind);
device::CopyWork copy_from_symbol(Call& call, void* to, const void* symbol, size_t bytes, size_t offset,
                                  cudaMemcpyKind kind);
cudaMemcpy3DParms parameters_of(Call& call, const device::CopyWork& work);

void add_node(Call& call, device::Handle* result, device::Handle graph, const device::Handle* dependencies,
              size_t count, device::Work work, const device::EdgeData* edges = nullptr);
/// `old` is what the node held: a kernel's attributes outlast a change of its parameters.
device::Work kernel_work(Call& call, const device::Work& old, const cudaKernelNodeParams& parameters,
                         device::Context& context);
#if CUDART_VERSION >= 12020
/// `graph` is null unless the node is being added.
device::Work any_work(Call& call, const device::Work& old, cudaGraphNodeParams& parameters, const device::Graph* graph);
/// After a node has been added: if it is a conditional one, tells the program its bodies.
void show_bodies(Call& call, device::Handle node, cudaGraphNodeParams& parameters);
#endif

}  // namespace wg::preload::cudart
