// NVML's account of the GPUs that warpgrind poses as. Programs use it to ask about GPUs without starting CUDA, as
// before a fork, so nothing here starts it. Like the real one, it ignores CUDA_VISIBLE_DEVICES.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "device/model/devices.h"
#include "device/model/lock.h"
#include "device/model/process_life.h"
#include "device/model/run.h"
#include "preload/libraries/table.h"
#include "report/channel.h"

namespace wg::preload::libraries::nvml {
namespace {

enum Return : int { kNotStarted = 1, kUnsupported = 3, kNotFound = 6, kNoRoom = 7 };

constexpr StatusText kStatuses[] = {
    {0, "NVML_SUCCESS", Status::kSuccess, "Success"},
    {kNotStarted, "NVML_ERROR_UNINITIALIZED", {}, "Uninitialized"},
    {2, "NVML_ERROR_INVALID_ARGUMENT", Status::kInvalidValue, "Invalid Argument"},
    {kUnsupported, "NVML_ERROR_NOT_SUPPORTED", Status::kNotSupported, "Not Supported"},
    {kNotFound, "NVML_ERROR_NOT_FOUND", {}, "Not Found"},
    {kNoRoom, "NVML_ERROR_INSUFFICIENT_SIZE", {}, "Insufficient Size"},
    {999, "NVML_ERROR_UNKNOWN", {}, "Unknown Error"},
};

// The first driver of CUDA 13.0.
constexpr std::string_view kDriverVersion = "580.65.06";
constexpr int kCudaVersion = 13000;

/// A device's handle is this plus its index.
constexpr uint64_t kFirstHandle = 0x6e76'0000;

std::atomic<int> starts = 0;

/// Adds a function that needs nvmlInit, under each of its names. Programs probe with them, so a failure is no finding.
template <class Body>
void add(Table& table, std::initializer_list<const char*> names, Body body) {
  for (const char* name : names) {
    table.add_plain(name, [body](Arguments& in) -> uint64_t {
      try {
        require(starts > 0, {}, own_status(kNotStarted));
        body(in);
        return 0;
      } catch (const Error& error) {
        return status_code<kStatuses>(error.status);
      } catch (const std::exception&) {
        return status_code<kStatuses>(Status::kUnknown);
      }
    });
  }
}

int take_device(Arguments& in) {
  const uint64_t index = in.take<uint64_t>() - kFirstHandle;
  require(index < static_cast<uint64_t>(device::run_options().devices), {});
  return static_cast<int>(index);
}

void give_text(Arguments& in, std::string_view text) {
  char* buffer = &deref(in.take<char*>());
  require(text.size() < in.take<unsigned>(), {}, own_status(kNoRoom));
  *std::ranges::copy(text, buffer).out = '\0';
}

/// For a function that takes a device, and gives one number.
template <class Answer>
void add_number(Table& table, std::initializer_list<const char*> names, Answer answer) {
  add(table, names, [answer](Arguments& in) {
    const int index = take_device(in);
    deref(in.take<unsigned*>()) = answer(index);
  });
}

std::string uuid_of(int index) {
  const std::string digits = fmt::format("{:02x}", fmt::join(device::device_uuid(index), ""));
  return fmt::format("GPU-{}-{}-{}-{}-{}", digits.substr(0, 8), digits.substr(8, 4), digits.substr(12, 4),
                     digits.substr(16, 4), digits.substr(20));
}

/// By this process.
uint64_t used_bytes(int index) {
  if (!device::is_running()) return 0;
  const std::scoped_lock lock(device::device_lock());
  return index < std::ssize(device::all_devices()) ? device::all_devices()[index].used_bytes : 0;
}

void give_device(Arguments& in, FunctionRef<bool(int)> fits, Status otherwise) {
  int index = 0;
  while (index < device::run_options().devices && !fits(index)) ++index;
  require(index < device::run_options().devices, {}, otherwise);
  deref(in.take<uint64_t*>()) = kFirstHandle + index;
}

void add_system(Table& table) {
  for (const char* name : {"nvmlInit", "nvmlInit_v2", "nvmlInitWithFlags"})
    table.add_plain(name, [](Arguments&) { return ++starts, 0; });
  add(table, {"nvmlShutdown"}, [](Arguments&) { --starts; });
  table.add_plain("nvmlErrorString",
                  [](Arguments& in) { return reinterpret_cast<uint64_t>(text_of(kStatuses, in.take<int>()).meaning); });
  add(table, {"nvmlSystemGetDriverVersion"}, [](Arguments& in) { give_text(in, kDriverVersion); });
  add(table, {"nvmlSystemGetNVMLVersion"},
      [](Arguments& in) { give_text(in, fmt::format("{}.{}", kCudaVersion / 1000, kDriverVersion)); });
  add(table, {"nvmlSystemGetCudaDriverVersion", "nvmlSystemGetCudaDriverVersion_v2"},
      [](Arguments& in) { deref(in.take<int*>()) = kCudaVersion; });
  add(table, {"nvmlDeviceGetCount", "nvmlDeviceGetCount_v2"},
      [](Arguments& in) { deref(in.take<unsigned*>()) = device::run_options().devices; });
  add(table, {"nvmlDeviceGetHandleByIndex", "nvmlDeviceGetHandleByIndex_v2"}, [](Arguments& in) {
    give_device(in, [wanted = in.take<int>()](int index) { return index == wanted; }, Status::kInvalidValue);
  });
  add(table, {"nvmlDeviceGetHandleByUUID"}, [](Arguments& in) {
    const std::string_view wanted = &deref(in.take<const char*>());
    give_device(in, [&](int index) { return uuid_of(index) == wanted; }, own_status(kNotFound));
  });
  add(table, {"nvmlDeviceGetHandleByPciBusId", "nvmlDeviceGetHandleByPciBusId_v2"}, [](Arguments& in) {
    const std::optional<int> wanted = device::device_at_pci_address(&deref(in.take<const char*>()));
    give_device(in, [&](int index) { return index == wanted; }, own_status(kNotFound));
  });
}

void add_identity(Table& table) {
  add(table, {"nvmlDeviceGetName"}, [](Arguments& in) {
    take_device(in);
    give_text(in, device::posed_architecture().card);
  });
  add(table, {"nvmlDeviceGetUUID"}, [](Arguments& in) { give_text(in, uuid_of(take_device(in))); });
  add_number(table, {"nvmlDeviceGetIndex", "nvmlDeviceGetMinorNumber"}, [](int index) { return index; });
  add(table, {"nvmlDeviceGetCudaComputeCapability"}, [](Arguments& in) {
    take_device(in);
    deref(in.take<int*>()) = device::posed_architecture().number / 10;
    deref(in.take<int*>()) = device::posed_architecture().number % 10;
  });
  add(table, {"nvmlDeviceGetPciInfo_v2", "nvmlDeviceGetPciInfo_v3"}, [](Arguments& in) {
    struct PciInfo {
      std::array<char, 16> short_address;
      unsigned domain, bus, device, device_id, subsystem_id;
      std::array<char, 32> address;
    };
    const int index = take_device(in);
    PciInfo& info = deref(in.take<PciInfo*>()) = {.bus = static_cast<unsigned>(device::pci_bus(index))};
    std::ranges::copy(device::pci_address(index), info.short_address.begin());
    std::ranges::copy("0000" + device::pci_address(index), info.address.begin());
  });
}

void add_resources(Table& table) {
  add(table, {"nvmlDeviceGetMemoryInfo"}, [](Arguments& in) {
    const uint64_t used = used_bytes(take_device(in)), total = device::posed_architecture().memory_bytes;
    deref(in.take<std::array<uint64_t, 3>*>()) = {total, total - used, used};
  });
  add(table, {"nvmlDeviceGetMemoryInfo_v2"}, [](Arguments& in) {
    const uint64_t used = used_bytes(take_device(in)), total = device::posed_architecture().memory_bytes;
    auto& info = deref(in.take<std::array<uint64_t, 5>*>());
    info = {info[0], total, 0, total - used, used};  // the version of the structure, and nothing reserved
  });
  add(table, {"nvmlDeviceGetMaxClockInfo", "nvmlDeviceGetClockInfo"}, [](Arguments& in) {
    enum Clock : unsigned { NVML_CLOCK_GRAPHICS = 0, NVML_CLOCK_SM = 1, NVML_CLOCK_MEM = 2 };
    take_device(in);
    const auto clock = in.take<Clock>();
    require(clock <= NVML_CLOCK_MEM, {}, Status::kNotSupported);
    const device::Architecture& card = device::posed_architecture();
    deref(in.take<unsigned*>()) = (clock == NVML_CLOCK_MEM ? card.memory_clock_khz : card.clock_khz) / 1000;
  });
  // PyTorch insists on these when memory runs out. The lists are empty.
  add_number(table,
             {"nvmlDeviceGetComputeRunningProcesses", "nvmlDeviceGetComputeRunningProcesses_v2",
              "nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetGraphicsRunningProcesses",
              "nvmlDeviceGetGraphicsRunningProcesses_v2", "nvmlDeviceGetGraphicsRunningProcesses_v3"},
             [](int) { return 0; });
  add_number(table, {"nvmlDeviceGetMemoryBusWidth"}, [](int) { return device::posed_architecture().bus_bits; });
  add_number(table, {"nvmlDeviceGetComputeMode"}, [](int) { return 0; });  // NVML_COMPUTEMODE_DEFAULT
}

/// The cards are on PCI Express, and have no other link.
void add_links(Table& table) {
  add_number(table, {"nvmlDeviceGetCurrPcieLinkWidth", "nvmlDeviceGetMaxPcieLinkWidth"}, [](int) { return 16; });
  add_number(table, {"nvmlDeviceGetCurrPcieLinkGeneration", "nvmlDeviceGetMaxPcieLinkGeneration"}, [](int) {
    const int architecture = device::posed_architecture().number;
    return architecture >= 90 ? 5 : architecture >= 80 ? 4 : 3;
  });
  add(table, {"nvmlDeviceGetNvLinkState", "nvmlDeviceGetNvLinkCapability", "nvmlDeviceGetGpuFabricInfoV"},
      [](Arguments&) { throw Error::quiet(Status::kNotSupported); });
}

Table* make_table() {
  auto* made = new Table(status_code<kStatuses>, status_name<kStatuses>);
  // Real cards lack some sensors and links too. No kernel goes unchecked for it, so the run stays complete.
  made->otherwise = [](const std::string& name) -> uint64_t {
    report::process_sink().note(fmt::format("`{}` was answered with NVML_ERROR_NOT_SUPPORTED", name));
    return kUnsupported;
  };
  for (const auto add_some : {add_system, add_identity, add_resources, add_links}) add_some(*made);
  return made;
}

}  // namespace

Table& table() {
  static Table* const all = make_table();
  return *all;
}

}  // namespace wg::preload::libraries::nvml
