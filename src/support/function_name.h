// Picks demangled names apart. Reports, debug data and linkers' logs hold such names with no symbol beside them, so no
// demangler can do it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wg {

/// A demangled function without its return type, template arguments and parameters: "ns::Tile::load" for
/// "void ns::Tile<float>::load<4>(float*) const".
std::string bare_function_name(std::string_view function);

/// A demangled function without its return type: "ns::load<4>(float*)" for "void ns::load<4>(float*)".
std::string_view without_return_type(std::string_view function);

/// The types of a demangled function's parameters. Empty for a name that was not mangled.
std::vector<std::string_view> parameter_types(std::string_view name);

/// Without the namespaces that nobody writes: nvcc's around a file's static device functions, and those in which Thrust
/// and CUB record their version and architectures.
std::string without_generated_namespaces(std::string_view function);

}  // namespace wg
