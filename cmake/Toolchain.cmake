# Compiler settings shared by every target.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most floors end up inside the user's process, where only the CUDA names may be visible.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib/warpgrind)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
add_compile_options(-fno-strict-aliasing)  # the engine's rows of registers are read as several types
# A folder is compiled as one file (Headers.cmake), and GCC then takes its sources for headers.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
# With half a gigabyte to use before it collects garbage, GCC takes about 7% less time. The code is the same.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=524288>)
add_link_options(-Wl,--gc-sections -Wl,--enable-new-dtags)
if(WARPGRIND_WERROR)
  # g++ 12 sees overlapping copies in plain std::string code (GCC bug 105329).
  add_compile_options(-Werror $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
endif()

if(WARPGRIND_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-Og -g1")
  add_compile_options(-fsanitize=${WARPGRIND_SANITIZE} -fno-sanitize-recover=all)
  add_compile_definitions(flatten=hot)  # [[gnu::flatten]] would have the same code instrumented many times
  add_link_options(-fsanitize=${WARPGRIND_SANITIZE})
  # The checks of each pointer's use, and ASan's when it is inlined, would make GCC take three times as long. ASan
  # finds most of what those do, and the fuzzers' build has them all.
  add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-fno-sanitize=alignment,null,object-size,pointer-overflow,vptr>"
                      $<$<CXX_COMPILER_ID:GNU>:--param=asan-instrumentation-with-call-threshold=0>
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, two checkouts share their cached objects. The sloppiness admits precompiled headers.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} CCACHE_SLOPPINESS=pch_defines,time_macros
      ${CCACHE})
endif()
