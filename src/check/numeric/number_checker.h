// Follows NaNs, infinities and wrapped integers from the instruction that made them to where they do harm.
//
// Making one is no bug by itself. A sigmoid passes through an infinity on its way to 0, a padded row divides 0 by 0 and
// is then dropped, and a hash wraps by design. So, as with undefined values (init/init_checker.h), the value gets a
// mark, the mark travels with it, and a finding comes only where it has an effect.
//
//     float sum = 0;                   // the row is empty
//     float mean = sum / count;        // 0 / 0: a NaN is born, and marked with this place
//     out[row] = count ? mean : 0;     // selected away, so silent. Without the test it reaches the host
//
// NaNs and infinities (non_finite.cpp). An operation gives birth if it makes an infinity of finite operands, or a NaN
// of operands that are no NaNs. The engine's handlers notice that. A mark lasts only while the value stays non-finite.
//
// Wraps (wraps.cpp). PTX does not say whether a sum or a product is signed, so a wrap is first only noted, with the
// upper half that 64 bits would have had. It vanishes if later sums undo it, or if the bits are used as unsigned ones.
// It is *spoiled* once a signed operation takes it at face value. wrap_probes.cpp picks the operations to watch.
//
// A warp runs at full speed until it has a mark, and is then traced until its registers are clean again. Tracing is
// slow, so beyond the first values from each place a worker follows only as many as keep that cost bounded.
//
// A change here must keep two things true:
// - A warp that is not traced has no mark in any register.
// - Every write to memory clears the marks that were there, even in a launch that is not checked.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "check/init/shadow_mover.h"
#include "check/init/shadowed_access.h"
#include "check/init/tensor_shadow.h"
#include "check/numeric/marks.h"

namespace wg::check {

class NumberChecker;

/// In a wrapped value's shadow, `unknown` is its true value less the one in the register, in units of 2^32.
struct NumberShadow : RegisterShadow {
  static NumberShadow& of(engine::Frame& frame) { return frame.attached.get<NumberShadow>(); }
};

struct NumberBlock {
  NumberChecker* checker = nullptr;
  bool followed = false;
  // These are empty until they get a mark.
  FlatShadow shared;
  TensorShadow tensor_memory;
  std::vector<FlatShadow> stacks;  // of each warp
};

/// One worker's part.
class NumberChecker final : public engine::Observer {
 public:
  explicit NumberChecker(CheckedLaunch& launch);

  /// Null if the running block is not followed.
  static NumberChecker* of(const engine::Context& context);

  // For the probes.

  /// The 32-bit operation is about to run, and may overflow in some lane.
  void on_wrap(engine::Context& context, const engine::Instr& instr, Origin flags);
  /// Before and after a matrix product.
  void watch_product(engine::Context& context, const engine::Instr& product, bool has_run);

  /// Whether this is the first time that the worker asks it of the site.
  bool is_new(engine::Site probe) { return predicted_.insert(probe).second; }
  LaunchFindings& findings() const { return launch_.findings; }

  bool has_births() const { return !birthplaces_.empty(); }
  /// The launch has an error, of which its values may be mere consequences.
  void disown_births();

  /// The ranges of host-visible allocations, by their base, that have been given marks.
  const std::map<memory::Address, std::pair<uint64_t, uint64_t>>& exposed() const { return exposed_; }

 private:
  using Mark = RegisterShadow::Value;
  using Marks = std::array<Mark, engine::kWarpSize>;

  /// What the worker knows of the births at one place.
  struct Birthplace {
    Origin origin = 0;
    uint32_t count = 0;
  };

  static NumberBlock& state_of(const engine::Block& block) { return *block.attached.find<NumberBlock>(); }

