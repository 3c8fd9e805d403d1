// The entry point of a target in the `fuzz` build.
#include <cstdint>

#include "fuzz/target.h"
#include "support/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    wg::fuzz::try_input({reinterpret_cast<const char*>(data), size});
  } catch (const wg::InputError& error) {
    wg::fuzz::require(*error.what() != 0, "a refusal gives no reason");
  } catch (const wg::Unsupported& error) {
    wg::fuzz::require(*error.what() != 0, "a refusal gives no reason");
  }
  return 0;
}
