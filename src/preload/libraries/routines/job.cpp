// Operand i of the routine stands for array i. In a batch of pointers it is the array of those, and the matrices that
// they name are added when the routine starts, since only then does device memory hold them. Scalars on the device are
// known just as late, and decide whether the arrays that they multiply are read.
#include "preload/libraries/routines/job.h"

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
#include "preload/libraries/routines/overlap.h"

namespace wg::preload::libraries {
namespace {

using device::Operand;
using memory::Address;
using Runs = std::vector<Operand::Run>;
using Bytes = std::span<uint8_t* const>;

bool is_written(const Array& array) { return array.access == Access::kWrite || array.access == Access::kUpdate; }

/// Wrong sizes are for the bounds check, and must not make a long list of runs first.
bool may_fit(const Operand& operand) {
  return device::OperandLayout(operand).span <= device::posed_architecture().memory_bytes;
}

/// From the first up to, but without, the second.
using Interval = std::pair<int64_t, int64_t>;

/// The runs of a rectangle within the matrix that starts at `offset`.
void add_block(Runs& runs, const Shape& shape, int64_t offset, Interval rows, Interval columns) {
  if (shape.row_step != bytes_of(shape.type))
    return add_block(runs, transformed(shape, Transform::kTranspose), offset, columns, rows);
  for (int64_t column = columns.first; column < columns.second && rows.first < rows.second; ++column) {
    runs.push_back({offset + column * shape.column_step + rows.first * shape.row_step,
                    static_cast<uint64_t>((rows.second - rows.first) * shape.row_step)});
  }
}

Runs runs_of_half(const Array& array, int64_t batches) {
  const bool by_columns = array.shape.row_step == bytes_of(array.shape.type);
  const Shape shape = transformed(array.shape, by_columns ? Transform::kNone : Transform::kTranspose);
  const int64_t skipped = shape.structure == Structure::kUnitTriangular ? 1 : 0;
  Runs runs;
  for (int64_t batch = 0; batch < (array.batch_step != 0 ? batches : 1); ++batch) {
    for (int64_t column = 0; column < shape.columns; ++column) {
      const Interval rows = shape.half == Half::kLower ? Interval(column + skipped, shape.rows)
                                                       : Interval(0, std::min(column + 1 - skipped, shape.rows));
      add_block(runs, shape, batch * array.batch_step, rows, {column, column + 1});
    }
  }
  return runs;
}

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
                    "first set the pointer mode, in cuBLAS to CUBLAS_POINTER_MODE_DEVICE; on a GPU, this call crashes");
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

  bool is_known_late() const {
    return scalars_on_device_ ||
           std::ranges::any_of(job_.arrays, [](const Array& array) { return array.by_pointers || array.used_rows; });
  }

  /// `known` has the bytes of each operand of an earlier answer, or is empty before the routine starts.
  std::vector<Operand> operands(Bytes known) {
    std::vector<Operand> operands;
    const auto batches = static_cast<uint64_t>(job_.batches);
    for (const Array& array : job_.arrays) {
      Operand& operand = operands.emplace_back(operand_of(array, array.base, known));
      if (array.is_scalar || device::OperandLayout(operand).empty()) continue;
      if (array.by_pointers) {
        operand = {operand.name + "array", Access::kRead, array.base, sizeof(Address), {{batches, sizeof(Address)}}};
        continue;
      }
      operand.axes.push_back({batches, array.batch_step});
      if (array.shape.half != Half::kBoth && may_fit(operand)) operand.runs = runs_of_half(array, job_.batches);
      if (array.used_rows && !known.empty() && may_fit(operand)) operand.runs = used_runs(array, known);
    }
    if (!known.empty()) add_members(operands, known);
    return operands;
  }

