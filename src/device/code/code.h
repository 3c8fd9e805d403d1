// Device code as the program hands it over.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bytes.h"
#include "binary/fatbin.h"

namespace wg::device {

/// ptxas's name for a limit on the registers of each thread.
inline constexpr std::string_view kRegisterLimitOption = "maxrregcount";

/// The units that are linked into one library.
struct Code {
  std::vector<binary::Bytes> fatbins;
  std::vector<std::string> ptx;
  binary::Bytes linked;         // with -rdc: the fatbin of machine code that the others were linked into
  std::vector<uint8_t> cubin;   // the machine code that came with `ptx`
  uint32_t most_registers = 0;  // for each thread, by an option of the JIT compiler; 0: no limit
  std::string origin;           // the file that it came from, for messages; may be empty
  std::vector<std::shared_ptr<const void>> owners;  // keep `fatbins` in place, where the program does not

  /// Adds a copy of what cuModuleLoadData takes: PTX text, a fatbin, nvcc's wrapper around one, or an image of
  /// images.h. A cubin that holds no PTX is Unsupported. `size` may be 0 if it is not known.
  void add_image(const void* image, size_t size = 0);
  /// Adds copies of the fatbins in an object file or an archive of them, which holds them as they are.
  void add_embedded_fatbins(binary::Bytes file);
  /// Adds the fatbins behind the wrapper that nvcc registers, which must stay in place.
  void add_wrapper(const void* wrapper);

  /// The PTX of each unit that has any for this architecture. Throws InputError.
  std::vector<std::string> ptx_for(int architecture) const;
};

/// nvcc's flag for PTX of a target such as "90a".
std::string gencode_for(const std::string& target);

}  // namespace wg::device
