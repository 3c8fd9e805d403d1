wg_floor(engine wg_ptx wg_memory wg_support)
# Results must not depend on which multiplications the host compiler fuses.
target_compile_options(wg_engine PRIVATE -ffp-contract=off -fno-math-errno -fno-trapping-math -ftree-vectorize
                       $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic -fpeel-loops -Wno-psabi>)
