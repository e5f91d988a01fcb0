pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
memscope_layer(allocators memscope_symbols PkgConfig::CAPSTONE)
