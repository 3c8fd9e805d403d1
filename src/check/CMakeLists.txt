wg_floor(check wg_engine wg_memory wg_support)
target_compile_options(wg_check PRIVATE -mpopcnt -ftree-vectorize
                       $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic -fpeel-loops -fno-tree-loop-distribute-patterns>)
