#include "binary/host_stack.h"

#include <link.h>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <unordered_map>

#include "binary/known_traces.h"
#include "binary/python_stack.h"
#include "frameworks/owners.h"
#include "report/codec.h"

namespace wg::binary {
namespace {

using frameworks::Framework;

constexpr size_t kMostFrames = 4096;

struct RawStack {
  std::vector<RawFrame> frames;
  uintptr_t first_pc = 0;  // frames before this one are skipped
};

RawStack unwind_from(uintptr_t first_pc) {
  RawStack stack{.first_pc = first_pc};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* data) {
        auto& found = *static_cast<RawStack*>(data);
        int interrupted = 0;
        const uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
        if (pc == 0 || (found.frames.empty() && pc != found.first_pc)) return _URC_NO_REASON;
        found.frames.push_back({pc, reinterpret_cast<const uintptr_t*>(_Unwind_GetCFA(context)) - 1, interrupted != 0});
        return found.frames.size() < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &stack);
  return stack;
}

/// Changes whenever a library is loaded or unloaded.
uint64_t loader_generation() {
  uint64_t generation = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        *static_cast<uint64_t*>(data) = info->dlpi_adds + info->dlpi_subs;
        return 1;
      },
      &generation);
  return generation;
}

struct CodeRange {
  uintptr_t begin = 0, end = 0, bias = 0;
  std::string name;  // as the loader has it: empty for the executable

  bool contains(uintptr_t pc) const { return begin <= pc && pc < end; }
};

std::vector<CodeRange> loaded_code() {
  std::vector<CodeRange> ranges;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        for (const auto& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
          const uintptr_t begin = info->dlpi_addr + segment.p_vaddr;
          static_cast<std::vector<CodeRange>*>(data)->push_back(
              {begin, begin + segment.p_memsz, info->dlpi_addr, info->dlpi_name});
        }
        return 0;
      },
      &ranges);
  return ranges;
}

std::string absolute_path(const std::string& loader_name) {
  std::array<char, PATH_MAX> path{};
  const char* name = loader_name.empty() ? "/proc/self/exe" : loader_name.c_str();
  return realpath(name, path.data()) != nullptr ? path.data() : name;
}

