# wg_floor(NAME [DEPS...]) builds every .cpp below the current folder into the static library wg_NAME.
function(wg_floor name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(wg_${name} STATIC ${sources})
  target_include_directories(wg_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(wg_${name} PUBLIC ${ARGN})
endfunction()
