wg_floor(capture wg_check wg_engine wg_memory wg_report wg_binary wg_support)
target_include_directories(wg_capture SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
