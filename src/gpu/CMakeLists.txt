include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
wg_floor(gpu wg_device wg_snapshot ${CMAKE_DL_LIBS})
target_include_directories(wg_gpu SYSTEM PUBLIC ${WARPGRIND_CUDA_INCLUDE_DIR})
