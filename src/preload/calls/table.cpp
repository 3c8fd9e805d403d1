#include "preload/calls/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace wg::preload::calls {
namespace {

constexpr int kFirstMajor = 12;

}  // namespace

Name in_12(Name name) {
  name.major = 12;
  return name;
}

Name in_13(Name name) {
  name.major = 13;
  return name;
}

const Implementation* Implementations::find(const Invocation& invocation) const {
  const Implementation& found = of(invocation.row()).by_major[invocation.major() - kFirstMajor];
  return found.body != nullptr ? &found : nullptr;
}

std::string Implementations::parameter_counts() const {
  std::string text;
  for (const Row& row : rows()) {
    const auto& [in_12, in_13] = of(row).by_major;
    if (in_13.body != nullptr) text += fmt::format("{} {} {}\n", row.name, in_12.parameters, in_13.parameters);
  }
  return text;
}

void Implementations::insert(Name name, Implementation implementation) {
  const Row* row = find_row(name.text);
  if (row == nullptr || (row->*mode_).kind != Handling::Kind::kModelled) {
    faults_ += fmt::format("{} has code, and no row that says MODELLED\n", name.text);
    return;
  }
  for (int major = kFirstMajor; Implementation& each : of(*row).by_major) {
    if ((name.major == 0 || name.major == major) && std::exchange(each, implementation).body != nullptr)
      faults_ += fmt::format("{} is added twice for CUDA {}\n", name.text, major);
    ++major;
  }
}

void Implementations::complete() {
  for (const Row& row : rows()) {
    const Handling& handling = row.*mode_;
    OfRow& own = of(row);
    own.shown_name = plain_name(row.name);
    if (const Row* other = handling.kind == Handling::Kind::kSameAs ? find_row(handling.text) : nullptr)
      own.by_major.fill(of(*other).by_major[handling.major - kFirstMajor]);
    const bool needs_code = handling.kind == Handling::Kind::kModelled || handling.kind == Handling::Kind::kSameAs;
    if (needs_code && std::ranges::count(own.by_major, nullptr, &Implementation::body) != 0)
      faults_ += fmt::format("{} lacks the code that its row promises\n", row.name);
  }
}

}  // namespace wg::preload::calls
