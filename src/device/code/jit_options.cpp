#include "device/code/jit_options.h"

#include <algorithm>
#include <span>
#include <utility>

#include "device/code/registers.h"
#include "device/model/status.h"
#include "support/error.h"

namespace wg::device {
namespace {

enum class JitEffect : uint8_t {
  kRegisters,  // it limits the registers of a thread
  kThreads,    // the same, by the size of a block that must fit
  kLogSize,    // it follows its buffer's number
  kTime,
  kSymbols,
  kHarmless,
};

constexpr JitEffect kTunes = JitEffect::kHarmless;       // it changes only the machine code, which does not run
constexpr JitEffect kOnlyForLto = JitEffect::kHarmless;  // it concerns LTO-IR, which is refused by name
constexpr JitEffect kPartOfNext = JitEffect::kHarmless;  // an option with a size or a count goes with it

// Every option of CUDA 13.5, in the order of their numbers. The names come after CU_JIT_.
constexpr std::pair<const char*, JitEffect> kJitOptions[] = {
    {"MAX_REGISTERS", JitEffect::kRegisters},
    {"THREADS_PER_BLOCK", JitEffect::kThreads},
    {"WALL_TIME", JitEffect::kTime},
    {"INFO_LOG_BUFFER", kPartOfNext},
    {"INFO_LOG_BUFFER_SIZE_BYTES", JitEffect::kLogSize},
    {"ERROR_LOG_BUFFER", kPartOfNext},
    {"ERROR_LOG_BUFFER_SIZE_BYTES", JitEffect::kLogSize},
    {"OPTIMIZATION_LEVEL", kTunes},
    {"TARGET_FROM_CUCONTEXT", kTunes},
    {"TARGET", kTunes},
    {"FALLBACK_STRATEGY", kTunes},
    {"GENERATE_DEBUG_INFO", kTunes},
    {"LOG_VERBOSE", kTunes},
    {"GENERATE_LINE_INFO", kTunes},
    {"CACHE_MODE", kTunes},
    {"NEW_SM3X_OPT", kTunes},
    {"FAST_COMPILE", kTunes},
    {"GLOBAL_SYMBOL_NAMES", kPartOfNext},
    {"GLOBAL_SYMBOL_ADDRESSES", kPartOfNext},
    {"GLOBAL_SYMBOL_COUNT", JitEffect::kSymbols},
    {"LTO", kOnlyForLto},
    {"FTZ", kOnlyForLto},
    {"PREC_DIV", kOnlyForLto},
    {"PREC_SQRT", kOnlyForLto},
    {"FMA", kOnlyForLto},
    {"REFERENCED_KERNEL_NAMES", kOnlyForLto},
    {"REFERENCED_KERNEL_COUNT", kOnlyForLto},
    {"REFERENCED_VARIABLE_NAMES", kOnlyForLto},
    {"REFERENCED_VARIABLE_COUNT", kOnlyForLto},
    {"OPTIMIZE_UNUSED_DEVICE_VARIABLES", kOnlyForLto},
    {"POSITION_INDEPENDENT_CODE", kTunes},
    {"MIN_CTA_PER_SM", kTunes},
    {"MAX_THREADS_PER_BLOCK", JitEffect::kThreads},
    {"OVERRIDE_DIRECTIVE_VALUES", kTunes},
    {"SPLIT_COMPILE", kTunes},
    {"BINARY_LOADER_THREAD_COUNT", kTunes},
};

void empty_log(std::span<const int> options, void** values, size_t size_at) {
  const auto buffer = std::ranges::find(options, options[size_at] - 1);
  if (std::exchange(values[size_at], nullptr) == nullptr || buffer == options.end()) return;
  if (auto* text = static_cast<char*>(values[buffer - options.begin()])) *text = '\0';
}

}  // namespace

void apply_jit_options(Code& code, unsigned count, const int* options, void** values) {
  require(count == 0 || (options != nullptr && values != nullptr), "the options or their values are null");
  for (unsigned index = 0; index < count; ++index) {
    require(options[index] >= 0 && options[index] < std::ssize(kJitOptions),
            "there is no such option of the JIT compiler");
    const JitEffect effect = kJitOptions[options[index]].second;
    const auto number = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(values[index]));
    if (effect == JitEffect::kLogSize) empty_log({options, count}, values, index);
    if (effect == JitEffect::kTime) values[index] = nullptr;
    if (number == 0) continue;
    if (effect == JitEffect::kRegisters) code.most_registers = number;
    if (effect == JitEffect::kThreads && code.most_registers == 0) code.most_registers = registers_that_fit(number);
    if (effect == JitEffect::kSymbols)
      throw Unsupported("CU_JIT_GLOBAL_SYMBOL_NAMES, which binds symbols to addresses, is not supported");
  }
}

}  // namespace wg::device