  void compute(Bytes bytes) try {
    size_t next_member = job_.arrays.size();
    for (int64_t batch = 0; batch < job_.batches; ++batch) {
      std::vector<View> views = views_of(batch, bytes);
      for (size_t index = 0; index < views.size(); ++index) {
        if (job_.arrays[index].by_pointers && views[index].bytes != nullptr) views[index].bytes = bytes[next_member++];
      }
      job_.compute(views);
    }
  } catch (const BadIndex& error) {
    if (!device::run_options().checks.memory) return;
    device::run_sink().finding({.kind = report::Kind::kOutOfBounds,
                                .message = fmt::format("`{}` is given a wrong index: {}", name_, error.what()),
                                .sites = {{.role = "call", .stack = stack_.frames()}}});
  }

 private:
  bool on_host(const Array& array) const { return array.is_scalar && !scalars_on_device_; }

  View view_of(size_t index, Bytes bytes) {
    const Array& array = job_.arrays[index];
    return {array.shape, on_host(array) ? staged_[index].data() : bytes.empty() ? nullptr : bytes[index]};
  }

  std::vector<View> views_of(int64_t batch, Bytes bytes) {
    std::vector<View> views;
    for (size_t index = 0; index < job_.arrays.size(); ++index) {
      View& view = views.emplace_back(view_of(index, bytes));
      view.member = batch;
      if (view.bytes != nullptr) view.bytes += batch * job_.arrays[index].batch_step;
    }
    return views;
  }

  Runs used_runs(const Array& array, Bytes known) {
    Runs runs;
    for (int64_t batch = 0; batch < job_.batches; ++batch) {
      const std::vector<bool> used = array.used_rows(views_of(batch, known));
      for (int64_t first = 0, end = 0; first < std::ssize(used); first = end + 1) {
        end = std::find(used.begin() + first, used.end(), false) - used.begin();
        add_block(runs, array.shape, batch * array.batch_step, {first, end}, {0, array.shape.columns});
      }
    }
    return runs;
  }

  Operand operand_of(const Array& array, Address pointer, Bytes known) {
    const Shape& shape = array.shape;
    Operand operand{array.name, array.access, pointer + array.offset, static_cast<uint32_t>(bytes_of(shape.type))};
    operand.format = format_of(shape.type);
    operand.clobbered = array.clobbered;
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
      if (!job_.arrays[index].by_pointers || known[index] == nullptr) continue;
      if (!device::OperandLayout(operands[index]).empty()) tables.push_back(index);
    }
    std::vector<Array> outputs;
    for (int64_t batch = 0; batch < job_.batches && !tables.empty(); ++batch) {
      for (const size_t index : tables) {
        Address pointer = 0;
        std::memcpy(&pointer, known[index] + batch * sizeof pointer, sizeof pointer);
        const Array& array = job_.arrays[index];
        Operand member = operand_of(array, pointer, known);
        member.name = fmt::format("{}[{}]", operands[index].name, batch);
        if (array.shape.half != Half::kBoth && may_fit(member)) member.runs = runs_of_half(array, 1);
        operands.push_back(std::move(member));
        if (is_written(array) && pointer != 0) outputs.emplace_back(array).base = pointer;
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

}  // namespace

void run(Call& call, const Queue& queue, Job job) {
  device::Stream& stream = call.stream(queue.stream);
  const auto work = std::make_shared<Work>(call, std::move(job), queue.scalars_on_device);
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
    routine->advice = queue.advice;
    routine->device = stream.context.device.ordinal;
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

void report_overlaps(Call& call, const Array& output, std::initializer_list<const Array*> inputs, int64_t batches) {
  for (const Array* input : inputs) {
    const bool is_same = input->base == output.base && input->shape.rows != 0 && input->shape.columns != 0;
    if (output.base == 0 || !(output.by_pointers ? is_same : overlap(*input, output))) continue;
    report_undefined(call.name(), call.stack(),
                     fmt::format("`{}` {} its input `{}`", output.name, is_same ? "is also" : "overlaps", input->name),
                     "give it an output of its own");
  }
  if (!output.by_pointers && members_overlap(output, batches)) {
    report_undefined(call.name(), call.stack(),
                     fmt::format("the stride of `{}` is {}, so members of the batch write the same elements",
                                 output.name, output.batch_step / bytes_of(output.shape.type)),
                     "give each member of the batch an output of its own");
  }
}

}  // namespace wg::preload::libraries
