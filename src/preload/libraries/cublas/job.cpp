// Operand i of the routine stands for array i. In a batch of pointers it is the array of those, and the matrices that
// they name are added when the routine starts, since only then does device memory hold them. Scalars on the device are
// known just as late, and decide whether the arrays that they multiply are read.
#include "preload/libraries/cublas/job.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "device/memory/allocations.h"
#include "device/memory/operand.h"
#include "device/memory/routine.h"
#include "device/model/run.h"
#include "device/model/stream.h"
#include "device/model/work.h"
#include "device/queue/routine_task.h"
#include "device/queue/submit.h"
#include "device/queue/waits.h"
#include "preload/libraries/cublas/overlap.h"

namespace wg::preload::libraries::cublas {
namespace {

using device::Operand;
using memory::Address;
using Bytes = std::span<uint8_t* const>;

bool is_written(const Array& array) { return array.access == Access::kWrite || array.access == Access::kUpdate; }

void report_undefined(const char* call, binary::HostStack stack, const std::string& message, const std::string& help) {
  if (!device::run_options().checks.api) return;
  device::run_sink().finding({.kind = report::Kind::kApiError,
                              .message = fmt::format("the result of `{}` is undefined, since {}", call, message),
                              .sites = {{.role = "call", .stack = stack.frames()}},
                              .help = help});
}

class Work {
 public:
  Work(Call& call, Job job, bool scalars_on_device)
      : job_(std::move(job)),
        scalars_on_device_(scalars_on_device),
        staged_(job_.arrays.size()),
        name_(call.name()),
        stack_(call.stack()) {}

  void read_host_scalars(Call& call) {
    for (size_t index = 0; index < job_.arrays.size(); ++index) {
      const Array& array = job_.arrays[index];
      if (!array.is_scalar) continue;
      if (array.base == 0) throw Error(Status::kInvalidValue, fmt::format("`{}` is null", array.name));
      if (scalars_on_device_) continue;
      const memory::Allocation* allocation = device::allocation_at(call, array.base);
      if (allocation != nullptr ? !allocation->host_visible() : memory::AddressSpace::is_device_address(array.base)) {
        throw Error(Status::kInvalidValue,
                    fmt::format("`{}` is a device pointer, but the handle expects a host pointer", array.name),
                    "call `cublasSetPointerMode` with CUBLAS_POINTER_MODE_DEVICE first; on a GPU, this call crashes");
      }
      staged_[index].resize(bytes_for(array.shape.rows, array.shape.type));
      if (array.access != Access::kWrite)
        std::memcpy(staged_[index].data(), reinterpret_cast<const void*>(array.base), staged_[index].size());
    }
  }

  bool has_host_results() const {
    return std::ranges::any_of(job_.arrays, [&](const Array& array) { return on_host(array) && is_written(array); });
  }

  void write_host_results() const {
    for (size_t index = 0; index < job_.arrays.size(); ++index) {
      const Array& array = job_.arrays[index];
      if (on_host(array) && is_written(array))
        std::memcpy(reinterpret_cast<void*>(array.base), staged_[index].data(), staged_[index].size());
    }
  }

  bool is_known_late() const { return scalars_on_device_ || job_.batching == Batching::kPointers; }

  /// `known` has the bytes of each operand of an earlier answer, or is empty before the routine starts.
  std::vector<Operand> operands(Bytes known) {
    std::vector<Operand> operands;
    for (const Array& array : job_.arrays) {
      Operand& operand = operands.emplace_back(operand_of(array, array.base, known));
      if (array.is_scalar) continue;
      const auto batches = static_cast<uint64_t>(job_.batches);
      if (job_.batching != Batching::kPointers) {
        operand.axes.push_back({batches, array.batch_step});
      } else if (!device::OperandLayout(operand).empty()) {
        operand = {operand.name + "array", Access::kRead, array.base, sizeof(Address), {{batches, sizeof(Address)}}};
      }
    }
    if (job_.batching == Batching::kPointers && !known.empty()) add_members(operands, known);
    return operands;
  }

  void compute(Bytes bytes) {
    std::vector<View> views(job_.arrays.size());
    size_t member = views.size();
    for (int64_t batch = 0; batch < job_.batches; ++batch) {
      for (size_t index = 0; index < views.size(); ++index) {
        const Array& array = job_.arrays[index];
        View& view = views[index] = view_of(index, bytes);
        if (array.is_scalar || view.bytes == nullptr) continue;
        view.bytes = job_.batching == Batching::kPointers ? bytes[member++] : view.bytes + batch * array.batch_step;
      }
      job_.compute(views);
    }
  }

 private:
  bool on_host(const Array& array) const { return array.is_scalar && !scalars_on_device_; }

  View view_of(size_t index, Bytes bytes) {
    const Array& array = job_.arrays[index];
    return {array.shape, on_host(array) ? staged_[index].data() : bytes.empty() ? nullptr : bytes[index]};
  }

