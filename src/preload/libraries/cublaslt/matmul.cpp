#include "preload/libraries/cublaslt/matmul.h"

#include <fmt/core.h>

#include "preload/libraries/cublaslt/support.h"
#include "preload/libraries/routines/forms.h"
#include "support/error.h"

namespace wg::preload::libraries::cublaslt {
namespace {

using memory::Address;

/// cublasLtPointerMode_t.
enum class PointerMode : int { kHost, kDevice, kVectors, kAlphaVectorNoBeta, kAlphaVectorHostBeta };

/// cublasLtMatmulMatrixScale_t. Those between are for Blackwell.
enum class ScaleMode : int { kScalar = 0, kOuterVector = 3, kRowsOf128 = 4, kSquaresOf128 = 5, kEachMember = 6 };

int64_t blocks_in(int64_t elements, int64_t block) { return elements == 0 ? 0 : (elements - 1) / block + 1; }

/// Reads the descriptors into the arrays of a job.
class Problem {
 public:
  explicit Problem(const Matmul& matmul) : matmul_(matmul), mode_(get<PointerMode>(Setting::kPointerMode)) {
    job.arrays.assign(kSlots, vector("", Access::kRead, {}, 0, 1));
    recipe_ = {get<uint32_t>(Setting::kEpilogue), precision_of(get<int>(Setting::kComputeType))};
    add_matrices();
    add_factors();
    add_scales();
    add_bias();
    add_aux();
    check_support(recipe_, at(kAlpha).shape.type, job.arrays);
    job.compute = [recipe = recipe_](Views v) { compute(recipe, v); };
  }

  bool scalars_on_device() const { return mode_ == PointerMode::kDevice; }

  Job job;

 private:
  template <class T>
  T get(Setting which) const {
    return setting<T>(matmul_.operation, which);
  }
  Array& at(Slot slot) { return job.arrays[slot]; }
  bool has(uint32_t parts) const { return (recipe_.epilogue & parts) != 0; }

  /// For a setting whose default is -1.
  DataType type_or(Setting which, DataType usual) const {
    return get<int>(which) < 0 ? usual : checked_type(get<DataType>(which));
  }

  void add_matrices() {
    at(kA) = matmul_.a.array("A", Access::kRead, get<Transform>(Setting::kTransformA));
    at(kB) = matmul_.b.array("B", Access::kRead, get<Transform>(Setting::kTransformB));
    at(kC) = matmul_.c.array("C", Access::kRead);
    at(kD) = matmul_.d.array("D", Access::kWrite);
    const Shape &a = at(kA).shape, &b = at(kB).shape, &c = at(kC).shape, &d = at(kD).shape;
    if (a.rows != d.rows || b.columns != d.columns || a.columns != b.rows || c.rows != d.rows ||
        c.columns != d.columns) {
      throw Error(Status::kInvalidValue,
                  fmt::format("the sizes do not fit: ({} x {}) times ({} x {}), plus ({} x {}), into ({} x {})", a.rows,
                              a.columns, b.rows, b.columns, c.rows, c.columns, d.rows, d.columns),
                  "a layout describes its matrix as it is stored, before any transposition");
    }
    job.batches = matmul_.d.batches();
    for (const Matrix* input : {&matmul_.a, &matmul_.b, &matmul_.c})
      require(input->batches() == job.batches || input->batches() == 1, "the batches of the matrices differ in length");
    require(get<Transform>(Setting::kTransformC) == Transform::kNone, "`C` cannot be transposed",
            Status::kNotSupported);
    if (get<Half>(Setting::kFillMode) != Half::kBoth) throw Unsupported("a fill mode is not supported on the CPU");
  }

  void add_factors() {
    const DataType type = checked_type(get<DataType>(Setting::kScaleType));
    if (get<int64_t>(Setting::kAlphaStride) != 0 || get<int64_t>(Setting::kBetaStride) != 0)
      throw Unsupported("an alpha or a beta for each member of a batch is not supported on the CPU");
    const auto per_row = [&](const char* name, Address address) {
      return vector(name, Access::kRead, {address, type}, at(kD).shape.rows, 1);
    };
    if (mode_ <= PointerMode::kDevice) {
      at(kAlpha) = scalar("alpha", Access::kRead, {matmul_.alpha, type});
      if (!has(kSumsA | kSumsB)) at(kA).factor = at(kB).factor = kAlpha;
    } else {
      at(kAlpha) = strided(per_row("alpha", matmul_.alpha), get<int64_t>(Setting::kAlphaVectorStride));
    }
    if (mode_ == PointerMode::kVectors) {
      at(kBeta) = per_row("beta", matmul_.beta);
    } else if (mode_ == PointerMode::kAlphaVectorNoBeta) {
      at(kC).shape.rows = 0;
    } else {
      at(kBeta) = scalar("beta", Access::kRead, {matmul_.beta, type});
      at(kC).factor = kBeta;
    }
  }

