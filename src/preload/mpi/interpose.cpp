#include "preload/mpi/interpose.h"

#include <utility>
#include <vector>

#include "device/model/process_life.h"
#include "preload/exports.h"
#include "preload/mpi/library.h"
#include "preload/mpi/requests.h"
#include "preload/mpi/transfers.h"
#include "preload/mpi/unchecked.h"

namespace wg::preload::mpi {
namespace {

constexpr size_t kMostFunctions = 384;

/// Those that the library has.
std::vector<Function>& replaced() {
  static auto* const all = new std::vector<Function>;
  return *all;
}

[[gnu::noinline]] int dispatch(size_t index, Words words) {
  const Function& function = replaced()[index];
  return device::is_running() ? function.ours(function, words) : function.pass(words);
}

template <size_t Index, class... Arguments>
int entry(Arguments... arguments) {
  return dispatch(Index, {arguments...});
}

template <class... Arguments, size_t... Index>
constexpr auto entries_like(int (* /*function*/)(Arguments...), std::index_sequence<Index...> /*indices*/) {
  return std::array{&entry<Index, Arguments...>...};
}

constexpr auto kEntries = entries_like(decltype(Function::theirs){}, std::make_index_sequence<kMostFunctions>());

int is_cuda_aware() { return 1; }

/// Fortran's bindings and profilers call the second name.
void replace_both(Exports& exports, const std::string& name, uintptr_t ours) {
  exports.replace(name, ours);
  exports.replace("P" + name, ours);
}

void replace_functions(Exports& exports, size_t /*copy*/) {
  Library found;
  const bool is_whole = exports.get(found.comm_rank, "PMPI_Comm_rank") &&
                        exports.get(found.comm_size, "PMPI_Comm_size") &&
                        exports.get(found.comm_test_inter, "PMPI_Comm_test_inter") &&
                        exports.get(found.comm_call_errhandler, "PMPI_Comm_call_errhandler") &&
                        exports.get(found.type_size, "PMPI_Type_size_x") &&
                        exports.get(found.type_get_extent, "PMPI_Type_get_extent_x") &&
                        exports.get(found.type_get_true_extent, "PMPI_Type_get_true_extent_x") &&
                        exports.get(found.unpack, "PMPI_Unpack");
  if (!is_whole) return;
  library = found;

  std::vector<Function> functions;
  add_transfers(functions);
  add_completions(functions);
  add_unchecked(functions);
  for (Function& function : functions) {
    if (!exports.get(function.theirs, "P" + function.name)) continue;
    replace_both(exports, function.name, reinterpret_cast<uintptr_t>(kEntries.at(replaced().size())));
    replaced().push_back(std::move(function));
  }
  replace_both(exports, "MPIX_Query_cuda_support", reinterpret_cast<uintptr_t>(&is_cuda_aware));
}

}  // namespace

void interpose(const LoadedObject& object) {
  // Debian gives MPICH's library the second name.
  static constinit std::array<Interposed, 2> names = {{{"libmpi", replace_functions}, {"libmpich", replace_functions}}};
  if (library.unpack != nullptr) return;
  for (Interposed& name : names) name.offer(object);
  library.is_open_mpi = library.unpack != nullptr && object.mentions("ompi_mpi_comm_world");
}

}  // namespace wg::preload::mpi
