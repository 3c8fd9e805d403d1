#include "preload/mpi/unchecked.h"

#include <fmt/core.h>

#include <ranges>
#include <utility>

#include "device/host/host_transfer.h"
#include "device/model/run.h"

namespace wg::preload::mpi {
namespace {

struct Unchecked {
  std::string_view buffers;  // the positions of those parameters
  std::string_view names;
};

constexpr Unchecked kUnchecked[] = {
    {"0", "Mrecv Imrecv Psend_init Precv_init Buffer_attach Win_create Put Rput Get Rget Accumulate Raccumulate"},
    {"01", "Reduce_local Fetch_and_op"},
    {"012", "Compare_and_swap"},
    {"03",
     "Pack Unpack Get_accumulate Rget_accumulate Neighbor_allgather Ineighbor_allgather Neighbor_allgather_init "
     "Neighbor_allgatherv Ineighbor_allgatherv Neighbor_allgatherv_init Neighbor_alltoall Ineighbor_alltoall "
     "Neighbor_alltoall_init"},
    {"04",
     "Alltoallw Ialltoallw Alltoallw_init Neighbor_alltoallv Ineighbor_alltoallv Neighbor_alltoallv_init "
     "Neighbor_alltoallw Ineighbor_alltoallw Neighbor_alltoallw_init"},
    {"1",
     "Win_attach Win_detach File_read File_read_all File_read_shared File_read_ordered File_iread File_iread_all "
     "File_iread_shared File_read_all_begin File_read_ordered_begin File_write File_write_all File_write_shared "
     "File_write_ordered File_iwrite File_iwrite_all File_iwrite_shared File_write_all_begin File_write_ordered_begin"},
    {"14", "Pack_external Unpack_external"},
    {"2",
     "File_read_at File_read_at_all File_iread_at File_iread_at_all File_read_at_all_begin File_write_at "
     "File_write_at_all File_iwrite_at File_iwrite_at_all File_write_at_all_begin"},
};

}  // namespace

int pass_unchecked(std::string_view buffers, std::string_view circumstance, const Function& function, Words& words) {
  for (const char digit : buffers) {
    Word& buffer = words[digit - '0'];
    if (!memory::AddressSpace::is_device_address(buffer)) continue;
    function.in_model([&](device::Call& call) {
      const Word view = device::unchecked_view(call, buffer);
      if (std::exchange(buffer, view) == view) return;
      device::run_sink().gap(
          {.message = fmt::format("`{}` cannot be checked on device memory{}", call.name(), circumstance),
           .stack = call.stack().frames()});
    });
  }
  return function.pass(words);
}

void add_unchecked(std::vector<Function>& functions) {
  for (const auto& [buffers, names] : kUnchecked) {
    for (const auto word : std::views::split(names, ' ')) {
      for (const char* suffix : {"", "_c"}) {
        functions.push_back({fmt::format("MPI_{}{}", std::string_view(word.begin(), word.end()), suffix),
                             std::bind_front(pass_unchecked, buffers, "")});
      }
    }
  }
}

}  // namespace wg::preload::mpi
