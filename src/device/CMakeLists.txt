wg_floor(device wg_snapshot wg_check wg_engine wg_order wg_memory wg_report wg_binary wg_support)
