file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(memscope ${sources})
target_link_libraries(memscope memscope_core)
add_custom_command(TARGET memscope POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink memscope $<TARGET_FILE_DIR:memscope>/memleak)
