wg_floor(frameworks wg_support)
