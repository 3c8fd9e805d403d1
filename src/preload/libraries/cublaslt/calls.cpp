// cuBLASLt, of which nothing is computed yet. Each function fails by name, where NVIDIA's would fail obscurely.
#include "preload/libraries/cublas/status.h"
#include "preload/libraries/table.h"

namespace wg::preload::libraries::cublaslt {

Table& table() {
  static auto* const all = new Table(cublas::status_code, cublas::status_name);
  return *all;
}

}  // namespace wg::preload::libraries::cublaslt
