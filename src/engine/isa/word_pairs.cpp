#include "engine/isa/word_pairs.h"

#include "engine/isa/lane_handlers.h"

namespace wg::engine {
namespace {

uint64_t pack_words(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }
std::pair<uint32_t, uint32_t> unpack_words(uint64_t both) { return {both, both >> 32}; }

}  // namespace

Operation& emit_join(FunctionBuilder& builder, Reg whole, WordPair words) {
  return builder.emit(simd<pack_words>(), kMove, {whole}, {words[0], words[1]});
}

Operation& emit_split(FunctionBuilder& builder, WordPair words, Reg whole) {
  return builder.emit(simd<unpack_words>(), kMove, {words[0], words[1]}, {whole});
}

bool is_join(const Operation& op) { return op.handler == simd<pack_words>(); }
bool is_split(const Operation& op) { return op.handler == simd<unpack_words>(); }

}  // namespace wg::engine
