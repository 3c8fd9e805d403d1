#include "preload/calls/rows.h"

#include <algorithm>

namespace wg::preload::calls {
namespace {

// Why a call is harmless.
constexpr const char* kThroughDriver =
    "NVIDIA's runtime carries it out through the driver's calls, which have rows of their own";
constexpr const char* kQuery = "it only answers a question";
constexpr const char* kSetting = "it changes a setting, which touches no memory and orders no work";
constexpr const char* kHint = "it only changes where or when the driver prepares something, and so how fast work runs";
constexpr const char* kCurrent = "the driver is asked for the current context or pool each time that it matters";
constexpr const char* kTwinOnUse = "the model makes its twin of the object when the object is first used";
constexpr const char* kHandleOnly =
    "it only makes, ends or sets up a handle; the calls that reach memory through it have their own rows";
constexpr const char* kBuildsGraph =
    "it only builds or changes a graph, and a graph is read as a whole when it is instantiated";
constexpr const char* kOpaqueNode = "a node of this kind is taken to order anything, whatever its parameters";
constexpr const char* kBacksMapping =
    "such memory is followed from cuMemMap to cuMemUnmap, and the driver checks its access rights";
constexpr const char* kDescriptor =
    "it only describes memory for a kernel, which reaches it as through any pointer that it loads";
constexpr const char* kCompiles = "it only compiles, and the result is seen when it is loaded";
constexpr const char* kExports =
    "it only names the memory or event for another process, whose call to open it is a gap";
constexpr const char* kUndoesGap = "it only undoes a call that is a gap";
constexpr const char* kTools = "it only concerns profilers, logs, core dumps and notifications";
constexpr const char* kPrivateTable =
    "it only returns the driver's private interface, without which NVIDIA's runtime cannot start";
constexpr const char* kNothingToNote = "it registers nothing that the engine needs";

// What the user is told of a gap.
constexpr const char* kMissing = "this call is not supported";
constexpr const char* kNewerDriver = "this call needs a driver newer than CUDA 13.0, which is what warpgrind poses as";
constexpr const char* kPrivate =
    "asks for the driver's private interface, as a closed library or a CUDA runtime without symbols does";
constexpr const char* kOldForm = "it is the form with 32-bit sizes, from before CUDA 3.2";
constexpr const char* kOldLaunch = "its launches are not checked";
constexpr const char* kUnseenBytes = "the memory that it reads or writes is not checked";
constexpr const char* kForeignMemory = "others can use the same memory, and their accesses are not seen";
constexpr const char* kForeignOrder = "it orders work in a way that is not seen";
constexpr const char* kContextLife = "the end of such a context is not seen";
constexpr const char* kPeerStays = "guarded memory stays open to the peer";

// Each column is pasted onto a prefix at once, since cuda.h has macros for many of the names.
#define WG_TWIN_NONE ""
#define WG_TWIN_PTDS "_ptds"
#define WG_TWIN_PTSZ "_ptsz"
#define WG_AS_MODELLED {Handling::Kind::kModelled}
#define WG_AS_SAME_AS(name) {Handling::Kind::kSameAs, #name}
#define WG_AS_SAME_AS_12(name) {Handling::Kind::kSameAs, #name, 12}
#define WG_AS_HARMLESS(reason) {Handling::Kind::kHarmless, reason}
#define WG_AS_GAP(reason) {Handling::Kind::kGap, reason}
#define WG_DRIVER_CALL(name, twin, version, cpu, gpu) \
  {#name, WG_TWIN_##twin, device::Api::kDriver, version, WG_AS_##cpu, WG_AS_##gpu},
#define WG_RUNTIME_CALL(name, twin, cpu) \
  {#name, WG_TWIN_##twin, device::Api::kRuntime, 0, WG_AS_##cpu, WG_AS_HARMLESS(kThroughDriver)},

constexpr Row kRows[] = {
#include "preload/calls/rows.inc"
};

#undef WG_DRIVER_CALL
#undef WG_RUNTIME_CALL

static_assert(std::ranges::adjacent_find(kRows, std::ranges::greater_equal(), &Row::name) == std::end(kRows),
              "rows.inc must be sorted by name, byte by byte, and have each name once");

const Row* first_row_from(std::string_view name) { return std::ranges::lower_bound(kRows, name, {}, &Row::name); }

}  // namespace

std::span<const Row> rows() { return kRows; }

const Row* find_row(std::string_view name) {
  const Row* row = first_row_from(name);
  return row != std::end(kRows) && row->name == name ? row : nullptr;
}

Symbol find_symbol(std::string_view name) {
  const bool per_thread = name.ends_with(WG_TWIN_PTDS) || name.ends_with(WG_TWIN_PTSZ);
  return {find_row(per_thread ? name.substr(0, name.rfind('_')) : name), per_thread};
}

std::string_view plain_name(std::string_view name) {
  if (name.starts_with("__")) name.remove_prefix(2);
  return name.substr(0, name.find('_'));
}

std::vector<const Row*> driver_forms_of(std::string_view name) {
  std::vector<const Row*> forms;
  for (const Row* row = first_row_from(name); row != std::end(kRows) && row->name.starts_with(name); ++row) {
    if (row->api == device::Api::kDriver && plain_name(row->name) == name) forms.push_back(row);
  }
  return forms;
}

}  // namespace wg::preload::calls
