// One of the libraries in libraries/stand_ins.cmake, for programs that do not find NVIDIA's first. The core redirects
// each function as it would NVIDIA's, so a function needs only room for the jump. Should that fail, it returns 1, which
// is an error in each of them.

#define WG_NAME(name)                                                                              \
  __asm__(".pushsection .text; .balign 16; .globl " #name "; .type " #name ", @function\n" #name \
          ": mov $1, %eax; ret; .balign 16; .size " #name ", 16; .popsection");
#define WG_BOTH(name) WG_NAME(name) WG_NAME(name##_64)
#include WG_NAMES
