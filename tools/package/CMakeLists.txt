# Installation in bcc's layout, and the Debian package. Every link and search path is relative, so
# the installed tree can be moved.
include(GNUInstallDirs)
set(tools share/bcc/tools)

# install_link(PATH TARGET): a symbolic link at PATH below the prefix.
function(install_link path target)
  get_filename_component(folder ${path} DIRECTORY)
  set(link ${CMAKE_CURRENT_BINARY_DIR}/links/${path})
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links/${folder})
  file(CREATE_LINK ${target} ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${folder})
endfunction()

# install_command(NAME): puts share/bcc/tools/NAME on the PATH, with its man page.
function(install_command name)
  install_link(bin/${name} ../${tools}/${name})
  install_link(share/man/man8/${name}.8.gz ../../bcc/man/man8/memscope.8.gz)
endfunction()

if(TARGET bcc-shared)
  set_target_properties(memscope PROPERTIES INSTALL_RPATH $ORIGIN/../../../${CMAKE_INSTALL_LIBDIR})
endif()
install(TARGETS memscope DESTINATION ${tools})
install(TARGETS memscope_sampler DESTINATION ${tools}/lib)
install(FILES ../memscope_example.txt DESTINATION ${tools}/doc)
install(FILES ../memscope.bash DESTINATION share/bash-completion/completions RENAME memscope)
install(FILES ../../README.md DESTINATION share/doc/memscope)
install(FILES ../../LICENSE DESTINATION share/doc/memscope RENAME copyright)
install(DIRECTORY ../../docs ../examples DESTINATION share/doc/memscope)

set(page ${PROJECT_SOURCE_DIR}/man/man8/memscope.8)
add_custom_command(OUTPUT memscope.8.gz COMMAND gzip -9nc ${page} >memscope.8.gz DEPENDS ${page})
add_custom_target(memscope_man ALL DEPENDS memscope.8.gz)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memscope.8.gz DESTINATION share/bcc/man/man8)

install_command(memscope)
if(MEMSCOPE_INSTALL_AS_MEMLEAK)
  install_link(${tools}/memleak memscope)
  install_link(share/bash-completion/completions/memleak memscope)
  install_command(memleak)
endif()

if(PROJECT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The memscope project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "memory profiler for processes and the kernel")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "Shows which call stacks hold memory in a running program or in the kernel,\n\
as trees, tables and flame graphs. It accepts the options of bcc's memleak.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libbpfcc) # which is loaded, and not linked
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libdebuginfod1)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, libc6-dbg")
  include(CPack)
endif()
