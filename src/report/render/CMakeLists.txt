wg_floor(render wg_report wg_frameworks wg_toml)
target_compile_definitions(wg_render PUBLIC WG_VERSION="${PROJECT_VERSION}")
