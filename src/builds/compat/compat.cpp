#include "builds/compat/compat.h"

#include <algorithm>
#include <charconv>

namespace wg::builds {
namespace {

/// Takes a number without a sign from the front of `text`.
bool take_number(std::string_view& text, int& number) {
  if (text.starts_with('-')) return false;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return false;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return true;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <class Row, class Test>
const Row* first_row(std::span<const Row> rows, Test test) {
  const auto found = std::ranges::find_if(rows, test);
  return found == rows.end() ? nullptr : &*found;
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  Version version;
  if (!take_number(text, version.major)) return std::nullopt;
  if (take(text, ".") && take_number(text, version.minor) && take(text, ".")) take_number(text, version.patch);
  return version;
}

std::string Version::text() const {
  const std::string head = std::to_string(major) + "." + std::to_string(minor);
  return patch == 0 ? head : head + "." + std::to_string(patch);
}

const Toolkit* find_toolkit(Version cuda) {
  return first_row(toolkits(), [&](const Toolkit& row) { return row.cuda == cuda.release(); });
}

const Toolkit* oldest_toolkit_accepting(HostCompiler compiler, int version) {
  return first_row(toolkits(), [&](const Toolkit& row) {
    if (compiler == HostCompiler::kMsvc) return row.oldest_msc <= version && version <= row.newest_msc;
    return version <= (compiler == HostCompiler::kGcc ? row.newest_gcc : row.newest_clang);
  });
}

const Toolkit* oldest_toolkit_with_ptx(Version ptx) {
  return first_row(toolkits(), [&](const Toolkit& row) { return row.ptx >= ptx; });
}

const Toolkit* newest_toolkit_for_driver(Version driver) {
  const Toolkit* newest = nullptr;
  for (const Toolkit& row : toolkits()) {
    const std::optional<Version> needed = Version::parse(row.driver);
    if (needed && needed->major <= driver.major) newest = &row;
  }
  return newest;
}

std::optional<ArchSupport> find_arch(Arch arch) {
  const ArchSupport* row = first_row(architectures(), [&](const ArchSupport& at) { return at.number == arch.number; });
  if (row == nullptr || !arch.has_valid_suffix()) return std::nullopt;
  ArchSupport support = *row;
  if (arch.suffix != 0) support.first = std::max(support.first, arch.suffix == 'a' ? Version{12, 0} : Version{12, 9});
  return support;
}

const TorchRelease* find_torch(Version torch) {
  return first_row(torch_releases(), [&](const TorchRelease& row) { return row.torch == torch.release(); });
}

bool has_official_build(const TorchRelease& release, Version cuda) {
  return release.cuda_builds.find(cuda.release().text()) != std::string_view::npos;
}

}  // namespace wg::builds
