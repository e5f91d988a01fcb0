pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(SYMBOLS REQUIRED IMPORTED_TARGET capstone liblzma zlib)
find_library(IBERTY iberty REQUIRED)
memscope_layer(symbols memscope_profile PkgConfig::LIBDW PkgConfig::SYMBOLS ${IBERTY}
               ${CMAKE_DL_LIBS})

file(GLOB types CONFIGURE_DEPENDS types/*.c)
target_sources(memscope_symbols PRIVATE ${types})
