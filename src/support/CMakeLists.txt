wg_floor(support Threads::Threads ${LLVM_DEMANGLER_ARCHIVE})
target_include_directories(wg_support SYSTEM PRIVATE ${LLVM_DEMANGLER_INCLUDE_DIR})
target_include_directories(wg_support PUBLIC ${FMT_INCLUDE_DIR})
target_include_directories(wg_support SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