std::string_view folder_of(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

/// Finds whose code made a call, from the files of its frames, innermost first.
class Caller {
 public:
  void add(std::string_view path) {
    if (found_ != nullptr) return;
    if (const Framework& owner = frameworks::owner_of(path); !owner.forwards_calls) found_ = &owner;
  }
  const Framework* framework() const { return found_ != nullptr ? found_ : &frameworks::kUser; }

 private:
  const Framework* found_ = nullptr;
};

class StackTable {
 public:
  /// Never destroyed: programs free device memory from their own destructors.
  static StackTable& instance() {
    static StackTable* const table = [] {
      pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                     [] { instance().mutex_.unlock(); });
      return new StackTable;
    }();
    return *table;
  }

  /// The stack remembered at `depth` that is on the calling thread now, with its Python frames, or 0.
  uint32_t recall(uintptr_t depth, uint64_t generation) {
    const std::scoped_lock lock(mutex_);
    if (generation != generation_) return 0;
    const bool has_python = read_python();
    const uint32_t id = traces_.recall(depth, has_python && !python_.in_adapter);
    return id != 0 && has_python ? joined_with_python(id) : id;
  }

  /// The stack that the calling thread had when it was last at this depth and this place in Python, or 0. `place` is
  /// completed, and is empty if the thread runs no Python.
  uint32_t recall_repeat(uintptr_t depth, std::optional<Likeness>& place) {
    const std::scoped_lock lock(mutex_);
    if (place && add_python_place(*place)) return repeats_[*place];
    place.reset();
    return traces_.recall(depth, false);
  }

  void remember_repeat(Likeness place, uint32_t id) {
    const std::scoped_lock lock(mutex_);
    // Nothing but the frames themselves shows which line of the user's own native code has made the call.
    const auto is_users = [](const Place& frame) { return frameworks::owner_of(*frame.first).is_user(); };
    Known& known = stacks_[id - 1];
    if (!known.has_users_code) known.has_users_code = std::ranges::any_of(known.frames->first, is_users);
    if (!*known.has_users_code) repeats_[place] = id;
  }

  void remember(uintptr_t depth, std::span<const RawFrame> frames, uint32_t id) {
    const std::scoped_lock lock(mutex_);
    // Python's frames take the place of all from the interpreter's first on.
    const CodeRange* interpreter = range_of(interpreter_address());
    const auto first = std::ranges::find_if(
        frames, [&](const RawFrame& frame) { return interpreter != nullptr && interpreter->contains(frame.pc - 1); });
    traces_.remember(depth, frames, std::min<size_t>(first - frames.begin() + 1, frames.size()), id);
  }

  uint32_t intern(std::span<const RawFrame> frames, uint64_t generation) {
    std::unique_lock lock(mutex_);
    if (generation != generation_) {
      lock.unlock();  // the loader's lock is never taken under ours
      std::vector<CodeRange> code = loaded_code();
      lock.lock();
      adopt(std::move(code), generation);
    }
    std::vector<Place> places;
    for (const RawFrame& frame : frames) {
      const uintptr_t pc = frame.interrupted ? frame.pc : frame.pc - 1;
      const CodeRange* range = range_of(pc);
      if (range == nullptr) continue;
      const std::string& path = path_of(range->name);
      if (range->name.empty() || folder_of(path) != own_folder_) places.emplace_back(&path, pc - range->bias);
    }
    return id_of(Frames(std::move(places), std::vector<const PythonFrame*>()));
  }

  /// The stack `id` with the calling thread's Python frames, if it has any.
  uint32_t with_python(uint32_t id) {
    const std::scoped_lock lock(mutex_);
    return read_python() ? joined_with_python(id) : id;
  }

  uint32_t intern_recorded(const report::Stack& frames) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, added] = recorded_.try_emplace(report::written_fields(frames));
    if (!added) return entry->second.first;
    Caller caller;
    for (const report::Frame& frame : frames) caller.add(frame.file.ends_with(".py") ? frame.file : frame.object);
    stacks_.push_back({nullptr, caller.framework(), &entry->second.second});
    entry->second = {stacks_.size(), frames};
    return entry->second.first;
  }

  const Framework& framework(uint32_t id) {
    const std::scoped_lock lock(mutex_);
    return *stacks_[id - 1].framework;
  }

  report::Stack frames(uint32_t id) {
    const std::scoped_lock lock(mutex_);
    if (stacks_[id - 1].recorded != nullptr) return *stacks_[id - 1].recorded;
    report::Stack stack;
    const auto& [native, python] = *stacks_[id - 1].frames;
    for (const auto& [object, offset] : native) stack.push_back({.object = *object, .offset = offset});
    for (const PythonFrame* frame : python)
      stack.push_back({.file = frame->file, .line = frame->line, .function = frame->function, .object = *interpreter_});
    return stack;
  }

 private:
  using Place = std::pair<const std::string*, uint64_t>;
  using Frames = std::pair<std::vector<Place>, std::vector<const PythonFrame*>>;
  struct Known {
    const Frames* frames;
    const Framework* framework;
    const report::Stack* recorded = nullptr;  // in place of `frames`
    std::optional<bool> has_users_code;       // among its native frames
  };
  struct Mixed {
    uint32_t native = 0;
    bool in_adapter = false;
    std::vector<const PythonFrame*> frames;

    bool operator==(const Mixed&) const = default;
  };
  struct MixedHash {
    size_t operator()(const Mixed& stack) const noexcept {
      size_t hash = stack.native;
      for (const PythonFrame* frame : stack.frames) hash = hash * 1000003 + reinterpret_cast<uintptr_t>(frame);
      return hash;
    }
  };

  /// Puts the calling thread's Python frames in `python_`. Returns whether it has any.
  bool read_python() {
    find_python_frames(python_.frames);
    if (python_.frames.empty()) return false;
    if (interpreter_ == nullptr) {
      const CodeRange* interpreter = range_of(interpreter_address());
      if (interpreter == nullptr) return false;
      interpreter_ = &path_of(interpreter->name);
    }
    // Our adapters run inside an operator, so the native code that called them is the caller's too.
    python_.in_adapter = python_.frames.front()->ours;
    return true;
  }

  uint32_t joined_with_python(uint32_t id) {
    python_.native = id;
    uint32_t& joined = python_ids_[python_];
    if (joined != 0) return joined;
    std::erase_if(python_.frames, [](const PythonFrame* frame) { return frame->ours; });
    return joined = id_of({native_part(stacks_[id - 1].frames->first, python_.in_adapter), python_.frames});
  }

  static const Framework* caller_of(const Frames& frames) {
    Caller caller;
    for (const Place& place : frames.first) caller.add(*place.first);
    for (const PythonFrame* frame : frames.second) caller.add(frame->file);
    return caller.framework();
  }

  uint32_t id_of(Frames frames) {
    const auto [entry, added] = ids_.try_emplace(std::move(frames), static_cast<uint32_t>(stacks_.size() + 1));
    if (added) stacks_.push_back({&entry->first, caller_of(entry->first)});
    return entry->second;
  }

  /// The frames inside the interpreter's innermost call of native code, and with `two_calls` its next one.
  std::vector<Place> native_part(const std::vector<Place>& places, bool two_calls) const {
    const auto interprets = [&](const Place& place) { return place.first == interpreter_; };
    const auto first_end = std::ranges::find_if(places, interprets);
    std::vector<Place> part(places.begin(), first_end);
    if (!two_calls) return part;
    const auto second = std::find_if_not(first_end, places.end(), interprets);
    if (second != places.end() && !frameworks::owner_of(*second->first).is_user())
      part.insert(part.end(), second, std::find_if(second, places.end(), interprets));
    return part;
  }

  void adopt(std::vector<CodeRange> code, uint64_t generation) {
    code_ = std::move(code);
    generation_ = generation;
    traces_.clear();
    // All of warpgrind's libraries lie in one folder. Linked into an executable, as in tests, it hides nothing.
    const CodeRange* own = range_of(reinterpret_cast<uintptr_t>(&loader_generation));
    if (own != nullptr && !own->name.empty()) own_folder_ = folder_of(path_of(own->name));
  }

  const CodeRange* range_of(uintptr_t pc) const {
    const auto found = std::ranges::find_if(code_, [&](const CodeRange& range) { return range.contains(pc); });
    return found == code_.end() ? nullptr : &*found;
  }

  const std::string& path_of(const std::string& loader_name) {
    const auto [entry, added] = paths_.try_emplace(loader_name);
    if (added) entry->second = absolute_path(loader_name);
    return entry->second;
  }

  std::mutex mutex_;
  uint64_t generation_ = 0;
  std::vector<CodeRange> code_;
  std::string own_folder_ = "(none)";
  std::map<std::string, std::string> paths_;
  const std::string* interpreter_ = nullptr;
  std::map<Frames, uint32_t> ids_;
  Mixed python_;
  std::unordered_map<Mixed, uint32_t, MixedHash> python_ids_;
  std::map<std::string, std::pair<uint32_t, report::Stack>> recorded_;
  std::vector<Known> stacks_;
  KnownTraces traces_;
  ByLikeness<uint32_t> repeats_;
};

