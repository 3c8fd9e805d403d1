// What the stand-ins for NVRTC and nvJitLink share.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bytes.h"
#include "device/code/embedded_sources.h"
#include "preload/compilers/interpose.h"

namespace wg::preload::compilers {

/// A pair of the library's functions that hand out one result of a program or a link.
struct Getter {
  int (*size)(void* handle, size_t* size) = nullptr;
  int (*data)(void* handle, char* data) = nullptr;

  /// Empty if there is none.
  std::string read(void* handle) const {
    size_t bytes = 0;
    if (size == nullptr || data == nullptr || size(handle, &bytes) != 0 || bytes == 0) return {};
    std::string result(bytes, '\0');
    return data(handle, result.data()) == 0 ? result : "";
  }

  std::string read_text(void* handle) const {
    std::string text = read(handle);
    text.resize(std::min(text.find('\0'), text.size()));
    return text;
  }
};

/// What we keep beside each of the library's handles.
template <class State>
class States {
 public:
  static std::shared_ptr<State> open(void* handle) {
    const std::scoped_lock lock(mutex_);
    return all()[handle] = std::make_shared<State>();
  }

  /// For a handle that is not open, a new State that is kept nowhere.
  static std::shared_ptr<State> of(void* handle) {
    const std::scoped_lock lock(mutex_);
    const auto found = all().find(handle);
    return found != all().end() ? found->second : std::make_shared<State>();
  }

  static void close(void* handle) {
    const std::scoped_lock lock(mutex_);
    all().erase(handle);
  }

 private:
  static std::map<void*, std::shared_ptr<State>>& all() {
    static std::map<void*, std::shared_ptr<State>> states;
    return states;
  }

  static inline constinit std::mutex mutex_;
};

/// The two functions of a Getter, which answer with a member of the handle's state unless that is empty.
template <auto Theirs, auto Ours>
struct Result;

template <class Api, Getter Api::* Theirs, class State, std::string State::* Ours>
struct Result<Theirs, Ours> {
  static int size(const Api& api, void* handle, size_t* bytes) {
    const std::shared_ptr<State> state = States<State>::of(handle);
    if ((*state.*Ours).empty() || bytes == nullptr) return (api.*Theirs).size(handle, bytes);
    *bytes = (*state.*Ours).size();
    return 0;
  }

  static int data(const Api& api, void* handle, char* bytes) {
    const std::shared_ptr<State> state = States<State>::of(handle);
    if ((*state.*Ours).empty() || bytes == nullptr) return (api.*Theirs).data(handle, bytes);
    std::ranges::copy(*state.*Ours, bytes);
    return 0;
  }
};

template <auto Theirs, auto Ours>
void replace_result(Exports& exports, const std::string& name, size_t copy) {
  exports.replace<Result<Theirs, Ours>::size>(name + "Size", copy);
  exports.replace<Result<Theirs, Ours>::data>(name, copy);
}

inline binary::Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

/// `options`, with `-lineinfo` unless they ask for line tables or debug information already.
std::vector<const char*> with_line_info(std::span<const char* const> options);

/// LTO-IR has no place for its source, so that is remembered until this process links it.
void remember_sources(std::string_view lto_ir, const std::vector<device::NamedSource>& sources);
std::vector<device::NamedSource> remembered_sources(std::string_view lto_ir);

/// Whether one of NVIDIA's libraries is calling. It must get the very bytes that the compiler makes.
bool is_for_closed_library();

}  // namespace wg::preload::compilers
