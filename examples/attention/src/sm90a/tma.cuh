// Bulk copies. One thread starts each, and the copy engine does the rest.
#pragma once

#include "common/workspace.h"
#include "sm90a/pipeline.cuh"
#include "sm90a/tensor_map.h"

namespace attention::sm90a {

/// `arrival` counts the bytes as they land, the zeros past the tensor's end included.
template <class T, int kRows, int kColumns>
DEVICE void start_load(Tile<T, kRows, kColumns>& tile, const CUtensorMap& map, int batch, int head, int first_row,
                       Barrier& arrival) {
#pragma unroll
  for (int panel = 0; panel < kColumns / kPanelColumns; ++panel) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.tile.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6];"
        :
        : "r"(shared_address(tile.panels[panel])), "l"(&map), "r"(panel * kPanelColumns), "r"(first_row), "r"(head),
          "r"(batch), "r"(arrival.address())
        : "memory");
  }
}

template <int kCount>
DEVICE void start_load(float (&to)[kCount], const float* from, Barrier& arrival) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               :
               : "r"(shared_address(to)), "l"(from), "n"(sizeof to), "r"(arrival.address())
               : "memory");
}

/// Adds a patch in shared memory to one in global memory, atomically for each value.
DEVICE void start_add(Patch* to, const Patch& from) {
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;"
               :
               : "l"(to), "r"(shared_address(&from)), "n"(sizeof from)
               : "memory");
  asm volatile("cp.async.bulk.commit_group;" : : : "memory");
}

DEVICE void wait_until_adds_have_read() { asm volatile("cp.async.bulk.wait_group.read 0;" : : : "memory"); }
DEVICE void wait_until_adds_are_done() { asm volatile("cp.async.bulk.wait_group 0;" : : : "memory"); }

}  // namespace attention::sm90a
