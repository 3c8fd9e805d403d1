// Which versions of CUDA, host compilers, drivers, GPU architectures and PyTorch go together. The tables are for
// what no installed tool can be asked. Every look-up returns nothing, not a guess, outside what they cover.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/arch.h"

namespace wg::builds {

/// A dotted version, with absent parts as 0. A default one means "not known".
struct Version {
  int major = 0, minor = 0, patch = 0;

  /// Reads the numbers at the start of `text`: "12.4", "2.5.1+cu121", "580.65.06".
  static std::optional<Version> parse(std::string_view text);
  /// From the form of CUDA_VERSION and cuDriverGetVersion: 12040 is 12.4.
  static constexpr Version from_cuda_number(int number) { return {number / 1000, number % 1000 / 10}; }

  constexpr Version release() const { return {major, minor}; }
  /// "12.4", or "12.4.1" if there is a patch level.
  std::string text() const;

  constexpr explicit operator bool() const { return *this != Version{}; }
  friend constexpr auto operator<=>(const Version&, const Version&) = default;
};

struct Toolkit {
  Version cuda;
  int newest_gcc = 0, newest_clang = 0;  // major versions
  int oldest_msc = 0, newest_msc = 0;    // _MSC_VER; 0: not known
  Version ptx;                           // the PTX ISA that it writes
  std::string_view driver;               // the Linux driver of its first release; empty: not known
};

/// Oldest first.
std::span<const Toolkit> toolkits();
/// Looks at the major and minor version only. Null if the release is not in the table.
const Toolkit* find_toolkit(Version cuda);

enum class HostCompiler : uint8_t { kGcc, kClang, kMsvc };
/// The oldest toolkit that accepts this major version of gcc or clang, or this _MSC_VER. Null if none does.
const Toolkit* oldest_toolkit_accepting(HostCompiler compiler, int version);
/// The oldest toolkit that writes and reads this PTX ISA. Null if none does.
const Toolkit* oldest_toolkit_with_ptx(Version ptx);
/// The newest toolkit whose PTX this Linux driver can compile. Null if the driver is older than all.
const Toolkit* newest_toolkit_for_driver(Version driver);
/// The least Linux driver that runs machine code from this toolkit: 525 for any 12.x. 0 if not known.
int least_driver(Version cuda);
/// What nvcc builds for without -arch: 52 or 75. 0 if not known.
int default_arch(Version cuda);

struct ArchSupport {
  int number = 0;
  Version first, last;    // toolkits; no `last` while the newest still accepts it
  std::string_view gpus;  // well-known cards, for people; may be empty
};

/// Plain targets, in ascending order.
std::span<const ArchSupport> architectures();
/// With `first` raised where a suffix came later than the plain target. Nothing for a target that never existed.
std::optional<ArchSupport> find_arch(Arch arch);

struct TorchRelease {
  Version torch;
  std::string_view cuda_builds;  // of the official wheels, for people: "11.8, 12.1"
  int cxx_standard = 0;
};

/// Oldest first.
std::span<const TorchRelease> torch_releases();
/// Looks at the major and minor version only. Null if the release is not in the table.
const TorchRelease* find_torch(Version torch);
/// Whether there is an official wheel of this PyTorch for this CUDA release.
bool has_official_build(const TorchRelease& release, Version cuda);
/// _GLIBCXX_USE_CXX11_ABI of the official Linux x86-64 wheel. Builds by conda-forge and NVIDIA may differ.
bool official_wheel_has_cxx11_abi(Version torch, Version cuda);

}  // namespace wg::builds
