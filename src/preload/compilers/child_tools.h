// Compilers that the program runs as child processes, as XLA, PyCUDA and TileLang do. This library is loaded into those
// too, and the real tools do the work.
#pragma once

namespace wg::preload::compilers {

/// In an nvcc that builds a cubin, a fatbin or PTX, asks for line tables. Call it before `main`.
void ask_nvcc_for_lines();

/// In a ptxas or nvlink that has succeeded, makes the cubin that it wrote a carrier of its inputs' PTX.
void carry_ptx_into_output();

}  // namespace wg::preload::compilers
