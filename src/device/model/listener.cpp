#include "device/model/listener.h"

#include <vector>

namespace wg::device {
namespace {

std::vector<Listener*>& subscribers() {
  static auto* const all = new std::vector<Listener*>;
  return *all;
}

}  // namespace

void subscribe(Listener& listener) { subscribers().insert(subscribers().begin(), &listener); }

const std::vector<Listener*>& listeners() { return subscribers(); }

}  // namespace wg::device
