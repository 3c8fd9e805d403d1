// What one line of a log is, by its form alone. Nothing here knows a cause.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace wg::builds::logs {

enum class LineKind : uint8_t {
  kBlank,
  kPlain,
  kPrompt,           // a command that the user or a script typed
  kCommand,          // a compiler or linker with its arguments
  kStep,             // "[3/9] Building CUDA object a.cu.o"
  kFailedJob,        // ninja's "FAILED: a.o", which comes before the job's output
  kError,            // of a compiler or another tool
  kCompilerWarning,  // with a place in a source, or the statistics of ptxas
  kContext,          // a note or an instantiation, which belongs to the diagnostic before it
  kExcerpt,          // source code that a diagnostic quotes
  kCaret,            // marks a place in the line before, which was therefore source code
  kFrame,            // of a Python traceback
  kException,
  kCMakeError,
  kCMakeWarning,
};

struct Place {
  std::string_view file;
  uint64_t line = 0;
};

struct LineForm {
  LineKind kind = LineKind::kPlain;
  Place place;            // of a diagnostic, if it has one
  std::string_view body;  // a command without its prompt or step number; a diagnostic's words without its place
};

/// `line` is trimmed, and the views in the result point into it.
LineForm classify(std::string_view line);

/// Whether `line` begins as "package.ClassName: ". After a traceback, that is an exception of any name.
bool names_a_class(std::string_view line);

/// The first "file.ext:12" or "file.ext(12)" in `line`, or the place in a heading of CMake. Its line is 0 if none.
Place place_in(std::string_view line);

/// Whether `line` cannot be the rest of a wrapped line. With `mid_word`, the wrap may have fallen inside a path.
bool starts_a_record(std::string_view line, bool mid_word);

/// Whether `line` is the place of a diagnostic whose severity was wrapped onto the next line.
bool awaits_severity(std::string_view line);

/// Whether `line`, which follows a command, has more of its arguments.
bool continues_command(std::string_view line);

/// Whether `line` calls itself a warning or a status, or says that the program carried on.
bool is_advisory(std::string_view line);

/// Whether `path` belongs to the system, a compiler, the toolkit or PyTorch, or is a compiler's temporary file.
bool is_foreign_path(std::string_view path);

/// The files that a command, a step or a failure message names. Either may be empty.
struct JobFiles {
  std::string_view source, object;
};
JobFiles job_files(std::string_view line);

/// What the source, the object and the temporary files of one compile have in common: "gemm" for "src/gemm.cu",
/// "gemm.cu.o" and "/tmp/tmpxft_0000_0000-6_gemm.compute_80.ptx".
std::string_view job_stem(std::string_view path);

/// The source that an object's name gives away, as CMake's "CMakeFiles/t.dir/src/a.cu.o" does. Else empty.
std::string source_of_object(std::string_view object);

}  // namespace wg::builds::logs