  // In number_checker.cpp.
  bool on_block_start(engine::Block& block) override;
  void on_frame(engine::Warp& warp, engine::Frame& frame, engine::LaneMask lanes) override;
  void on_operation(engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                    engine::Site site) override;
  void on_row_copy(engine::Frame& to, engine::Row to_row, engine::Frame& from, engine::Row from_row,
                   engine::LaneMask lanes) override;
  void follow_effect(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail);
  /// Whether the cost so far allows following one more value from this place.
  bool may_follow(const engine::Context& context, const engine::Instr& instr);
  /// The origin of a value that the lane makes now. `describe` gives the finding's kind, its message and its help, and
  /// a note that says how the value came about.
  Origin give_birth(engine::Context& context, const engine::Instr& instr, unsigned lane, uint32_t variant,
                    FunctionRef<report::Finding()> describe);
  void report(const engine::Context& context, const engine::Instr& instr, unsigned lane, Origin origin,
              std::string_view reaches);
  void trace(engine::Context& context) const;
  bool traces(const engine::Warp& warp) const { return (warp.traced_by & self()) != 0; }

  // In non_finite.cpp.
  void on_non_finite(engine::Context& context, const engine::Instr& instr, const void* cells) override;
  void on_tensor_overflow(engine::Context& context, const engine::TensorOverflow& overflow) override;
  /// `lanes` have a marked NaN or infinity among their sources.
  void follow_non_finite(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                         engine::LaneMask lanes, Marks& results);
  void watch_atomic(engine::Context& context, const engine::Access& access, bool has_run);

  // In wraps.cpp.
  Mark follow_wrap(const engine::Context& context, const engine::Instr& instr, const engine::Detail& detail,
                   unsigned lane);
  Mark follow_sum(const engine::Context& context, const engine::Instr& instr, engine::Opcode opcode, unsigned lane,
                  Origin origin);
  /// The value is being used. If it looks like a hash, so do all from its birthplace.
  void excuse_if_hash(Origin origin);

  // In number_memory.cpp.
  void on_access(engine::Context& context, const engine::Access& access) override;
  void on_strong_read(engine::Context& context, const engine::Access& access) override;
  void on_staging(uint32_t bytes) override;
  bool follows_staged_bytes() const override { return has_staged_; }
  void on_tensor_access(engine::Context& context, const engine::TensorAccess& access) override;
  /// Both of its shadows are null if the memory has no mark, unless `make`.
  static ShadowedAccess marks_of(const engine::Context& context, const engine::Access& access, bool make);
  void follow_access(engine::Context& context, const engine::Access& access);
  void load(engine::Context& context, const ShadowedAccess& target);
  void store(const engine::Context& context, const engine::Access& access, engine::LaneMask lanes);
  void put(const engine::Context& context, const ShadowedAccess& target, unsigned lane, uint32_t offset, uint32_t bytes,
           Undefined mark);
  void move_staged(const engine::Context& context, const engine::Access& access);
  /// As the kernel declares its parameters that point into the allocation. Empty if it does not, or they differ.
  std::string_view pointer_type_of(const memory::Allocation& allocation);

  CheckedLaunch& launch_;
  Births& births_;
  ShadowMover mover_;
  std::unordered_map<uint64_t, Birthplace> birthplaces_;
  std::map<memory::Address, std::pair<uint64_t, uint64_t>> exposed_;
  std::optional<std::map<const memory::Allocation*, std::string_view>> pointer_types_;
  std::set<Origin> excused_;
  std::set<engine::Site> predicted_;
  uint64_t traced_operations_ = 0;
  std::pair<uint64_t, Origin*> latest_birth_{};  // in `birthplaces_`
  std::array<engine::Site, 32> exhausted_{};     // some of the places that have had their values followed
  bool has_flat_marks_ = false;                  // in shared memory or a stack

  struct {
    Origin origin = 0, stored = 0;
    engine::Site site = 0;
  } latest_store_;

  /// The running access's address, where that is spoiled.
  struct {
    const engine::Instr* instr = nullptr;
    engine::LaneMask lanes = 0;
    Origin origin = 0;
  } address_;

  engine::LaneMask followed_lanes_ = 0;  // of the running operation, if its warp is traced: those with marked sources
  engine::LaneMask was_finite_ = 0;      // before the running product or atomic
  FlatShadow staged_;
  uint32_t staged_bytes_ = 0;
  bool has_staged_ = false;
};

}  // namespace wg::check
