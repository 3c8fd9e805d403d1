#include "engine/simt/non_finite.h"

#include "engine/simt/observer.h"

namespace wg::engine {

void tell_non_finite(Context& context, const Instr* instr, const void* cells) {
  for (Observer& observer : observers_of(context, Event::kNonFinite)) observer.on_non_finite(context, *instr, cells);
}

}  // namespace wg::engine
