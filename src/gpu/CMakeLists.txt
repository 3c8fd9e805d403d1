wg_floor(gpu wg_device wg_snapshot ${CMAKE_DL_LIBS})
