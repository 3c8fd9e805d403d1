wg_floor(doctor wg_inspect wg_compiler wg_explain ${CMAKE_DL_LIBS})
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)
