pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(SYMBOLS REQUIRED IMPORTED_TARGET capstone liblzma zlib)
memscope_layer(symbols memscope_profile PkgConfig::LIBDW PkgConfig::SYMBOLS ${CMAKE_DL_LIBS})

file(GLOB types CONFIGURE_DEPENDS types/*.c)
target_sources(memscope_symbols PRIVATE ${types})

# libiberty has an xcalloc and an xstrdup too, so it must come after ours on every link line.
find_library(IBERTY iberty REQUIRED)
target_link_libraries(memscope_base INTERFACE ${IBERTY})
