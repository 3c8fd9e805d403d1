// What is known of the kernels behind the driver's handles.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "check/stream/reaches.h"
#include "device/code/code.h"
#include "engine/analysis.h"
#include "engine/module.h"
#include "gpu/driver.h"
#include "support/arch.h"
#include "support/likeness.h"

namespace wg::gpu {

/// The architecture as which the engine runs the kernels of a GPU. For a new one that it does not know, that is sm_90.
inline int engine_architecture(int gpu) { return is_posable(Arch{gpu}) ? gpu : std::min(gpu, 90); }

/// The code of a module or library. Nothing is decompressed or parsed until a check needs it.
class Image {
 public:
  using Units = std::shared_ptr<const std::vector<std::string>>;

  /// From what cuModuleLoadData takes. It is copied, unless it is part of a loaded object.
  explicit Image(const void* data);
  explicit Image(std::string path) : origin(path), path_(std::move(path)) {}

  /// Null if it has no PTX that the engine can read.
  const ptx::Linker* linker(int architecture);
  /// The same PTX, with sources that were compiled from memory put where a report finds them.
  Units units(int architecture, binary::HostStack caller);
  void unload() { *this = Image(std::string()); }

  std::string origin;  // the file that it is in; may be empty

 private:
  std::vector<std::string> read(int architecture);

  const void* lasting_ = nullptr;
  std::string path_;
  device::Code code_;
  std::optional<std::unique_ptr<ptx::Linker>> linker_;
  Units units_;
};

class Kernel final : public check::PointerUses, public std::enable_shared_from_this<Kernel> {
 public:
  engine::PointerUse use_at(uint32_t parameter_offset) override;
  engine::Effects effects() override;
  /// Null if it has no PTX.
  const ptx::Definition* definition() const;
  /// Whether that is what the GPU's code was compiled from. PTX for an older GPU may be other code, for other grids.
  bool has_own_ptx() const;
  /// The number of the parameter that holds this byte.
  size_t parameter_at(uint32_t offset) const;
  /// As the demangled name spells it. Empty if it does not.
  std::string_view type_of(size_t parameter) const;

  uint64_t id = 0;
  engine::KernelInfo info;  // only its names and parameters
  int architecture = 0;
  int ptx_architecture = 0;      // of the PTX that the GPU's code came from; 0 if the driver does not say
  std::shared_ptr<Image> image;  // null if its loading was not seen
  bool in_library = false;       // its handle is a CUkernel, and no CUfunction
  uint64_t* launches = nullptr;  // of all kernels with its short name
  bool was_followed = false;     // the model has heard of one of its launches
  bool is_suspect = false;       // it was one of several that may have changed a canary
  std::optional<bool> selected;  // for deep checks
  uint64_t deep_checks = 0, launches_at_deep_check = 0;  // see deep_budget.h
  bool has_run_on_engine = false;
  /// Where its parameters have held a stale pointer that it did not follow.
  std::set<uint32_t> idle_words;

 private:
  std::map<uint32_t, engine::PointerUse> uses_;
  std::optional<engine::Effects> effects_;
};

using KernelPtr = std::shared_ptr<Kernel>;

class Kernels {
 public:
  /// Null for a handle that the driver does not know. It lasts for ever.
  Kernel* find(CUfunction handle, int architecture);

  /// `handle` is a module or a library.
  void loaded(const void* handle, std::shared_ptr<Image> image) { images_[handle] = std::move(image); }
  void is_part_of(CUmodule module, CUlibrary library);
  void is_instance_of(CUfunction function, CUkernel kernel) { instances_[function] = kernel; }
  void unloaded(const void* handle);
  /// The handles of functions may be used again for others.
  void forget_handles() {
    by_handle_.clear();
    quick_ = {};
  }

 private:
  KernelPtr describe(CUfunction handle, int architecture);

  std::unordered_map<const void*, std::shared_ptr<Image>> images_;
  std::unordered_map<CUfunction, CUkernel> instances_;
  std::vector<KernelPtr> all_;
  std::unordered_map<CUfunction, Kernel*> by_handle_;
  ByLikeness<Kernel*> quick_;  // the same
  std::map<std::string, uint64_t> launches_;
  uint64_t count_ = 0;
};

}  // namespace wg::gpu