  Operand operand_of(const Array& array, Address pointer, Bytes known) {
    const Shape& shape = array.shape;
    Operand operand{array.name, array.access, pointer + array.offset, static_cast<uint32_t>(bytes_of(shape.type))};
    operand.format = format_of(shape.type);
    operand.axes = {{static_cast<uint64_t>(shape.rows), shape.row_step},
                    {static_cast<uint64_t>(shape.columns), shape.column_step}};
    const View factor = array.factor ? view_of(*array.factor, known) : View();
    const bool unread = factor.bytes != nullptr && factor.get() == 0.0;
    if (unread && is_written(array)) operand.access = Access::kWrite;
    if (on_host(array) || (unread && !is_written(array))) operand.axes = {{0, 0}};
    return operand;
  }

  /// In the order that `compute` takes them. A table that cannot be read is a fault already.
  void add_members(std::vector<Operand>& operands, Bytes known) {
    std::vector<size_t> tables;
    for (size_t index = 0; index < job_.arrays.size(); ++index) {
      if (job_.arrays[index].is_scalar || known[index] == nullptr) continue;
      if (!device::OperandLayout(operands[index]).empty()) tables.push_back(index);
    }
    std::vector<Array> outputs;
    for (int64_t batch = 0; batch < job_.batches && !tables.empty(); ++batch) {
      for (const size_t index : tables) {
        Address pointer = 0;
        std::memcpy(&pointer, known[index] + batch * sizeof pointer, sizeof pointer);
        operands.push_back(operand_of(job_.arrays[index], pointer, known));
        operands.back().name = fmt::format("{}[{}]", operands[index].name, batch);
        if (is_written(job_.arrays[index]) && pointer != 0) outputs.emplace_back(job_.arrays[index]).base = pointer;
      }
    }
    std::ranges::sort(outputs, {}, &Array::base);
    if (std::ranges::adjacent_find(outputs, overlap) == outputs.end()) return;
    report_undefined(name_, stack_, fmt::format("two matrices of `{}array` share elements", outputs.front().name),
                     "give each member of the batch an output of its own");
  }

  const Job job_;
  const bool scalars_on_device_;
  std::vector<std::vector<uint8_t>> staged_;  // by array: the bytes of a scalar on the host
  const char* name_;
  const binary::HostStack stack_;
};

void report_misalignment(Call& call, const Operand& operand) {
  if (operand.base % operand.element_bytes == 0 || !device::run_options().checks.memory) return;
  device::run_sink().finding(
      {.kind = report::Kind::kMisaligned,
       .message = fmt::format("`{}` is given an address for `{}` that is no multiple of its {}-byte elements",
                              call.name(), operand.name, operand.element_bytes),
       .sites = {{.role = operand.writes() ? "write" : "read", .stack = call.stack().frames()}}});
}

std::shared_ptr<const check::StreamAdvice> advice_without_stream() {
  static const auto advice = std::make_shared<const check::StreamAdvice>(check::StreamAdvice{
      .help = "the cuBLAS handle works on the default stream, since `cublasSetStream` was never called on it"});
  return advice;
}

}  // namespace

void run(Call& call, const Handle& handle, Job job) {
  device::Stream& stream = call.stream(handle.stream);
  const auto work = std::make_shared<Work>(call, std::move(job), handle.scalars_on_device);
  work->read_host_scalars(call);
  auto routine =
      std::make_shared<device::Routine>(device::Routine{.name = call.name(), .operands = work->operands({})});
  bool needs_device = false;
  for (const Operand& operand : routine->operands) {
    if (device::OperandLayout(operand).empty()) continue;
    needs_device = true;
    report_misalignment(call, operand);
  }
  if (needs_device) {
    if (!handle.was_given_stream) routine->advice = advice_without_stream();
    routine->compute = [work](Bytes bytes) { work->compute(bytes); };
    if (work->is_known_late())
      routine->revise = [work](Bytes known, std::vector<Operand>& operands) { operands = work->operands(known); };
    submit(call, stream, device::RoutineWork{std::move(routine)});
    if (work->has_host_results()) synchronize(call, stream);
  } else if (work->has_host_results()) {
    work->compute({});
  }
  // Without the lock, as the program would: the result may be in memory that is being watched.
  if (work->has_host_results()) call.afterwards([work] { work->write_host_results(); });
}

void require_not_negative(std::initializer_list<std::pair<const char*, int64_t>> sizes) {
  for (const auto& [name, size] : sizes) {
    if (size < 0) throw Error(Status::kInvalidValue, fmt::format("`{}` is {}", name, size));
  }
}

void report_misuse(Call& call, const std::string& message, const std::string& help) {
  report_undefined(call.name(), call.stack(), message, help);
}

}  // namespace wg::preload::libraries::cublas
