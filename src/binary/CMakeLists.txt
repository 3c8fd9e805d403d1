file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wg_binary STATIC ${sources})
target_link_libraries(wg_binary PUBLIC wg_frameworks wg_support ${ZSTD_ARCHIVE} ${LZ4_ARCHIVE} PRIVATE wg_zydis)

add_subdirectory(symbols)
