#include "device/code/code.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "binary/elf.h"
#include "device/code/cubin.h"
#include "device/code/grid_sync.h"
#include "device/code/image_parts.h"
#include "device/code/ptx_choice.h"
#include "device/model/status.h"
#include "ptx/cubin_text.h"

namespace wg::device {

namespace {

/// __fatBinC_Wrapper_t of fatbinary_section.h.
struct Wrapper {
  static constexpr uint32_t kMagic = 0x466243b1, kLinked = 2;

  uint32_t magic, version;
  const void* fatbin;
  const void* const* units;  // with kLinked: the fatbins that were linked, up to a null
};

bool is_wrapper(const void* image) { return std::memcmp(image, &Wrapper::kMagic, sizeof Wrapper::kMagic) == 0; }

}  // namespace

std::string gencode_for(const std::string& target) {
  return fmt::format("-gencode arch=compute_{0},code=compute_{0}", target);
}

void Code::add_wrapper(const void* wrapper) {
  const auto& header = *static_cast<const Wrapper*>(wrapper);
  if (!is_wrapper(wrapper)) throw InputError("the registered device code does not start like a fatbin's wrapper");
  if (header.version != Wrapper::kLinked || header.units == nullptr)
    return fatbins.push_back(binary::fatbin_at(header.fatbin));
  for (const void* const* unit = header.units; *unit != nullptr; ++unit) {
    fatbins.push_back(binary::fatbin_at(is_wrapper(*unit) ? static_cast<const Wrapper*>(*unit)->fatbin : *unit));
  }
  linked = binary::fatbin_at(header.fatbin);
}

void Code::add_image(const void* image, size_t size) {
  require(image != nullptr, "the image is null");
  if (const std::optional<ImageParts> parts = parts_of(image, size)) {
    for (const binary::Bytes unit : parts->units) add_image(unit.data(), unit.size());
    cubin.assign(parts->cubin.begin(), parts->cubin.end());
    return;
  }
  const auto* text = static_cast<const char*>(image);
  const bool has_magic = size == 0 ? strnlen(text, 4) == 4 : size >= 4;
  if (has_magic && binary::Elf::is_elf({static_cast<const uint8_t*>(image), 4})) {
    const binary::Bytes bytes(static_cast<const uint8_t*>(image), size != 0 ? size : cubin_size(image));
    const std::string target = target_of_cubin(bytes);
    if (const std::vector<std::string> units = ptx::ptx_in(binary::Elf(bytes)); !units.empty()) {
      ptx.insert(ptx.end(), units.begin(), units.end());
      return cubin.assign(bytes.begin(), bytes.end());
    }
    throw Unsupported(fmt::format(
        "the image is a cubin, which has no PTX, and warpgrind cannot run machine code: build it with "
        "-lineinfo, or with `-fatbin {}` in place of `-cubin`; if the program compiled it in an earlier run, "
        "empty the cache that kept it",
        gencode_for(target)));
  }
  const size_t first = fatbins.size();
  if (has_magic && is_wrapper(image)) {
    add_wrapper(image);
    linked = {};
  } else if (has_magic && binary::is_fatbin(image)) {
    fatbins.push_back(size == 0 ? binary::fatbin_at(image) : binary::Bytes(static_cast<const uint8_t*>(image), size));
  } else {
    ptx.emplace_back(text, size == 0 ? std::strlen(text) : strnlen(text, size));
  }
  for (binary::Bytes& fatbin : std::span(fatbins).subspan(first)) {
    const auto copy = std::make_shared<const std::vector<uint8_t>>(fatbin.begin(), fatbin.end());
    owners.push_back(copy);
    fatbin = *copy;
  }
}

void Code::add_embedded_fatbins(binary::Bytes file) {
  constexpr std::array<uint8_t, 8> kHeader = {0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0};
  for (auto found = std::ranges::search(file, kHeader); !found.empty(); found = std::ranges::search(file, kHeader)) {
    file = {found.begin(), file.end()};
    uint64_t size = UINT64_MAX;
    if (file.size() >= 16) std::memcpy(&size, &file[kHeader.size()], sizeof size);
    if (size == UINT64_MAX || size > file.size() - 16) throw InputError("a fatbin in the input has been cut short");
    add_image(file.data(), size + 16);
    file = file.subspan(size + 16);
  }
}

std::vector<std::string> Code::ptx_for(int architecture) const {
  std::vector<std::string> units = ptx;
  if (!ptx.empty()) add_grid_sync(units);
  for (const PtxChoice& choice : choose_ptx(fatbins, architecture, ptx.empty())) {
    units.insert(units.end(), choice.of_cubin.begin(), choice.of_cubin.end());
    if (choice.entry != nullptr) units.push_back(choice.entry->contents());
  }
  return units;
}

}  // namespace wg::device