  Array one_float(const char* name, Access access, Setting pointer) const {
    return unless_null(vector(name, access, {get<Address>(pointer), DataType::CUDA_R_32F}, 1, 1));
  }

  /// A matrix with a scale for each block of A, or of the transposed B.
  Array scales(const char* name, Setting pointer, Setting mode, int64_t rows, Block& block) {
    constexpr int64_t kSide = 128, kPadding = 4;
    const Pointer first{get<Address>(pointer), DataType::CUDA_R_32F};
    const int64_t depth = blocks_in(at(kA).shape.columns, kSide), padded = blocks_in(depth, kPadding) * kPadding;
    switch (get<ScaleMode>(mode)) {
      case ScaleMode::kScalar:
        return one_float(name, Access::kRead, pointer);
      case ScaleMode::kEachMember:
        return strided(one_float(name, Access::kRead, pointer), 1);
      case ScaleMode::kOuterVector:
        block.rows = 1;
        return strided(vector(name, Access::kRead, first, rows, 1), rows);
      case ScaleMode::kRowsOf128:
        block = {1, kSide};
        return strided(matrix(name, Access::kRead, first, rows, depth, std::max<int64_t>(rows, 1)), rows * depth);
      case ScaleMode::kSquaresOf128:
        block = {kSide, kSide};
        rows = blocks_in(rows, kSide);
        return strided(
            matrix(name, Access::kRead, first, rows, depth, std::max(padded, kPadding), Transform::kTranspose),
            rows * padded);
    }
    throw Unsupported("scales for blocks of 16 or 32 elements are not supported on the CPU");
  }

  void add_scales() {
    at(kScaleA) = scales("scaleA", Setting::kScaleA, Setting::kScaleModeA, at(kD).shape.rows, recipe_.of_a);
    at(kScaleB) = scales("scaleB", Setting::kScaleB, Setting::kScaleModeB, at(kD).shape.columns, recipe_.of_b);
    for (const Setting mode : {Setting::kScaleModeC, Setting::kScaleModeD, Setting::kScaleModeAux}) {
      if (get<ScaleMode>(mode) != ScaleMode::kScalar || get<Address>(Setting::kOutputScales) != 0)
        throw Unsupported("scales for blocks of `C`, `D` or the auxiliary matrix are not supported on the CPU");
    }
    at(kScaleC) = one_float("scaleC", Access::kRead, Setting::kScaleC);
    at(kScaleD) = one_float("scaleD", Access::kRead, Setting::kScaleD);
    at(kAmaxD) = one_float("amaxD", Access::kWrite, Setting::kAmaxD);
  }

  void add_bias() {
    if (!has(kAddsBias | kSumsResult | kSumsA | kSumsB)) return;
    at(kBias) = strided(vector("bias", has(kAddsBias) ? Access::kRead : Access::kWrite,
                               {get<Address>(Setting::kBias), type_or(Setting::kBiasType, bias_type(job.arrays))},
                               has(kSumsB) ? at(kD).shape.columns : at(kD).shape.rows, 1),
                        get<int64_t>(Setting::kBiasStride));
  }

  /// ReLU's is a mask, whose leading dimension and stride count bits.
  void add_aux() {
    if (!has(kHasAux)) return;
    const Shape& d = at(kD).shape;
    const bool is_mask = has(kRelu | kReluGradient);
    const int64_t leading = get<int64_t>(Setting::kAuxLeading), unit = is_mask ? 8 : 1;
    require(leading >= d.rows, "CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD is less than the rows of `D`");
    require(!is_mask || leading % 128 == 0,
            "with ReLU, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD must be a multiple of 128");
    const Pointer first{get<Address>(Setting::kAux),
                        is_mask ? DataType::CUDA_R_8U : type_or(Setting::kAuxType, d.type)};
    at(kAux) = strided(matrix("aux", has(kRelu | kGelu) ? Access::kWrite : Access::kRead, first,
                              blocks_in(d.rows, unit), d.columns, std::max<int64_t>(leading / unit, 1)),
                       get<int64_t>(Setting::kAuxStride) / unit);
    if (!has(kGelu)) return;
    at(kScaleAux) = one_float("scaleAux", Access::kRead, Setting::kScaleAux);
    at(kAmaxAux) = one_float("amaxAux", Access::kWrite, Setting::kAmaxAux);
  }

  const Matmul& matmul_;
  const PointerMode mode_;
  Recipe recipe_;
};

}  // namespace

void check(const Matmul& matmul) { const Problem problem(matmul); }

void run(Call& call, const Matmul& matmul, const void* stream) {
  Problem problem(matmul);
  const std::vector<Array>& arrays = problem.job.arrays;
  if (arrays[kD].shape.rows == 0 || arrays[kD].shape.columns == 0) return;
  report_overlaps(call, arrays[kD], {&arrays[kA], &arrays[kB]}, problem.job.batches);
  libraries::run(call, {stream, problem.scalars_on_device()}, std::move(problem.job));
}

}  // namespace wg::preload::libraries::cublaslt
