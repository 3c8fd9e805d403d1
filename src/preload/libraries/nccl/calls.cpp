// NCCL's operations, as work in streams. The ranks are processes of this machine, and meet in shared memory (world.h).
#include <fmt/core.h>

#include <cstring>

#include "device/memory/allocations.h"
#include "device/queue/events.h"
#include "device/queue/frees.h"
#include "preload/libraries/nccl/group.h"
#include "preload/libraries/nccl/lifetime.h"

namespace wg::preload::libraries::nccl {
namespace {

using memory::Address;

constexpr StatusText kStatuses[] = {{0, "ncclSuccess", Status::kSuccess},
                                    {2, "ncclSystemError"},
                                    {3, "ncclInternalError", Status::kUnknown},
                                    {4, "ncclInvalidArgument", Status::kInvalidValue},
                                    {5, "ncclInvalidUsage", Status::kNotSupported},
                                    {6, "ncclRemoteError"},
                                    {1, "ncclUnhandledCudaError"}};
constexpr int kFirstFactor = static_cast<int>(Reduction::kScaledSum);
constexpr uint64_t kMostElements = uint64_t{1} << 48;

Element element_of(int type) {
  if (type < 0 || type >= static_cast<int>(Element::kCount))
    throw Error(Status::kInvalidValue, fmt::format("{} is no data type", type));
  return static_cast<Element>(type);
}

/// ncclCollConfig_t, of which all else only tunes NCCL.
struct Tuning {
  size_t size;
  std::array<uint64_t, 7> hints;
  const void* launched;  // an event
};

enum class Form : uint8_t { kPlain, kInPlace, kTuned };

/// The parameters of all the operations come in one order, and each has only some.
void order(Call& call, Pattern pattern, Form form, Arguments& arguments) {
  Order order{.signature = {.pattern = pattern}, .stack = call.stack()};
  Signature& signature = order.signature;
  if (pattern != Pattern::kReceive) order.input = arguments.take<Address>();
  if (pattern != Pattern::kSend) order.output = form == Form::kInPlace ? order.input : arguments.take<Address>();
  signature.count = arguments.take<size_t>();
  const int type = arguments.take<int>(), reduction = signature.reduces() ? arguments.take<int>() : 0;
  if (signature.has_root() || !signature.is_collective()) signature.root = arguments.take<int>();
  order.communicator = device::share(call.handles.get<Communicator>(arguments.take<const void*>()));
  const Communicator& communicator = *order.communicator;
  const void* const stream = arguments.take<const void*>();
  const Tuning* const tuning = form == Form::kTuned ? arguments.take<const Tuning*>() : nullptr;

  signature.element = element_of(type);
  require(signature.count < kMostElements, "the count is negative, or larger than any memory");
  if (signature.root < 0 || signature.root >= communicator.size) {
    throw Error(Status::kInvalidValue,
                fmt::format("the {} is {}, but there are {} ranks", signature.has_root() ? "root" : "peer",
                            signature.root, communicator.size));
  }
  if (const auto factor = communicator.factors.find(reduction); factor != communicator.factors.end()) {
    require(factor->second.element == signature.element, "the reduction was made for another data type");
    order.factor = factor->second;
  } else if (reduction < 0 || reduction >= kFirstFactor) {
    throw Error(Status::kInvalidValue, fmt::format("{} is no reduction of this communicator", reduction));
  }
  signature.reduction = static_cast<Reduction>(std::min(reduction, kFirstFactor));
  if (communicator.failure() != Status::kSuccess) throw Error::quiet(communicator.failure());
  on_device(call, communicator.device, [&] { order.stream = device::share(call.stream(stream)); });
  if (const int device = order.stream->context.device.ordinal; device != communicator.device) {
    throw Error(Status::kInvalidHandle, fmt::format("the stream is on device {}, but the communicator on device {}",
                                                    device, communicator.device));
  }
  // The event promises only that the operation has been launched.
  if (tuning != nullptr && tuning->size >= sizeof *tuning && tuning->launched != nullptr)
    device::record(call, call.handles.get<device::Event>(tuning->launched), *order.stream);
  // NCCL drops an empty collective, so it takes no place among the others.
  if (signature.count != 0 || !signature.is_collective()) add_to_group(call, std::move(order));
}

void add_operations(Table& table) {
  const auto add = [&](Pattern pattern, const char* name, Form form = Form::kPlain) {
    table.add(name, [=](Call& call, Arguments& arguments) { order(call, pattern, form, arguments); });
  };
  constexpr std::pair<Pattern, const char*> kCollectives[] = {{Pattern::kAllReduce, "ncclAllReduce"},
                                                              {Pattern::kReduce, "ncclReduce"},
                                                              {Pattern::kReduceScatter, "ncclReduceScatter"},
                                                              {Pattern::kBroadcast, "ncclBroadcast"},
                                                              {Pattern::kAllGather, "ncclAllGather"},
                                                              {Pattern::kGather, "ncclGather"},
                                                              {Pattern::kScatter, "ncclScatter"},
                                                              {Pattern::kAllToAll, "ncclAlltoAll"}};
  for (const auto& [pattern, name] : kCollectives) {
    add(pattern, name);
    add(pattern, fmt::format("{}Config", name).c_str(), Form::kTuned);
  }
  add(Pattern::kBroadcast, "ncclBcast", Form::kInPlace);
  add(Pattern::kSend, "ncclSend");
  add(Pattern::kReceive, "ncclRecv");
  table.add_plain("ncclGroupStart", [](Arguments&) { return start_group(), 0; });
  table.add("ncclGroupEnd", [](Call& call) { end_group(call); });

  table.add("ncclRedOpCreatePreMulSum",
            [](Call& call, int* result, const void* scalar, int type, int is_on_host, const void* handle) {
              auto& factors = call.handles.get<Communicator>(handle).factors;
              require(scalar != nullptr, "the scalar is null");
              Factor factor{element_of(type)};
              if (is_on_host != 0) {
                std::memcpy(&factor.bits, scalar, size_of(factor.element));
              } else {
                factor.device_address = reinterpret_cast<Address>(scalar);
              }
              deref(result) = factors.empty() ? kFirstFactor : factors.rbegin()->first + 1;
              factors.emplace(*result, factor);
            });
  table.add("ncclRedOpDestroy", [](Call& call, int reduction, const void* handle) {
    require(call.handles.get<Communicator>(handle).factors.erase(reduction) != 0,
            "the program has made no such reduction");
  });
}

/// Registering a buffer only lets NCCL spare a copy. With no symmetric memory, it gives no window.
void add_memory(Table& table) {
  table.add("ncclMemAlloc", [](Call& call, Address* result, size_t bytes) {
    call.context();
    deref(result) = bytes != 0 ? device::allocate(call, memory::Kind::kDevice, bytes).base : 0;
  });
  table.add("ncclMemFree", [](Call& call, Address at) { device::free_device(call, at); });
  table.add("ncclCommRegister", [](Call& call, const void* handle, void* buffer, size_t /*bytes*/, void** result) {
    call.handles.get<Communicator>(handle);
    deref(result) = buffer;
  });
  table.add("ncclCommWindowRegister",
            [](Call& call, const void* handle, void* /*buffer*/, size_t /*bytes*/, void** result) {
              call.handles.get<Communicator>(handle);
              deref(result) = nullptr;
            });
  for (const char* name : {"ncclCommDeregister", "ncclCommWindowDeregister"})
    table.add(name, [](Call& call, const void* handle) { call.handles.get<Communicator>(handle); });
}

Table* make_table() {
  auto* made = new Table(status_code<kStatuses>, status_name<kStatuses>);
  add_communicators(*made);
  add_operations(*made);
  add_memory(*made);
  made->keep({"ncclGetErrorString", "ncclGetLastError", "ncclGetVersion"});
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::nccl
