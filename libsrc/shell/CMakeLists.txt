pkg_check_modules(READLINE REQUIRED IMPORTED_TARGET readline)
# libbcc brings libedit, which has functions of the same names: readline must come first.
memscope_layer(shell PkgConfig::READLINE memscope_capture memscope_views memscope_web
  memscope_profile_file Threads::Threads)
