#include "device/code/images.h"

#include "device/code/code.h"
#include "device/code/image_parts.h"
#include "support/stable_hash.h"

namespace wg::device {
namespace {

using binary::Bytes;

void append_number(std::string& image, uint64_t number) {
  image.append(reinterpret_cast<const char*>(&number), sizeof number);
}

void append_units(std::string& image, const Code& code) {
  image += kLinkedMark;
  const auto append = [&](std::string_view unit) {
    append_number(image, unit.size());
    image += unit;
  };
  for (const std::string& text : code.ptx) append({text.c_str(), text.size() + 1});
  for (const Bytes fatbin : code.fatbins) append(text_of(fatbin));
  append({});
}

}  // namespace

std::string linked_image(const Code& code) {
  if (code.fatbins.empty() && code.ptx.size() == 1) return code.ptx.front() + '\0';
  std::string image;
  append_units(image, code);
  return image;
}

std::string carried_tail(Bytes cubin, const Code& code) {
  std::string tail(kCarriedMark);
  append_number(tail, stable_hash(text_of(cubin)));
  append_units(tail, code);
  return tail;
}

std::string carrier_image(Bytes cubin, const Code& code) {
  if (const std::optional<ImageParts> parts = parts_of(cubin.data(), cubin.size())) cubin = parts->cubin;
  return std::string(text_of(cubin)) + carried_tail(cubin, code);
}

}  // namespace wg::device
