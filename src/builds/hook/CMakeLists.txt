# The two files that `warpgrind build` puts between a build and its compilers. Both run in the build's environment,
# whose LD_LIBRARY_PATH may hold an older libstdc++, so neither loads one.
add_library(warpgrind_build_hook SHARED hook.c)
target_include_directories(warpgrind_build_hook PRIVATE ${PROJECT_SOURCE_DIR}/src)

add_executable(warpgrind-compile wrapper_main.cpp)
target_link_libraries(warpgrind-compile PRIVATE wg_wrap -static-libstdc++ -static-libgcc)
set_target_properties(warpgrind-compile PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# What a run calls to do the compiles that `warpgrind build --ptx-only` has put off.
add_executable(warpgrind-deferred deferred_main.cpp)
target_link_libraries(warpgrind-deferred PRIVATE wg_defer wg_explain -static-libstdc++ -static-libgcc)
set_target_properties(warpgrind-deferred PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
configure_file(warpgrind_deferred_guard.h ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/warpgrind_deferred_guard.h COPYONLY)
