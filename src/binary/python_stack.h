// The Python frames of the calling thread. They are read without the interpreter's lock, which a CUDA call cannot take:
// its caller may hold a mutex that the lock's owner is waiting for. A thread's own frames stand still meanwhile.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "support/likeness.h"

namespace wg::binary {

/// Where this interpreter keeps things, in bytes. python/warpgrind/_stacks.py finds that out, and mirrors this struct.
struct PythonLayout {
  std::array<int64_t, 2> current_frame;  // from the thread's state, through one or two pointers; then -1
  int64_t previous, code, instruction;   // in a frame
  int64_t bytecode;                      // in a code object; -1 if a frame holds its instruction's index as an int
  int64_t type, file, name, line_table;  // in a code object
  uint64_t code_type;
};

struct PythonFrame {
  std::string file, function;
  int line = 0;
  bool ours = false;  // in warpgrind's own package
};

/// Switches Python frames on. Returns false if the interpreter lacks a function that they need.
bool describe_python(const PythonLayout& layout, std::string own_folder);

/// An address in the interpreter's own code, or 0 while Python frames are off.
uintptr_t interpreter_address();

/// Innermost first. The frames last for ever, and equal ones are the same object. The caller keeps other callers out.
void find_python_frames(std::vector<const PythonFrame*>& found);
/// Adds where the calling thread is in each of its frames. Returns whether it has any.
bool add_python_place(Likeness& place);

}  // namespace wg::binary
