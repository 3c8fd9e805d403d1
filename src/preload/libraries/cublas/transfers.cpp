// The calls that only move elements. They are ordinary copies, so what is undefined stays so.
#include <fmt/core.h>

#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/transfer.h"
#include "preload/libraries/cublas/handle.h"
#include "preload/libraries/routines/forms.h"

namespace wg::preload::libraries::cublas {
namespace {

using device::Blocking;
using device::Place;
using memory::Address;

/// Of `rows` runs of `width` bytes. A pitch is at least the width.
device::CopyWork copy_of(Place to, Place from, uint64_t width, uint64_t rows) {
  uint64_t bytes = 0;
  require(!__builtin_mul_overflow(width, rows, &bytes), "the size is beyond any machine's memory");
  if (rows > 1 && (to.pitch != width || from.pitch != width)) return {to, from, {width, rows}};
  to.pitch = from.pitch = 0;
  return {to, from, {bytes}};
}

struct Transfer {
  bool is_matrix, to_device, is_async;
};

void transfer(Call& call, Arguments& arguments, Transfer form) {
  // A vector is a matrix of one row, whose leading dimension is the increment.
  const int64_t rows = form.is_matrix ? arguments.take<Size>() : int64_t{1};
  const int64_t columns = arguments.take<Size>(), element_bytes = arguments.take<Size>();
  require(rows >= 0 && columns >= 0, "a count of elements is negative");
  require(element_bytes > 0, "`elemSize` is not positive");
  const auto place = [&](bool on_device) {
    const auto base = arguments.take<Address>();
    const int64_t step = arguments.take<Size>();
    require(step > 0, form.is_matrix ? "a leading dimension is not positive" : "an increment is not positive");
    return Place{base, on_device ? Place::Side::kDevice : Place::Side::kAny,
                 static_cast<uint64_t>(step) * element_bytes};
  };
  const Place from = place(!form.to_device), to = place(form.to_device);
  device::Stream& stream = call.stream(form.is_async ? arguments.take<const void*>() : nullptr);
  copy(call, stream, copy_of(to, from, static_cast<uint64_t>(rows) * element_bytes, columns),
       form.is_async ? Blocking::kAsynchronous : Blocking::kSynchronous);
}

void copy_vector(Call& call, Arguments& arguments, NamedType type) {
  Reader reader(take_handle(call, arguments), arguments);
  const int64_t n = reader.size();
  const Array x = reader.vector("x", Access::kRead, type, n), y = reader.vector("y", Access::kWrite, type, n);
  require_types(x.shape.type == y.shape.type);
  if (n <= 0) return;
  if (x.shape.row_step > 0 && y.shape.row_step > 0) {
    const auto place = [](const Array& array) {
      return Place{array.base, Place::Side::kDevice, static_cast<uint64_t>(array.shape.row_step)};
    };
    return copy(call, call.stream(reader.handle.stream), copy_of(place(y), place(x), bytes_of(x.shape.type), n),
                Blocking::kAsynchronous);
  }
  // No copy runs backwards, or repeats an element.
  const auto compute = [](std::span<const View> v) {
    for (int64_t index = 0; index < v[0].rows(); ++index) v[1].set(index, v[0].get(index));
  };
  run(call, reader.handle, {{x, y}, compute});
}

}  // namespace

void add_transfers(Table& table) {
  for (int bits = 0; bits < 8; ++bits) {
    const Transfer form{.is_matrix = (bits & 1) != 0, .to_device = (bits & 2) != 0, .is_async = (bits & 4) != 0};
    table.add_both(fmt::format("cublas{}{}{}", form.to_device ? "Set" : "Get", form.is_matrix ? "Matrix" : "Vector",
                               form.is_async ? "Async" : ""),
                   [form](Call& call, Arguments& arguments) { transfer(call, arguments, form); });
  }
  const auto add_copy = [&](const std::string& name, NamedType type) {
    table.add_both(name, [type](Call& call, Arguments& arguments) { copy_vector(call, arguments, type); });
  };
  for (const auto [letter, type] : kPrecisions) add_copy(fmt::format("cublas{}copy_v2", letter), type);
  add_copy("cublasCopyEx", std::nullopt);
}

}  // namespace wg::preload::libraries::cublas
