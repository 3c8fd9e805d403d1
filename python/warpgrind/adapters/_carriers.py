"""Cubins that bring their PTX along. src/device/code/images.h describes them."""

from ctypes import CFUNCTYPE, c_char_p, c_size_t, create_string_buffer

from warpgrind._core import library

_carry = CFUNCTYPE(c_size_t, c_char_p, c_size_t, c_char_p, c_char_p, c_char_p, c_char_p, c_size_t)(
    ("warpgrindCarry", library)
)


def carrier(cubin: bytes, ptx: bytes, file_name: str = "", source: str = "") -> bytes:
    """`source` is the text of `file_name`, for a file that has been deleted since."""
    parts = (cubin, len(cubin), ptx, file_name.encode(), source.encode())
    image = create_string_buffer(_carry(*parts, None, 0))
    _carry(*parts, image, len(image))
    return image.raw
