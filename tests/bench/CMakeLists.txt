add_custom_target(benchmarks)

file(GLOB programs CONFIGURE_DEPENDS *.c)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} memscope_core ${libbcc})
  add_dependencies(benchmarks ${name})
endforeach()
