#include "report/process.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace wg::report {

Witness own_witness() {
  Witness witness{.pid = getpid()};
  if (FILE* file = std::fopen("/proc/self/cmdline", "re")) {
    char* word = nullptr;
    for (size_t room = 0; getdelim(&word, &room, '\0', file) > 0;) witness.command.emplace_back(word);
    std::free(word);
    std::fclose(file);
  }
  // The innermost launcher comes first: torchrun and mpirun are often started by Slurm.
  for (const char* name : {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    const char* rank = std::getenv(name);
    if (rank != nullptr && witness.rank.empty()) witness.rank = rank;
  }
  return witness;
}

}  // namespace wg::report
