wg_floor(provenance wg_binary wg_compat wg_machine ${DEFLATE_ARCHIVE})
