#include "device/model/intent.h"

namespace wg::device {
namespace {

/// A pointer, so that it stays usable in the thread's destructors. Null until the thread says something.
thread_local check::Intent* intent_of_thread = nullptr;

}  // namespace

check::Intent& thread_intent() {
  if (intent_of_thread == nullptr) intent_of_thread = new check::Intent;
  return *intent_of_thread;
}

std::shared_ptr<const check::Intent> current_intent() {
  const check::Intent& said = intent_of_thread != nullptr ? *intent_of_thread : check::kNoIntent;
  if (said.views.empty() && !said.permissions && !expects_overflow) return nullptr;
  auto intent = std::make_shared<check::Intent>(said);
  intent->expects_overflow = expects_overflow;
  return intent;
}

}  // namespace wg::device
