wg_floor(compiler wg_provenance)
