// Which commands have touched which bytes, kept by page.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/common/footprint.h"
#include "check/stream/command.h"

namespace wg::check {

using Use = Footprint::Use;

/// A command that has run, with what the check needs to judge its accesses.
struct Accessor {
  std::shared_ptr<const Command> command;
  std::function<report::Stack(uint32_t)> stack_of;  // for a kernel
  bool fenced = true;
  bool fenced_system = false;
  bool reads_atomics = true;
  bool had_too_many_steps = false;
  uint64_t began = 0, ended = 0;  // how many commands the check had been told of by then
  bool waited = false;            // it stalled until something outside released it
  bool changed_nothing = false;   // a copy or fill that wrote what was there already
  bool vague = false;             // it reads or writes, and which is not known
  const char* doubt = nullptr;    // why a race with it is only a warning
};

/// Rows of bytes in one allocation that a copy, a fill or the host touched.
struct MemorySpan {
  uint64_t allocation_id = 0;
  memory::Address first = 0;
  uint64_t width = 0, rows = 1, pitch = 0;
  Use use = Use::kRead;
  bool strong = false;  // at system scope
};

/// The bytes of one page that one accessor used in one way.
class Mark {
 public:
  enum class Strength : uint8_t { kPlain, kGpu, kSystem };

  Mark(std::shared_ptr<const Accessor> accessor, const Footprint::Touch& touch);
  Mark(std::shared_ptr<const Accessor> accessor, const MemorySpan& span, memory::Address page);

  bool writes() const { return use != Use::kRead; }
  bool strong() const { return strength != Strength::kPlain; }

  void add(const Footprint::Touch& touch);
  /// Offsets in the page.
  void add(uint64_t begin, uint64_t end);
  /// Returns whether anything is left.
  bool subtract(const Mark& other);

  /// The first offset that both hold.
  std::optional<uint64_t> first_shared(const Mark& other) const;
  /// The Touch::site that touched the byte.
  uint32_t site_at(uint64_t offset) const;

  std::shared_ptr<const Accessor> accessor;
  uint64_t allocation_id = 0;
  memory::Address page = 0;
  Use use = Use::kRead;
  Strength strength = Strength::kPlain;
  Footprint::Phase phase{};  // only `unheard` and `release` count
  /// The first command that this mark stands for. If these bytes are a flag, that one may have seen it set already.
  CommandStamp since;

 private:
  /// A site's bytes, blurred to the words that it touched and the positions in any of them. That tells rows and struct
  /// fields apart in a twentieth of the space.
  struct SiteTrace {
    uint64_t words = 0, positions = 0;
    uint32_t site = 0;
  };

  uint64_t word(size_t index) const { return bits_ ? (*bits_)[index] : whole_ ? ~uint64_t{0} : 0; }
  Footprint::PageBits& own_bits();

  uint64_t words_ = 0;  // bit w is clear if word w is empty
  bool whole_ = false;
  std::unique_ptr<Footprint::PageBits> bits_;  // null if it holds all or nothing
  uint32_t first_site_ = 0;                    // has whatever no other site has
  std::vector<SiteTrace> other_sites_;
};

/// One mark for each page, manner of use and phase.
std::vector<Mark> marks_of(const std::shared_ptr<const Accessor>& accessor, Footprint& footprint);
std::vector<Mark> marks_of(const std::shared_ptr<const Accessor>& accessor, const std::vector<MemorySpan>& spans);

class History {
 public:
  /// Null if there are none.
  const std::vector<Mark>* marks_on(uint64_t allocation_id, memory::Address page) const;
  /// Calls `visit` for the marks of an allocation, until it returns false.
  void for_each_mark(uint64_t allocation_id, const std::function<bool(const Mark&)>& visit) const;

  /// Also drops, from that page, the marks that `settled` covers and those that the new one makes redundant.
  void add(Mark mark, const StreamClock& settled);
  void forget(uint64_t allocation_id) { allocations_.erase(allocation_id); }
  void clear();

 private:
  std::unordered_map<uint64_t, std::unordered_map<memory::Address, std::vector<Mark>>> allocations_;
};

}  // namespace wg::check
