wg_floor(support Threads::Threads)
target_include_directories(wg_support PUBLIC ${FMT_INCLUDE_DIR})
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
target_include_directories(wg_support SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
