pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(UNPACKING REQUIRED IMPORTED_TARGET liblzma zlib)
find_library(IBERTY iberty REQUIRED)
memscope_layer(symbols memscope_profile PkgConfig::LIBDW PkgConfig::UNPACKING ${IBERTY} ${CMAKE_DL_LIBS})
