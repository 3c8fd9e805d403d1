wg_floor(engine wg_ptx wg_memory wg_support)
# Results must not depend on which multiplications the host compiler fuses. A row that is copied by a loop stays in
# registers, unless GCC makes a memcpy of the loop.
target_compile_options(wg_engine PRIVATE -mpopcnt -ffp-contract=off -fno-math-errno -fno-trapping-math -ftree-vectorize
                       $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic -fpeel-loops -fno-tree-loop-distribute-patterns -Wno-psabi>)
if(WARPGRIND_SANITIZE MATCHES fuzzer)
  set_source_files_properties(launch.cpp run/scheduler.cpp PROPERTIES COMPILE_OPTIONS -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
endif()
