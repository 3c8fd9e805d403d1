# Each folder here tests the floor of the same name, as build/tests/<floor>_test.
add_custom_target(unit_tests)

file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(floor IN LISTS folders)
  string(REPLACE workers check library wg_${floor})  # apart from `check`, to be quick to build for ThreadSanitizer
  if(NOT TARGET ${library})
    continue()
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${floor}/*.cpp)
  add_executable(${floor}_test ${sources})
  target_link_libraries(${floor}_test PRIVATE ${library} GTest::gtest_main)
  target_include_directories(${floor}_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${floor}_test PRIVATE WG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${floor}_test PRIVATE -O0 -fPIC)  # as the precompiled headers are
  set_target_properties(${floor}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
  add_test(NAME ${floor} COMMAND ${floor}_test)
  add_dependencies(unit_tests ${floor}_test)
endforeach()
