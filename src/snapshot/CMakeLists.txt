wg_floor(snapshot wg_check wg_engine wg_memory wg_report wg_binary wg_support)
target_include_directories(wg_snapshot SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
