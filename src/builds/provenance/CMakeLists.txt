wg_floor(provenance wg_binary wg_machine ${DEFLATE_ARCHIVE})
