# Turns each row of stand_ins.cmake into its shims, their version scripts, and its part of the generated registry.
set(stand_in_tables "")
set(stand_in_rows "")

function(wg_stand_in folder)
  cmake_parse_arguments(PARSE_ARGV 1 row "STATIC;FALLBACK" "TITLE;LIBRARY;PREFIX" VERSIONS)
  set(names ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}/names.inc)
  if(NOT EXISTS ${names})
    # The library then has just the functions that its sources name.
    file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}/*.cpp)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
    set(functions)
    foreach(source IN LISTS sources)
      file(READ ${source} text)
      string(REGEX MATCHALL "\"${row_PREFIX}[A-Za-z0-9_]+\"" quoted "${text}")
      list(APPEND functions ${quoted})
    endforeach()
    list(REMOVE_DUPLICATES functions)
    list(TRANSFORM functions REPLACE "\"(.+)\"" "WG_NAME(\\1)")
    list(JOIN functions "\n" functions)
    set(names ${CMAKE_CURRENT_BINARY_DIR}/generated/${folder}_names.inc)
    file(CONFIGURE OUTPUT ${names} CONTENT "${functions}\n")
  endif()

  foreach(version IN LISTS row_VERSIONS)
    set(soname ${row_LIBRARY}.so.${version})
    # NVIDIA's symbols have the soname as their version, or none where the linker would refuse it.
    string(REGEX REPLACE ".*-.*" "" tag ${soname})
    file(CONFIGURE OUTPUT ${soname}.map CONTENT "${tag} { global: ${row_PREFIX}*; __${row_PREFIX}*; local: *; };\n")
    wg_shim(wg_${soname} ${soname} shims/library.c)
    target_compile_definitions(wg_${soname} PRIVATE WG_NAMES="${names}")
    target_link_options(wg_${soname} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${soname}.map)
    if(row_FALLBACK)
      set_target_properties(wg_${soname} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${folder}
                                                    INSTALL_RPATH $ORIGIN/..)
    endif()
    add_dependencies(wg_libraries wg_${soname})
  endforeach()

  # A relative path keeps the generated text the same in every checkout.
  file(RELATIVE_PATH names ${CMAKE_CURRENT_BINARY_DIR}/generated ${names})
  string(TOLOWER "${row_STATIC}, ${row_FALLBACK}" flags)
  string(APPEND stand_in_tables "namespace ${folder} { Table& table(); }\n")
  string(APPEND stand_in_rows "{\"${row_TITLE}\", \"${row_LIBRARY}\", \"${row_PREFIX}\", ${flags}, ${folder}::table, \" \"\n"
                              "#include \"${names}\"\n},\n")
  set(stand_in_tables "${stand_in_tables}" PARENT_SCOPE)
  set(stand_in_rows "${stand_in_rows}" PARENT_SCOPE)
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/stand_ins.cmake)
file(CONFIGURE OUTPUT generated/stand_ins.inc @ONLY
     CONTENT "@stand_in_tables@\nconstexpr StandIn kStandIns[] = {\n@stand_in_rows@};\n")
