#include "engine/isa/families.h"

namespace wg::engine {

// Each is in a file of its own name, here or in a folder below.
void add_address_spaces(InstructionTable& table);
void add_arithmetic(InstructionTable& table);
void add_async_copies(InstructionTable& table);
void add_atomics(InstructionTable& table);
void add_bulk_copies(InstructionTable& table);
void add_carving(InstructionTable& table);
void add_control_flow(InstructionTable& table);
void add_hints(InstructionTable& table);
void add_launch_control(InstructionTable& table);
void add_load_store(InstructionTable& table);
void add_matrix(InstructionTable& table);
void add_matrix_groups(InstructionTable& table);
void add_mbarriers(InstructionTable& table);
void add_moves(InstructionTable& table);
void add_register_pool(InstructionTable& table);
void add_surfaces(InstructionTable& table);
void add_synchronisation(InstructionTable& table);
void add_tensor_copies(InstructionTable& table);
void add_tensor_map_edits(InstructionTable& table);
void add_tensor_memory(InstructionTable& table);
void add_texture_queries(InstructionTable& table);
void add_textures(InstructionTable& table);
void add_warp_collectives(InstructionTable& table);

const InstructionTable& instruction_table() {
  // Never destroyed: the program's own destructors may still load kernels.
  static const InstructionTable* const table = [] {
    auto* made = new InstructionTable;
    add_moves(*made);  // first: it claims the additions that take a local variable's address
    add_address_spaces(*made);
    add_arithmetic(*made);
    add_async_copies(*made);
    add_atomics(*made);
    add_bulk_copies(*made);
    add_carving(*made);
    add_control_flow(*made);
    add_hints(*made);
    add_launch_control(*made);
    add_load_store(*made);
    add_matrix(*made);
    add_matrix_groups(*made);
    add_mbarriers(*made);
    add_register_pool(*made);
    add_synchronisation(*made);
    add_tensor_copies(*made);
    add_tensor_map_edits(*made);
    add_tensor_memory(*made);
    add_surfaces(*made);
    add_texture_queries(*made);
    add_textures(*made);
    add_warp_collectives(*made);
    return made;
  }();
  return *table;
}

}  // namespace wg::engine
