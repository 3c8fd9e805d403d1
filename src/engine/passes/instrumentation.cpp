#include "engine/passes/instrumentation.h"

#include <algorithm>
#include <mutex>
#include <vector>

namespace wg::engine {
namespace {

struct Instrumenters {
  std::mutex mutex;
  std::vector<Instrumenter> all;
};

Instrumenters& instrumenters() {
  static auto* const only = new Instrumenters;  // the program's own destructors may still load kernels
  return *only;
}

}  // namespace

void add_instrumenter(Instrumenter instrumenter) {
  const std::scoped_lock lock(instrumenters().mutex);
  if (std::ranges::count(instrumenters().all, instrumenter) == 0) instrumenters().all.push_back(instrumenter);
}

void instrument(const DecodedFunction& function) {
  const std::scoped_lock lock(instrumenters().mutex);
  for (const Instrumenter instrumenter : instrumenters().all) instrumenter(function);
}

}  // namespace wg::engine
