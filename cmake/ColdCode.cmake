# These libraries wait for a person or a compiler, or go once through little data. -O1 compiles in two thirds of the
# time of -O2. Nothing that a launch, an instruction or a line of a log passes through belongs here.
if(NOT WARPGRIND_SANITIZE)
  foreach(library IN ITEMS build cli compat doctor inspect render timeline_render)
    target_compile_options(wg_${library} PRIVATE $<$<CONFIG:Release>:-O1>)
  endforeach()
endif()
