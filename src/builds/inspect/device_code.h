// Reading what device code says about itself: its kernels, its target and its sources.
#pragma once

#include <set>
#include <string_view>

#include "builds/inspect/image.h"

namespace wg::builds {

// Each adds the files that it finds to `sources`, and throws InputError for damaged input.
DeviceModule read_fatbin_module(binary::Bytes fatbin, std::set<SourceMention>& sources);
DeviceModule read_cubin_module(const binary::Elf& cubin, std::set<SourceMention>& sources);
DeviceModule read_ptx_module(std::string_view ptx, std::set<SourceMention>& sources);

}  // namespace wg::builds
