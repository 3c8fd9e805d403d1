// The memory check: bad accesses and frees, and failed assertions. The engine finds them, and this puts them in words.
#include <fmt/core.h>
#include <sys/mman.h>

#include "check/common/checked_launch.h"
#include "check/memory/steering.h"
#include "check/race/race_report.h"

namespace wg::check {
namespace {

using engine::Fault;
using ptx::Space;
using report::Finding;

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kNullRange = 1 << 20;

bool is_host_memory(uint64_t address) {
  unsigned char resident = 0;
  return mincore(std::bit_cast<void*>(address / kPageBytes * kPageBytes), 1, &resident) == 0;
}

std::string name_object(const Fault& fault) {
  if (fault.allocation != nullptr) return describe(*fault.allocation);
  const Fault::Object object = fault.object.value_or(Fault::Object());
  if (fault.space == Space::kLocal) return fmt::format("a local variable of {} bytes", object.size);
  if (fault.space == Space::kParam) return fmt::format("the kernel's parameters ({} bytes)", object.size);
  if (object.name.empty()) return "the block's shared memory";
  return fmt::format("`{}` ({} bytes of {}shared memory)", object.name, object.size, object.dynamic ? "dynamic " : "");
}

void describe_wild(const Fault& fault, const std::string& access, Finding& finding) {
  if (fault.space != Space::kGlobal) {
    finding.message = fmt::format("{} far outside {} memory", access, ptx::name_of(fault.space));
  } else if (fault.address < kNullRange) {
    finding.message = fmt::format("{} through a null pointer, at address {:#x}", access, fault.address);
  } else if (is_host_memory(fault.address)) {
    finding.message = fmt::format("{} of pageable host memory, which a kernel cannot reach", access);
    finding.help = "copy the data into memory from cudaMalloc, or allocate it with cudaMallocManaged or cudaMallocHost";
  } else {
    finding.message = fmt::format("{} at address {:#x}, which belongs to no allocation", access, fault.address);
  }
}

void describe_outside(const Fault& fault, Fault::Object object, const std::string& access, Finding& finding) {
  const auto size = static_cast<int64_t>(object.size);
  const std::string name = name_object(fault);
  if (object.offset < 0) {
    finding.message = fmt::format("{} {} bytes before the start of {}", access, -object.offset, name);
  } else if (object.offset < size) {
    finding.message =
        fmt::format("{} runs {} bytes over the end of {}", access, object.offset + fault.bytes - size, name);
  } else if (object.offset == size) {
    finding.message = fmt::format("{} just past the end of {}", access, name);
  } else {
    finding.message = fmt::format("{} {} bytes past the end of {}", access, object.offset - size, name);
  }
  finding.notes.push_back(fmt::format("the access is at byte offset {}", object.offset));
  if (object.dynamic && object.offset >= 0) {
    finding.help = fmt::format("the launch asks for {} bytes of dynamic shared memory, and this access needs {}", size,
                               object.offset + fault.bytes);
  }
}

Finding describe_fault(const LaunchFindings& findings, const Fault& fault) {
  const std::string access = fmt::format("{}-byte {}", fault.bytes, name_of(fault.use));
  Finding finding{.sites = {findings.site(name_of(fault.use), fault.where, access)}};
  const auto say = [&](std::string_view rest) { finding.message = fmt::format("{} {}", access, rest); };
  const int64_t offset = fault.object ? fault.object->offset : 0;
  switch (fault.kind) {
    case Fault::Kind::kOutside:
      fault.object ? describe_outside(fault, *fault.object, access, finding) : describe_wild(fault, access, finding);
      break;
    case Fault::Kind::kOverhang:
      describe_outside(fault, fault.object.value_or(Fault::Object()), access, finding);
      finding.severity = report::Severity::kWarning;
      finding.why = "the copy ends in the same aligned 16 bytes as the allocation, so a GPU cannot fault on it.";
      finding.notes.emplace_back("the bytes past the end are undefined, and to use them is an error");
      finding.help = "round the allocation's size up to 16 bytes, or give a tensor map the true extent";
      break;
    case Fault::Kind::kFreed:
      say(fmt::format("at byte {} of {}, which has been freed", offset, name_object(fault)));
      break;
    case Fault::Kind::kMisaligned:
      if (!fault.object) {
        say(fmt::format("in bulk has an address or size that is not a multiple of {}", fault.alignment));
        break;
      }
      say(fmt::format("at byte {} of {} is not aligned to {} bytes", offset, name_object(fault), fault.alignment));
      break;
    case Fault::Kind::kReadOnly:
      say(fmt::format("of {}, which kernels may only read", name_object(fault)));
      break;
    case Fault::Kind::kForbidden:
      say(fmt::format("of {} on device {}, which device {} has no access to", name_object(fault),
                      fault.allocation->device, findings.spec().gpu->ordinal));
      finding.help = "call cudaDeviceEnablePeerAccess, or launch the kernel on the device that owns the memory";
      break;
    case Fault::Kind::kWrongSpace:
      say(fmt::format("of {} memory by an instruction that cannot reach that space", ptx::name_of(fault.space)));
      break;
    case Fault::Kind::kDeadFrame:
      say("of a local variable of a function that has returned");
      break;
    case Fault::Kind::kNoSuchBlock:
      say(fmt::format("of the shared memory of a block outside this cluster of {}", findings.spec().cluster.volume()));
      break;
    case Fault::Kind::kExitedBlock:  // a race, reported as one
      break;
    case Fault::Kind::kStackOverflow:
      finding.message = fmt::format("the thread's stack overflows, {} calls deep", fault.address);
      finding.sites = {findings.site("call", fault.where, "call")};
      finding.help = fmt::format(
          "a kernel that recurses has a stack of {} bytes; raise that with cudaDeviceSetLimit(cudaLimitStackSize, "
          "bytes)",
          findings.spec().gpu->stack_bytes);
      break;
    case Fault::Kind::kBadTensorMap:
      finding.message = fmt::format("a tensor copy cannot run: {}", fault.object.value_or(Fault::Object()).name);
      finding.sites = {findings.site("copy", fault.where, "issued")};
      break;
    case Fault::Kind::kBadObject:
    case Fault::Kind::kDestroyedObject:
      finding.message = fault.text;
      finding.sites = {findings.site(name_of(fault.use), fault.where, "used")};
      if (fault.made != nullptr)
        finding.sites.push_back(
            {.role = "allocation", .label = fmt::format("made by {}", fault.made->call), .stack = fault.made->stack()});
      if (fault.destroyed != nullptr)
        finding.sites.push_back({.role = "free",
                                 .label = fmt::format("destroyed by {}", fault.destroyed->call),
                                 .stack = fault.destroyed->stack()});
      break;
    case Fault::Kind::kBadCall:
      finding.message =
          fmt::format("an indirect call or branch to {:#x}, which is no code of this kernel's module", fault.address);
      finding.sites = {findings.site("call", fault.where, "call")};
      if (is_host_memory(fault.address))
        finding.help = "this is a host address: take the function's address, or build the object, in device code";
      break;
  }
  if (fault.allocation != nullptr) add_life_story(finding.sites, *fault.allocation);
  return finding;
}

report::Kind kind_of(Fault::Kind kind) {
  if (kind == Fault::Kind::kMisaligned) return report::Kind::kMisaligned;
  if (kind == Fault::Kind::kBadTensorMap) return report::Kind::kApiError;
  if (kind == Fault::Kind::kDestroyedObject) return report::Kind::kUseAfterFree;
  return kind == Fault::Kind::kFreed || kind == Fault::Kind::kDeadFrame ? report::Kind::kUseAfterFree
                                                                        : report::Kind::kOutOfBounds;
}

/// What made the address wrong, where that is known.
void add_cause(const CheckedLaunch& launch, const Fault& fault, const std::optional<Finding>& wrap, Finding& finding) {
  std::vector<report::Site> sites;
  if (wrap) {
    sites = {wrap->sites.front()};
    finding.why = "the address is computed from an integer that has overflowed 32 bits.";
    finding.help = wrap->help;
  } else if (fault.instr != nullptr) {
    sites =
        sources_of_address(launch.process.memory, *fault.frame, *fault.instr, fault.where.thread % engine::kWarpSize);
  }
  finding.sites.insert(finding.sites.begin() + 1, sites.begin(), sites.end());
}

void report_fault(CheckedLaunch& launch, const Fault& fault) {
  LaunchFindings& findings = launch.findings;
  if (fault.kind == Fault::Kind::kExitedBlock) return report_early_exit(findings, fault.where, fault.use, fault.exit);
  if (findings.are_faults_excused(fault.where.site)) return;
  const uint64_t object = fault.allocation != nullptr ? object_key(*fault.allocation)
                          : fault.object              ? reinterpret_cast<uintptr_t>(fault.object->name.data())
                                                      : 0;
  const std::optional<Finding> wrap = findings.suspect_of(fault.where.site);
  findings.add({kind_of(fault.kind), object, fault.where.site, static_cast<uint64_t>(fault.kind)}, fault.where,
               fault.count, [&] {
                 Finding finding = describe_fault(findings, fault);
                 add_cause(launch, fault, wrap, finding);
                 return finding;
               });
}

void report_bad_free(LaunchFindings& findings, const engine::BadFree& free) {
  findings.add({report::Kind::kInvalidFree, 0, free.where.site}, free.where, 1, [&] {
    const memory::Allocation* allocation = free.allocation;
    Finding finding{.sites = {findings.site("free", free.where, "free")}};
    if (allocation == nullptr) {
      finding.message = fmt::format("a kernel frees address {:#x}, which did not come from malloc", free.address);
      return finding;
    }
    if (allocation->kind != memory::Kind::kHeap) {
      finding.message =
          fmt::format("a kernel frees {}, which did not come from malloc in a kernel", describe(*allocation));
    } else if (allocation->base != free.address) {
      finding.message = fmt::format("a kernel frees a pointer to byte {} of {}, not to its start",
                                    static_cast<int64_t>(free.address - allocation->base), describe(*allocation));
    } else {
      finding.message = fmt::format("a kernel frees {} a second time", describe(*allocation));
    }
    add_life_story(finding.sites, *allocation);
    return finding;
  });
}

void report_assertion(LaunchFindings& findings, engine::Where where, uint32_t count, std::string_view condition) {
  findings.add({report::Kind::kAssertion, 0, where.site}, where, count, [&] {
    if (condition.empty())
      return Finding{.message = "the kernel stops at a trap", .sites = {findings.site("assertion", where, "reached")}};
    return Finding{.message = fmt::format("the assertion `{}` fails", condition),
                   .sites = {findings.site("assertion", where, "failed")}};
  });
}

class FaultCheck final : public engine::LaunchObserver {
 public:
  explicit FaultCheck(CheckedLaunch& launch) : launch_(launch) {}

 private:
  bool on_fault(const engine::Fault& fault) override {
    if (launch_.checks.memory) report_fault(launch_, fault);
    return launch_.checks.memory;
  }

  void on_bad_free(const engine::BadFree& free) override {
    if (launch_.checks.memory) report_bad_free(launch_.findings, free);
  }

  void on_assertion(engine::Where where, uint32_t count, std::string_view condition) override {
    if (launch_.process.options.checks.api) report_assertion(launch_.findings, where, count, condition);
  }

  CheckedLaunch& launch_;
};

}  // namespace

LaunchCheck observe_faults(CheckedLaunch& launch) { return std::make_unique<FaultCheck>(launch); }

}  // namespace wg::check
