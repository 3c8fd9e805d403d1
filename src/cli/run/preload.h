// The variables that bring warpgrind's library into a program.
#pragma once

#include <map>
#include <string>

#include "report/wire.h"
#include "support/file_descriptor.h"

namespace wg::cli {

using Variables = std::map<std::string, std::string>;

/// <prefix>/lib/warpgrind, found from this executable. Throws Unsupported if the library is not there.
std::string library_folder();

/// Whether the dynamic loader would split or rewrite `folder` in LD_LIBRARY_PATH. It has no way to quote.
bool confuses_loader(const std::string& folder);

/// The library folder by a path that the loader can take, which where need be goes through /proc.
struct LibraryFolder {
  LibraryFolder();

  std::string path;
  FileDescriptor opened;
};

/// The variables to set, with what this process has in them kept behind ours.
Variables preload_variables(const std::string& folder, const RunOptions& options,
                            const report::Destination& destination);

/// Why `--on gpu` cannot work here, if the driver is not even installed.
std::optional<report::Gap> missing_driver();

/// Adds the variable by which NVTX finds the library. It is for a timeline only, since NVTX is free without it.
void add_nvtx_variable(Variables& variables, const std::string& folder, const RunOptions& options);

}  // namespace wg::cli