/// For the calling thread, from the function with this frame and return address outwards.
uint32_t id_of_stack(const void* frame, const void* first_pc) {
  StackTable& table = StackTable::instance();
  const auto depth = reinterpret_cast<uintptr_t>(frame);
  const uint64_t generation = loader_generation();
  if (const uint32_t id = table.recall(depth, generation)) return id;

  const RawStack stack = unwind_from(reinterpret_cast<uintptr_t>(first_pc));
  const uint32_t id = table.intern(stack.frames, generation);
  table.remember(depth, stack.frames, id);
  return table.with_python(id);
}

uintptr_t program_counter(const ucontext_t& context) {
#ifdef __aarch64__
  return context.uc_mcontext.pc;
#else
  return static_cast<uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
#endif
}

}  // namespace

__attribute__((noinline)) HostStack HostStack::capture() {
  return HostStack(id_of_stack(__builtin_frame_address(0), __builtin_return_address(0)));
}

__attribute__((noinline)) HostStack HostStack::capture_repeat(uint64_t what) {
  StackTable& table = StackTable::instance();
  const auto depth = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  std::optional place = Likeness() << what << depth;
  if (const uint32_t id = table.recall_repeat(depth, place)) return HostStack(id);
  const uint32_t id = id_of_stack(__builtin_frame_address(0), __builtin_return_address(0));
  if (place) table.remember_repeat(*place, id);
  return HostStack(id);
}

HostStack HostStack::capture_interrupted(const void* context) {
  const uintptr_t pc = program_counter(*static_cast<const ucontext_t*>(context));
  RawStack stack = unwind_from(pc);
  if (stack.frames.empty()) stack.frames.push_back({.pc = pc, .interrupted = true});
  StackTable& table = StackTable::instance();
  return HostStack(table.with_python(table.intern(stack.frames, loader_generation())));
}

HostStack HostStack::recorded(const report::Stack& frames) {
  return HostStack(frames.empty() ? 0 : StackTable::instance().intern_recorded(frames));
}

report::Stack HostStack::frames() const { return id_ == 0 ? report::Stack{} : StackTable::instance().frames(id_); }

const Framework& HostStack::framework() const {
  return id_ == 0 ? frameworks::kUser : StackTable::instance().framework(id_);
}

}  // namespace wg::binary
