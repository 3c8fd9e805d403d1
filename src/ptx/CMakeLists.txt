wg_floor(ptx wg_binary)
