#include "preload/libraries/curand/generators.h"

#include <cstring>
#include <mutex>

#include "device/host/entry.h"
#include "device/model/lock.h"
#include "device/model/run.h"
#include "preload/exports.h"
#include "preload/libraries/routines/job.h"
#include "support/error.h"

namespace wg::preload::libraries::curand {
namespace {

constexpr StatusText kStatuses[] = {
    {0, "CURAND_STATUS_SUCCESS", Status::kSuccess},
    {101, "CURAND_STATUS_NOT_INITIALIZED", {}, "the generator was never made"},
    {102, "CURAND_STATUS_ALLOCATION_FAILED", Status::kOutOfMemory, "memory ran out"},
    {103, "CURAND_STATUS_TYPE_ERROR", {}, "the generator is of the wrong type"},
    {104, "CURAND_STATUS_OUT_OF_RANGE", Status::kInvalidValue, "an argument is out of range"},
    {105,
     "CURAND_STATUS_LENGTH_NOT_MULTIPLE",
     {},
     "the count must be even for normal numbers, and else a multiple of the dimensions"},
    {201, "CURAND_STATUS_LAUNCH_FAILURE", Status::kLaunchFailure},
    {203, "CURAND_STATUS_INITIALIZATION_FAILED", Status::kNotInitialized},
    {999, "CURAND_STATUS_INTERNAL_ERROR", {}, "an internal error"},
};

template <class Element, class... Parameters>
using Draw = int (*)(void* generator, Element* output, size_t count, Parameters...);

/// NVIDIA's own functions.
struct Api {
  int (*create_on_host)(void** generator, int type);
  int (*destroy)(void* generator);
  int (*set_stream)(void* generator, const void* stream);
  Draw<uint32_t> bits;
  Draw<uint64_t> long_bits;
  Draw<float> uniform;
  Draw<double> uniform_double;
  Draw<float, float, float> normal, log_normal;
  Draw<double, double, double> normal_double, log_normal_double;
  Draw<uint32_t, double> poisson;
};

/// The generators that stand for ones on the device. The program's own host generators are not among them.
class Twins {
 public:
  std::optional<Queue> find(const void* generator) {
    const std::scoped_lock lock(mutex_);
    const auto found = queues_.find(generator);
    return found != queues_.end() ? std::optional(found->second) : std::nullopt;
  }
  void set(const void* generator, std::optional<Queue> queue) {
    const std::scoped_lock lock(mutex_);
    queue ? void(queues_[generator] = std::move(*queue)) : void(queues_.erase(generator));
  }

 private:
  std::mutex mutex_;
  std::map<const void*, Queue> queues_;
};

Twins& twins() {
  static auto* const all = new Twins;
  return *all;
}

int as_call(const char* name, FunctionRef<void(Call&)> body) {
  return status_code<kStatuses>(device::run_call({.name = name, .status_name = status_name<kStatuses>}, body));
}

void pass_on(int status) {
  if (status != 0) throw Error(own_status(status), text_of(kStatuses, status).meaning);
}

int create(const Api& api, void** generator, int type) {
  static const auto advice = std::make_shared<const check::StreamAdvice>(check::StreamAdvice{
      .help = "the cuRAND generator works on the default stream, since `curandSetStream` was never called on it"});
  return as_call("curandCreateGenerator", [&](Call& call) {
    call.context();
    pass_on(api.create_on_host(&deref(generator), type));
    twins().set(*generator, Queue{.advice = advice});
  });
}

int destroy(const Api& api, void* generator) {
  if (twins().find(generator)) as_call("curandDestroyGenerator", [](Call& call) { wait_for_device(call); });
  twins().set(generator, std::nullopt);
  return api.destroy(generator);
}

int set_stream(const Api& api, void* generator, const void* stream) {
  if (!twins().find(generator)) return api.set_stream(generator, stream);
  twins().set(generator, Queue{.stream = stream});
  return 0;
}

template <class Element>
constexpr DataType kTypeOf = std::is_same_v<Element, float>    ? DataType::CUDA_R_32F
                             : std::is_same_v<Element, double> ? DataType::CUDA_R_64F
                             : sizeof(Element) == 4            ? DataType::CUDA_R_32I
                                                               : DataType::CUDA_R_64I;

/// One of the functions that fill an array. Its name is set when it is first replaced.
template <auto kDraw>
struct Filler;

template <class Element, class... Parameters, Draw<Element, Parameters...> Api::* kDraw>
struct Filler<kDraw> {
  static int fill(const Api& api, void* generator, Element* output, size_t count, Parameters... parameters) {
    const std::optional<Queue> queue = twins().find(generator);
    // With the lock held, this is one of NVIDIA's functions calling another.
    if (!queue || device::DeviceLock::held()) return (api.*kDraw)(generator, output, count, parameters...);
    return as_call(name, [&](Call& call) {
      if (call.stream(queue->stream).capture)
        throw Unsupported("cuRAND's numbers cannot be captured into a graph on the CPU");
      // More than that is out of bounds, and nothing is copied then.
      const size_t most = device::posed_architecture().memory_bytes / sizeof(Element);
      const auto numbers = std::make_shared<std::vector<Element>>(count <= most ? count : 0);
      if (!numbers->empty()) pass_on((api.*kDraw)(generator, numbers->data(), count, parameters...));
      const Pointer first{reinterpret_cast<memory::Address>(output), kTypeOf<Element>};
      run(call, *queue,
          {{vector("outputPtr", Access::kWrite, first, static_cast<int64_t>(std::min(count, most + 1)), 1)},
           [numbers](Views v) { std::memcpy(v[0].bytes, numbers->data(), numbers->size() * sizeof(Element)); }});
    });
  }

  static inline const char* name = nullptr;
};

template <auto kDraw>
void replace_draw(Exports& exports, size_t copy, const char* name) {
  Filler<kDraw>::name = name;
  if (exports.get(Copies<Api>::apis[copy].*kDraw, name)) exports.replace<Filler<kDraw>::fill>(name, copy);
}

void replace(Exports& exports, size_t copy) {
  Api& api = Copies<Api>::apis[copy];
  if (!exports.get(api.create_on_host, "curandCreateGeneratorHost") ||
      !exports.get(api.destroy, "curandDestroyGenerator") || !exports.get(api.set_stream, "curandSetStream"))
    return;
  exports.replace<create>("curandCreateGenerator", copy);
  exports.replace<destroy>("curandDestroyGenerator", copy);
  exports.replace<set_stream>("curandSetStream", copy);
  replace_draw<&Api::bits>(exports, copy, "curandGenerate");
  replace_draw<&Api::long_bits>(exports, copy, "curandGenerateLongLong");
  replace_draw<&Api::uniform>(exports, copy, "curandGenerateUniform");
  replace_draw<&Api::uniform_double>(exports, copy, "curandGenerateUniformDouble");
  replace_draw<&Api::normal>(exports, copy, "curandGenerateNormal");
  replace_draw<&Api::normal_double>(exports, copy, "curandGenerateNormalDouble");
  replace_draw<&Api::log_normal>(exports, copy, "curandGenerateLogNormal");
  replace_draw<&Api::log_normal_double>(exports, copy, "curandGenerateLogNormalDouble");
  replace_draw<&Api::poisson>(exports, copy, "curandGeneratePoisson");
}

}  // namespace

void interpose(const LoadedObject& object) {
  static constinit Interposed library{"libcurand", replace};
  library.offer(object);
}

}  // namespace wg::preload::libraries::curand
