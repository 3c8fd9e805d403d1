#include "engine/simt/non_finite.h"

#include "engine/simt/observer.h"

namespace wg::engine {

const Instr* finish_non_finite(Context& context, const Instr* instr) {
  const void* cells = context.non_finite_cells;
  for (Observer& observer : observers_of(context, Event::kNonFinite)) observer.on_non_finite(context, *instr, cells);
  const Row result = instr->op[0];
  if (result.width() == Width::k64) {
    write_row(context.row<uint64_t>(result), static_cast<const uint64_t*>(cells), context.active);
  } else {
    write_row(context.row<uint32_t>(result), static_cast<const uint32_t*>(cells), context.active);
  }
  return instr + 1;
}

}  // namespace wg::engine
