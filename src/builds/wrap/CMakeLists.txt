wg_floor(wrap wg_defer)
