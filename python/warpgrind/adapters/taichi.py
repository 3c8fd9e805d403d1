"""Taichi rounds each ndarray up to whole pages. The rest of its last page is put out of bounds."""

from types import ModuleType
from typing import Any

from warpgrind import pools

_PAGE = 4096


def after_import(core: ModuleType) -> None:
    usual = core.Program.create_ndarray

    def create_ndarray(program: Any, *arguments: Any, **keywords: Any) -> Any:
        array = usual(program, *arguments, **keywords)
        size = array.nelement() * array.element_size()
        if program.config().arch == core.Arch.cuda and size % _PAGE:
            address = program.get_ndarray_data_ptr_as_int(array)
            pools.pool(address, size + -size % _PAGE)
            pools.allocated(address, size, name="ndarray")
            pools.defined(address, size)  # Taichi has cleared it
        return array

    core.Program.create_ndarray = create_ndarray
