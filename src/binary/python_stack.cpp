#include "binary/python_stack.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <tuple>

namespace wg::binary {
namespace {

constexpr size_t kMostPythonFrames = 1024;
constexpr size_t kMostRemembered = 1 << 16;
constexpr uintptr_t kReferenceTag = 3;  // from 3.14, a frame's references carry flags

template <class T = uintptr_t>
T read(uintptr_t object, int64_t offset) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(object + offset), sizeof value);
  return value;
}

template <class Function>
bool find(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr;
}

void append_utf8(std::string& text, uint32_t letter) {
  // Python keeps the bytes of a path that is not UTF-8 as lone surrogates.
  if (letter < 0x80 || (letter >= 0xdc80 && letter <= 0xdcff)) {
    text += static_cast<char>(letter);
    return;
  }
  const int more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xff80 >> more) | (letter >> (6 * more)));
  for (int shift = 6 * (more - 1); shift >= 0; shift -= 6) text += static_cast<char>(0x80 | (letter >> shift & 0x3f));
}

class Interpreter {
 public:
  Interpreter(const PythonLayout& layout, std::string own_folder)
      : layout_(layout), own_folder_(std::move(own_folder)) {}

  /// None of these allocates or changes anything, so none needs the lock.
  bool bind() {
    return find(thread_state_, "PyGILState_GetThisThreadState") && find(line_of_, "PyCode_Addr2Line") &&
           find(length_of_, "PyUnicode_GetLength") && find(letter_of_, "PyUnicode_ReadChar") &&
           find(is_running_, "Py_IsInitialized");
  }

  uintptr_t address() const { return reinterpret_cast<uintptr_t>(line_of_); }

  void add_frames(std::vector<const PythonFrame*>& found) {
    walk([&](const Position& position) {
      if (const PythonFrame* known = frame_at(position)) found.push_back(known);
    });
  }

  bool add_place(Likeness& place) const {
    bool any = false;
    walk([&](const Position& at) {
      place << (at.code + 3 * at.file + 5 * at.name + 7 * at.line_table + (uint64_t{1} << 44) * at.instruction);
      any = true;
    });
    return any;
  }

 private:
  /// A code object's address is reused once it is freed, but hardly together with those of all its parts.
  struct Position {
    uintptr_t code, file, name, line_table;
    int instruction;

    auto operator<=>(const Position&) const = default;
  };

  template <class Visit>
  void walk(Visit visit) const {
    uintptr_t frame = is_running_() != 0 ? thread_state_() : 0;
    for (const int64_t offset : layout_.current_frame) {
      if (frame != 0 && offset >= 0) frame = read(frame, offset);
    }
    for (size_t count = 0; frame != 0 && count < kMostPythonFrames; ++count, frame = read(frame, layout_.previous)) {
      // Where C calls Python there is a frame with no code, or with a stub's.
      const uintptr_t code = read(frame, layout_.code) & ~kReferenceTag;
      if (code == 0 || read(code, layout_.type) != layout_.code_type) continue;
      visit(Position{code, read(code, layout_.file), read(code, layout_.name), read(code, layout_.line_table),
                     position_in(frame, code)});
    }
  }

  int position_in(uintptr_t frame, uintptr_t code) const {
    if (layout_.bytecode < 0) return 2 * read<int>(frame, layout_.instruction);
    return static_cast<int>(read(frame, layout_.instruction) - code - layout_.bytecode);
  }

  std::string text_of(uintptr_t string) const {
    std::string text;
    for (intptr_t index = 0, length = length_of_(string); index < length; ++index)
      append_utf8(text, letter_of_(string, index));
    return text;
  }

  /// Null for a stub.
  const PythonFrame* frame_at(const Position& position) {
    auto& recent = recent_[(position.code / 16 * 31 + position.instruction / 2) % recent_.size()];
    if (recent.first == position) return recent.second;
    if (remembered_.size() >= kMostRemembered) remembered_.clear();
    const auto [known, added] = remembered_.try_emplace(position);
    if (added) known->second = describe(position);
    return (recent = *known).second;
  }

  const PythonFrame* describe(const Position& position) {
    PythonFrame frame{text_of(position.file), text_of(position.name),
                      std::max(line_of_(position.code, position.instruction), 0)};
    if (frame.function == "<interpreter trampoline>") return nullptr;
    frame.ours = frame.file.starts_with(own_folder_);
    return &frames_.try_emplace({frame.file, frame.function, frame.line}, frame).first->second;
  }

  const PythonLayout layout_;
  const std::string own_folder_;
  uintptr_t (*thread_state_)() = nullptr;
  int (*line_of_)(uintptr_t, int) = nullptr;
  intptr_t (*length_of_)(uintptr_t) = nullptr;
  uint32_t (*letter_of_)(uintptr_t, intptr_t) = nullptr;
  int (*is_running_)() = nullptr;
  std::array<std::pair<Position, const PythonFrame*>, 4096> recent_{};
  std::map<Position, const PythonFrame*> remembered_;
  std::map<std::tuple<std::string, std::string, int>, PythonFrame> frames_;
};

std::atomic<Interpreter*> interpreter = nullptr;

}  // namespace

bool describe_python(const PythonLayout& layout, std::string own_folder) {
  static Interpreter described(layout, std::move(own_folder));
  if (interpreter == nullptr && described.bind()) interpreter = &described;
  return interpreter != nullptr;
}

uintptr_t interpreter_address() { return interpreter != nullptr ? interpreter.load()->address() : 0; }

bool add_python_place(Likeness& place) { return interpreter != nullptr && interpreter.load()->add_place(place); }

void find_python_frames(std::vector<const PythonFrame*>& found) {
  found.clear();
  if (interpreter != nullptr) interpreter.load()->add_frames(found);
}

}  // namespace wg::binary
