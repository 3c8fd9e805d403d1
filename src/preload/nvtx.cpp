// Receives NVTX's ranges, marks and names for the timeline. cudart/own_pools.cpp has its memory extension.
//
// NVTX 3 is only headers. Each executable or library that uses it loads the file that NVTX_INJECTION64_PATH names, and
// lets it fill in tables of function pointers. The numbers and layouts are those of nvtx3/nvtxDetail/nvtxTypes.h.
#include "preload/nvtx.h"

#include <pthread.h>

#include <bit>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "preload/hook.h"
#include "timeline/model_observer.h"
#include "timeline/recorder.h"

namespace wg::preload {
namespace {

namespace activity = report::activity;
using Kind = activity::Operation::Kind;
using timeline::Recorder;

/// A domain or a registered string.
using Handle = const std::string*;

/// nvtxEventAttributes_t.
struct Attributes {
  enum Message : int32_t { kAscii = 1, kWide = 2, kRegistered = 3 };  // NOLINT(performance-enum-size): the ABI's

  uint16_t version, size;
  uint32_t category, colour_type, colour, payload_type, reserved;
  uint64_t payload;
  int32_t message_type;
  const void* message;
};

using Callback = void (*)();

/// NvtxExportTableCallbacks.
struct Callbacks {
  size_t size;
  int (*module_table)(int module, Callback*** table, unsigned* count);
};

constexpr uint32_t kCallbacksTable = 1;
constexpr int kCoreModule = 1, kDriverModule = 2, kRuntimeModule = 4, kDomainModule = 5;

std::string text_of(const char* text) { return text != nullptr ? text : ""; }

std::string text_of(const wchar_t* wide) {
  std::string text;
  for (; wide != nullptr && *wide != 0; ++wide) {
    const auto code = std::bit_cast<uint32_t>(*wide);
    const int trailing =
        static_cast<int>(code >= 0x80) + static_cast<int>(code >= 0x800) + static_cast<int>(code >= 0x10000);
    text += static_cast<char>(trailing == 0 ? code : 0xFF80U >> trailing | code >> 6 * trailing);
    for (int rest = trailing; rest-- > 0;) text += static_cast<char>(0x80 | (code >> 6 * rest & 0x3F));
  }
  return text;
}

std::string text_of(const Attributes* event) {
  return event != nullptr && event->size >= sizeof(Attributes) ? nvtx_text(event->message_type, event->message) : "";
}

template <class Text>
Handle intern(const Text* text) {
  static std::mutex mutex;
  static auto* const texts = [] {
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
    return new std::set<std::string>;
  }();
  const std::scoped_lock lock(mutex);
  return &*texts->insert(text_of(text)).first;
}

/// The calling thread's pushed ranges. They stay usable in its destructors.
std::vector<activity::Id>& pushed_in(Handle domain) {
  struct Pushed {
    const Recorder* recorder = nullptr;
    std::map<Handle, std::vector<activity::Id>> ranges;
  };
  thread_local auto* const pushed = new Pushed;
  // In a forked child, the parent's ranges still count as levels, but name nothing.
  if (std::exchange(pushed->recorder, &Recorder::instance()) != &Recorder::instance()) {
    for (auto& [other, ranges] : pushed->ranges) ranges.assign(ranges.size(), 0);
  }
  return pushed->ranges[domain];
}

activity::Id add(Kind kind, Handle domain, std::string name) {
  Recorder& recorder = Recorder::instance();
  activity::Operation operation{.id = recorder.new_operation(),
                                .kind = kind,
                                .lane = recorder.this_thread(),
                                .name = std::move(name),
                                .stack = recorder.add_once(binary::HostStack::capture()),
                                .start = Recorder::now()};
  if (kind == Kind::kMark) operation.end = operation.start;
  if (domain != nullptr) operation.details = {{"domain", *domain}};
  const activity::Id id = operation.id;
  recorder.add(std::move(operation));
  recorder.flush_if_due();
  return id;
}

template <class Text>
void mark_in(Handle domain, const Text* text) {
  add(Kind::kMark, domain, text_of(text));
}

template <class Text>
uint64_t start_in(Handle domain, const Text* text) {
  return add(Kind::kRange, domain, text_of(text));
}

void end_in(Handle /*domain*/, uint64_t range) {
  Recorder::instance().add(activity::Ended{range, Recorder::now()});
  Recorder::instance().flush_if_due();
}

/// Returns the range's depth, from 0, as `pop_in` does.
template <class Text>
int push_in(Handle domain, const Text* text) {
  std::vector<activity::Id>& pushed = pushed_in(domain);
  pushed.push_back(start_in(domain, text));
  return static_cast<int>(pushed.size()) - 1;
}

int pop_in(Handle domain) {
  std::vector<activity::Id>& pushed = pushed_in(domain);
  if (pushed.empty()) return -1;
  end_in(domain, pushed.back());
  pushed.pop_back();
  return static_cast<int>(pushed.size());
}

template <class Text>
Handle register_string(Handle /*domain*/, const Text* text) {
  return intern(text);
}

template <class Text>
void name_thread(uint32_t thread, const Text* name) {
  Recorder::instance().add(activity::LaneName{Recorder::lane_of_thread(thread), text_of(name)});
}

template <class Text>
void name_stream(const void* stream, const Text* name) {
  timeline::name_stream(stream, text_of(name));
}

/// The form of a function that takes no domain.
template <auto InDomain, class... Arguments>
auto global(Arguments... arguments) {
  return InDomain(nullptr, arguments...);
}

template <class Function>
Callback as_callback(Function* function) {
  return reinterpret_cast<Callback>(function);
}

/// NVTX makes the count that are left alone do nothing.
void fill(const Callbacks& callbacks, int module, const std::map<unsigned, Callback>& functions) {
  Callback** table = nullptr;
  unsigned count = 0;
  if (callbacks.module_table(module, &table, &count) == 0) return;
  for (const auto& [number, function] : functions) {
    if (number < count && table[number] != nullptr) *table[number] = function;
  }
}

void fill_tables(const Callbacks& callbacks) {
  // The memory extension takes registered strings too.
  fill(callbacks, kDomainModule,
       {{10, as_callback(register_string<char>)},
        {11, as_callback(register_string<wchar_t>)},
        {12, as_callback(intern<char>)},
        {13, as_callback(intern<wchar_t>)}});
  if (!activity::wanted().timeline) return;
  fill(callbacks, kCoreModule,
       {{1, as_callback(global<mark_in<Attributes>, const Attributes*>)},
        {2, as_callback(global<mark_in<char>, const char*>)},
        {3, as_callback(global<mark_in<wchar_t>, const wchar_t*>)},
        {4, as_callback(global<start_in<Attributes>, const Attributes*>)},
        {5, as_callback(global<start_in<char>, const char*>)},
        {6, as_callback(global<start_in<wchar_t>, const wchar_t*>)},
        {7, as_callback(global<end_in, uint64_t>)},
        {8, as_callback(global<push_in<Attributes>, const Attributes*>)},
        {9, as_callback(global<push_in<char>, const char*>)},
        {10, as_callback(global<push_in<wchar_t>, const wchar_t*>)},
        {11, as_callback(+[] { return pop_in(nullptr); })},
        {14, as_callback(name_thread<char>)},
        {15, as_callback(name_thread<wchar_t>)}});
  fill(callbacks, kDomainModule,
       {{1, as_callback(mark_in<Attributes>)},
        {2, as_callback(start_in<Attributes>)},
        {3, as_callback(end_in)},
        {4, as_callback(push_in<Attributes>)},
        {5, as_callback(pop_in)}});
  fill(callbacks, kRuntimeModule, {{3, as_callback(name_stream<char>)}, {4, as_callback(name_stream<wchar_t>)}});
  fill(callbacks, kDriverModule, {{5, as_callback(name_stream<char>)}, {6, as_callback(name_stream<wchar_t>)}});
}

}  // namespace

std::string nvtx_text(uint32_t type, const void* message) {
  if (type == Attributes::kAscii) return text_of(static_cast<const char*>(message));
  if (type == Attributes::kWide) return text_of(static_cast<const wchar_t*>(message));
  return type == Attributes::kRegistered && message != nullptr ? *static_cast<Handle>(message) : "";
}

}  // namespace wg::preload

// NOLINTNEXTLINE(readability-identifier-naming)
WG_EXPORT int InitializeInjectionNvtx2(const void* (*export_table)(uint32_t)) {
  const auto* callbacks = static_cast<const wg::preload::Callbacks*>(export_table(wg::preload::kCallbacksTable));
  if (callbacks == nullptr || callbacks->size < sizeof *callbacks) return 0;
  wg::preload::fill_tables(*callbacks);
  return 1;
}
