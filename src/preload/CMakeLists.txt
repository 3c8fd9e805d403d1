include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)

# The names of the errors are whatever the toolkit's headers say.
file(STRINGS ${WARPGRIND_CUDA_INCLUDE_DIR}/driver_types.h error_lines REGEX "^ +cuda(Success|Error[A-Za-z0-9]+) += +[0-9]+")
list(TRANSFORM error_lines REPLACE "^ +([A-Za-z0-9]+) += +([0-9]+).*" "{\\2, \"\\1\"},")
list(JOIN error_lines "\n" error_lines)
file(CONFIGURE OUTPUT generated/runtime_error_names.inc CONTENT "${error_lines}\n")
file(STRINGS ${WARPGRIND_CUDA_INCLUDE_DIR}/cuda.h error_lines REGEX "^ +CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) += +[0-9]+")
list(TRANSFORM error_lines REPLACE "^ +([A-Z0-9_]+) += +([0-9]+).*" "{\\2, \"\\1\"},")
list(JOIN error_lines "\n" error_lines)
file(CONFIGURE OUTPUT generated/driver_error_names.inc CONTENT "${error_lines}\n")

# What both preloaded libraries have.
file(GLOB common CONFIGURE_DEPENDS calls/*.cpp compilers/*.cpp pytorch/*.cpp)
foreach(name IN ITEMS exports io_rings lasting loaded_object nvtx python/carriers python/interpreter python/loss_scaling
                      python/test_runner signals system_calls)
  list(APPEND common ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cpp)
endforeach()
add_library(wg_preload_common OBJECT ${common})
target_include_directories(wg_preload_common SYSTEM PUBLIC ${WARPGRIND_CUDA_INCLUDE_DIR})
target_link_libraries(wg_preload_common PUBLIC wg_timeline wg_device ${CMAKE_DL_LIBS})

# wg_preloaded(TARGET FILE_NAME EXPORTS SOURCES...)
function(wg_preloaded target name exports)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  target_link_libraries(${target} PRIVATE wg_preload_common)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports} LINKER:-Bsymbolic LINKER:-z,defs LINKER:-z,nodelete
    LINKER:-z,initfirst          # other libraries' constructors call CUDA
    LINKER:--wrap=__cxa_atexit)  # see lasting.cpp
endfunction()

# For --on gpu. It has a folder of its own, which can be on the library path without hiding NVIDIA's libraries.
file(GLOB for_gpu CONFIGURE_DEPENDS gpu/*.cpp)
wg_preloaded(wg_preload_gpu warpgrind-gpu gpu/exports.map ${for_gpu})
set_target_properties(wg_preload_gpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpu)
target_link_libraries(wg_preload_gpu PRIVATE wg_gpu)

# The core, for the CPU.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${common} ${for_gpu})
list(FILTER sources EXCLUDE REGEX /libraries/maths/)
wg_preloaded(wg_preload warpgrind exports.map ${sources})
target_include_directories(wg_preload SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated ${KISSFFT_INCLUDE_DIR})
target_link_libraries(wg_preload PRIVATE wg_debugger wg_eigen wg_eigen_avx2)

# What includes Eigen is slow to compile, so it is kept apart from the code that changes.
file(GLOB with_eigen CONFIGURE_DEPENDS libraries/maths/*.cpp)
add_library(wg_eigen STATIC ${with_eigen})
add_library(wg_eigen_avx2 STATIC libraries/maths/real_product.cpp)
target_compile_definitions(wg_eigen_avx2 PRIVATE WG_FOR_AVX2)
target_compile_options(wg_eigen_avx2 PRIVATE -mavx2 -mfma)
foreach(target IN ITEMS wg_eigen wg_eigen_avx2)
  target_include_directories(${target} SYSTEM PRIVATE ${EIGEN_INCLUDE_DIR}/eigen3)
  target_link_libraries(${target} PRIVATE wg_support)
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endforeach()

# The process in which a capture runs.
add_executable(wg_replay shims/replay.c)
set_target_properties(wg_replay PROPERTIES OUTPUT_NAME warpgrind-replay BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN
                                           RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} LINKER_LANGUAGE C)
target_link_libraries(wg_replay PRIVATE wg_preload)

# The C library's checked inline wrappers would clash with our definitions of the same functions.
set_source_files_properties(system_calls.cpp PROPERTIES COMPILE_OPTIONS -U_FORTIFY_SOURCE)

# wg_shim(TARGET SONAME SOURCE) builds a library that stands in for one of NVIDIA's, over the core.
function(wg_shim target soname source)
  add_library(${target} SHARED ${source})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${soname} SUFFIX "" BUILD_WITH_INSTALL_RPATH ON
                                             INSTALL_RPATH $ORIGIN LINKER_LANGUAGE C)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE wg_preload)
  target_link_options(${target} PRIVATE LINKER:--no-as-needed)
endfunction()

foreach(major IN ITEMS 12 13)
  file(CONFIGURE OUTPUT cudart${major}.map CONTENT "libcudart.so.${major} { global: cuda*; __cuda*; local: *; };\n")
  wg_shim(wg_cudart${major} libcudart.so.${major} shims/cudart.c)
  target_compile_definitions(wg_cudart${major} PRIVATE WG_RUNTIME_MAJOR=${major})
  target_link_options(wg_cudart${major} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/cudart${major}.map)
endforeach()
wg_shim(wg_cuda libcuda.so.1 shims/cuda.c)
# NVIDIA's packages install this name too. Whatever is linked against it must ask for the other.
wg_shim(wg_cuda_unversioned libcuda.so shims/cuda.c)
set_target_properties(wg_cuda_unversioned PROPERTIES NO_SONAME ON)
target_link_options(wg_cuda_unversioned PRIVATE LINKER:-soname,libcuda.so.1)

add_custom_target(wg_libraries DEPENDS wg_cudart12 wg_cudart13 wg_cuda wg_cuda_unversioned wg_preload_gpu wg_replay)

include(libraries/registry.cmake)
