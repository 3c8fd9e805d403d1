#include "device/code/registers.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <charconv>

#include "binary/mapped_file.h"
#include "device/code/cubin.h"
#include "device/code/image_parts.h"
#include "device/code/ptx_choice.h"
#include "device/code/tool.h"
#include "device/model/architecture.h"
#include "engine/ir/program.h"
#include "memory/storage.h"
#include "ptx/linker.h"
#include "support/error.h"
#include "support/file_descriptor.h"

namespace wg::device {
namespace {

constexpr uint32_t kMostRegisters = 255, kAssumedRegisters = 32;
// A block of any size fits with 64 registers. A kernel below either figure is too far from that to be worth a compile.
constexpr uint32_t kFewRegisters = 40;
constexpr size_t kFewOperations = 64;

/// The value of ptxas's option `maxrregcount`, which a fatbin keeps beside its PTX for the driver. 0 if there is none.
uint32_t limit_in(std::string_view text) {
  const size_t at = text.rfind(kRegisterLimitOption);
  uint32_t limit = 0;
  if (at == std::string_view::npos) return limit;
  text.remove_prefix(std::min(text.size(), at + kRegisterLimitOption.size() + 1));
  std::from_chars(text.data(), text.data() + text.size(), limit);
  return limit;
}

uint32_t limit_of(const Code& code) {
  uint32_t limit = code.most_registers;
  for (const std::string& text : code.ptx) limit = std::max(limit, limit_in(text));
  for (const binary::Bytes fatbin : code.fatbins) limit = std::max(limit, limit_in(device::text_of(fatbin)));
  return limit;
}

/// 0 if there is no ptxas, or it cannot compile the unit.
uint32_t ask_ptxas(const ptx::Unit& unit, const std::string& kernel, int architecture, uint32_t limit) try {
  const FileDescriptor input(memfd_create("ptx", MFD_CLOEXEC)), output(memfd_create("cubin", MFD_CLOEXEC));
  if (!input || !output || !write_all(input.get(), unit.text())) return 0;
  std::vector<std::string> words = {"ptxas",           fmt::format("-arch=sm_{}", Arch::fullest(architecture).text()),
                                    "--entry",         kernel,
                                    "/proc/self/fd/0", "-o",
                                    "/proc/self/fd/1"};
  if (limit != 0) words.push_back(fmt::format("-{}={}", kRegisterLimitOption, limit));
  pid_t pid = 0;
  if (start_tool(std::move(words), output.get(), pid, input.get()) != 0) return 0;
  while (waitpid(pid, nullptr, 0) < 0 && errno == EINTR) {
  }
  std::unordered_map<std::string, uint32_t> counts;
  read_register_counts(binary::MappedFile(fmt::format("/proc/self/fd/{}", output.get())).bytes(), counts);
  return counts[kernel];
} catch (const InputError&) {
  return 0;
}

size_t operations_of(const engine::Kernel& kernel) {
  size_t count = 0;
  for (const engine::Function& function : kernel.program().functions) count += function.code.size();
  return count;
}

}  // namespace

uint32_t registers_that_fit(uint64_t threads, uint32_t blocks) {
  // Each of an SM's four partitions holds whole warps, and gives each thread its registers in eights.
  const uint64_t warps =
      memory::round_up(std::max<uint64_t>(threads, 1), kWarpThreads) / kWarpThreads * std::max(blocks, 1U);
  const uint64_t each = kRegistersPerSm / kWarpThreads / memory::round_up(warps, 4);
  return std::clamp<uint32_t>(memory::round_down(each, 8), 8, kMostRegisters);
}

void RegisterCounts::read(const Code& code, int architecture) {
  // Only the PTX is run, so a cubin in a form that we do not know is no obstacle.
  try {
    if (!code.cubin.empty()) read_register_counts(code.cubin, exact_);
  } catch (const InputError&) {
    exact_.clear();
  }
  for (const binary::Bytes fatbin : code.linked.empty() ? code.fatbins : std::vector{code.linked}) try {
      std::vector<binary::FatbinEntry> entries = binary::read_fatbin(fatbin);
      std::erase_if(entries, [](const auto& entry) { return entry.kind != binary::FatbinEntry::Kind::kCubin; });
      if (entries.empty()) continue;
      const binary::FatbinEntry* own = best_entry(entries, binary::FatbinEntry::Kind::kCubin, architecture);
      const auto nearest = std::ranges::min_element(
          entries, {}, [&](const auto& entry) { return std::abs(entry.arch.number - architecture); });
      const std::string bytes = (own != nullptr ? *own : *nearest).contents();
      read_register_counts({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()},
                           own != nullptr ? exact_ : other_gpu_);
    } catch (const InputError&) {
      continue;
    }
}

Registers RegisterCounts::of(const Code& code, const engine::Module& module, const engine::Kernel& kernel,
                             int architecture) {
  if (!std::exchange(has_read_, true)) read(code, architecture);
  const engine::KernelInfo& info = kernel.info();
  if (const uint32_t count = exact_[info.name]; count != 0) return {count};

  const std::optional<Dim3> bound = info.required_threads ? info.required_threads : info.max_threads;
  uint32_t most = bound ? registers_that_fit(bound->volume(), info.min_blocks_per_sm) : kMostRegisters;
  if (info.max_registers != 0) most = std::min(most, info.max_registers);
  const ptx::Definition& source = *module.linker().find(info.name);
  // A kernel that moves registers between its warps gets all that its bound allows.
  if (source.function->body.value_or("").find("setmaxnreg") != std::string_view::npos) return {most};

  const uint32_t other = other_gpu_[info.name];
  const bool is_small = other != 0 ? other <= kFewRegisters : operations_of(kernel) < kFewOperations;
  const bool always_fits = bound || most <= registers_that_fit(kMostBlockThreads);
  Registers registers{std::min(other != 0 ? other : kAssumedRegisters, most)};
  if (is_small || always_fits) return registers;
  if (!limit_) limit_ = limit_of(code);
  registers.asked =
      std::async(std::launch::deferred, ask_ptxas, std::cref(*source.unit), info.name, architecture, *limit_);
  return registers;
}

}  // namespace wg::device
