file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main.cpp$")
add_library(wg_cli STATIC ${sources})
target_include_directories(wg_cli SYSTEM PRIVATE ${CLI11_INCLUDE_DIR} ${JSON_INCLUDE_DIR})
target_link_libraries(wg_cli PUBLIC
  wg_build
  wg_snapshot
  wg_debugger
  wg_doctor
  wg_explain
  wg_inspect
  wg_render
  wg_symbols
  ${EDIT_ARCHIVES}
  wg_timeline_render
  wg_toml
)
# Parsing a few arguments needs no speed, and optimising CLI11 and toml++ takes most of the compile time.
set_source_files_properties(command.cpp run/settings_file.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(warpgrind commands/main.cpp)
target_link_libraries(warpgrind PRIVATE wg_cli -static-libstdc++ -static-libgcc)
