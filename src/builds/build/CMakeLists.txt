wg_floor(build wg_wrap wg_explain)
add_dependencies(wg_build warpgrind-compile warpgrind-deferred warpgrind_build_hook)
set_source_files_properties(json.cpp PROPERTIES COMPILE_OPTIONS -O0)
