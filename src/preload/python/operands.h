// Arrays as Python describes them. `operand_words` of python/warpgrind/adapters/pytorch/device.py is the other side.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "device/memory/operand.h"

namespace wg::preload {

/// Each operand is its name, its access, whether it is indexed, whether it is carried, its format's name in PTX, its
/// base, its element size and its number of axes, and then each axis's count and stride.
inline std::vector<device::Operand> operands_of(std::span<const int64_t> words) {
  std::vector<device::Operand> operands;
  for (auto word = words.begin(); word != words.end();) {
    device::Operand& operand = operands.emplace_back();
    operand.name = std::bit_cast<const char*>(*word++);
    operand.access = static_cast<device::Operand::Access>(*word++);
    operand.indexed = *word++ != 0;
    operand.carried = *word++ != 0;
    const std::string_view format = std::bit_cast<const char*>(*word++);
    operand.format = formats::find([&](const NumberFormat& row) { return row.name == format; });
    operand.base = *word++;
    operand.element_bytes = *word++;
    for (int64_t axes = *word++; axes > 0; --axes, word += 2)
      operand.axes.push_back({static_cast<uint64_t>(word[0]), word[1]});
  }
  return operands;
}

}  // namespace wg::preload
