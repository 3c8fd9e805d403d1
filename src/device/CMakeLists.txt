include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
wg_floor(device wg_snapshot wg_check wg_engine wg_memory wg_report wg_binary wg_support)
target_include_directories(wg_device SYSTEM PUBLIC ${WARPGRIND_CUDA_INCLUDE_DIR})
