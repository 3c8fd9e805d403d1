wg_floor(defer wg_compiler ${CMAKE_DL_LIBS})
