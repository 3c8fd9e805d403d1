#include "engine/analysis.h"

#include "engine/passes/decode.h"
#include "engine/passes/kernel_layout.h"

namespace wg::engine {
namespace {

Listing listing_of(KernelLayout& layout, const KernelLayout::Reached& function) {
  FunctionBuilder builder(layout, *function.definition, function.body);
  std::deque<std::string> refusals;
  decode(builder, refusals);
  return std::move(builder.listing());
}

}  // namespace

Effects effects_of(const ptx::Linker& linker, const ptx::Definition& kernel) {
  KernelLayout layout(linker, kernel, nullptr);
  Effects effects;
  for (const KernelLayout::Reached& function : layout.functions()) effects |= listing_of(layout, function).effects();
  return effects;
}

PointerUse use_of_pointer(const ptx::Linker& linker, const ptx::Definition& kernel, size_t parameter, uint32_t offset) {
  if (!kernel.function->body || parameter >= kernel.function->parameters.size()) return PointerUse::kUnknown;
  KernelLayout layout(linker, kernel, nullptr);
  const uint32_t start = layout.kernel().parameters[parameter].offset;
  return use_of_pointer(listing_of(layout, layout.functions().front()), start, start + offset);
}

}  // namespace wg::engine
