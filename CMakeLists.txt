cmake_minimum_required(VERSION 3.22)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(warpgrind VERSION ${version} LANGUAGES C CXX)

option(WARPGRIND_TESTS "Build the unit tests" ON)
option(WARPGRIND_WERROR "Treat compiler warnings as errors" OFF)
set(WARPGRIND_SANITIZE "" CACHE STRING "What to give -fsanitize=; such a build is for the unit tests and fuzzers only")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Floors.cmake)

file(GLOB floor_lists CONFIGURE_DEPENDS src/*/CMakeLists.txt)
foreach(list IN LISTS floor_lists)
  cmake_path(GET list PARENT_PATH floor)
  add_subdirectory(${floor})
endforeach()

include(cmake/ColdCode.cmake)
include(cmake/Python.cmake)
include(cmake/Install.cmake)

if(WARPGRIND_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/e2e)
endif()

include(cmake/Headers.cmake)
