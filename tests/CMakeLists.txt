get_property(layers GLOBAL PROPERTY MEMSCOPE_LAYERS)

add_subdirectory(bench EXCLUDE_FROM_ALL)
if(MEMSCOPE_SANITIZE)
  add_subdirectory(fuzz)
endif()
if(MEMSCOPE_SANITIZE AND NOT MEMSCOPE_FUZZ)
  add_subdirectory(unit)
endif()
