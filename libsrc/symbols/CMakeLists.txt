pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw libelf)
memscope_layer(symbols memscope_profile PkgConfig::LIBDW)
