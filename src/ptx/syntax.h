// PTX as parsed. Every string_view points into the text of the unit.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/type.h"
#include "support/dim3.h"

namespace wg::ptx {

struct Operand {
  enum class Kind : uint8_t {
    kRegister,  // `index` into Body::registers
    kInteger,   // `value`
    kFloat32,   // `value` holds the bits of a 0f literal
    kFloat64,   // `value` holds the bits of a 0d or decimal literal
    kVariable,  // `index` into Body::variables, plus `value` bytes
    kLabel,     // `index` into Body::labels
    kName,      // `name` is a module-level symbol (plus `value` bytes) or a special register
    kSink,      // _
    kVector,    // {items}
    kAddress,   // [items[0] + value, items[1]...]
    kList,      // (items)
    kPair,      // items[0] | items[1]
    kSum,       // the register items[0], plus `value`
  };

  Kind kind = Kind::kSink;
  bool negated = false;  // !p, or -r in a video instruction
  uint32_t index = 0;
  int64_t value = 0;
  std::string_view name;  // for a register, its selector if it has one: "b0", "h10"
  std::vector<Operand> items;
};

/// A position in the CUDA source, from a .loc directive.
struct Location {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t file = 0, line = 0, column = 0;
  std::string_view function_label;  // for inlined code: the label of the function's name in .debug_str
  uint32_t function_offset = 0;
  uint32_t inlined_at = kNone;  // into Body::locations
};

struct Statement {
  std::string_view text;    // the opcode with its modifiers, as written
  std::string_view opcode;  // "ld"
  std::vector<Operand> operands;
  std::optional<uint32_t> guard;  // into Body::registers
  bool guard_negated = false;
  uint32_t location = Location::kNone;  // into Body::locations
  uint32_t line = 0;                    // in the PTX text
  uint32_t used_bytes = UINT32_MAX;     // from a "used_bytes_mask" pragma before a load
};

struct Variable {
  std::string_view name;
  Space space = Space::kGlobal;
  Type type = Type::kB8;
  uint32_t vector = 1;  // elements
  uint32_t alignment = 1;
  uint64_t size = 0;      // 0 for an array without a size
  bool external = false;  // declared here, defined elsewhere
  bool exported = false;  // visible to other units
  bool weak = false;
  bool managed = false;
  bool opaque = false;  // .texref, .samplerref or .surfref
  std::vector<uint64_t> dimensions;
  std::string_view initializer;  // the text after the = sign
  uint32_t line = 0;
  uint32_t location = Location::kNone;
};

struct Label {
  std::string_view name;
  uint32_t statement = 0;         // the one that follows it
  std::vector<uint32_t> targets;  // for .branchtargets: labels
};

/// A kernel or function, with its body still as text.
struct Function {
  std::string_view name;
  bool kernel = false, exported = false, weak = false;
  std::vector<Variable> results, parameters;
  std::optional<std::string_view> body;  // with its braces; none for a declaration
  uint32_t line = 0;                     // where the body starts

  std::optional<Dim3> max_threads, required_threads, required_cluster;
  bool explicit_cluster = false, grid_counts_clusters = false;
  uint32_t max_cluster_blocks = 0, max_registers = 0, min_blocks_per_sm = 0;
};

struct Body {
  struct Register {
    Type type = Type::kB32;
    std::string_view name;  // for a member of a range such as %r<9>, the prefix
    uint32_t mentions = 0;
    std::optional<uint32_t> number;  // within its range

    std::string full_name() const { return std::string(name) + (number ? std::to_string(*number) : ""); }
  };

  std::vector<Register> registers;  // only those that are used
  /// The function's results, then its parameters, then what the body declares.
  std::vector<Variable> variables;
  /// For each result and parameter declared in .reg space: its index in `variables`, and its register or vector.
  std::vector<std::pair<uint32_t, Operand>> register_parameters;
  std::vector<Label> labels;
  std::vector<Location> locations;
  std::vector<Statement> statements;
};

}  // namespace wg::ptx
