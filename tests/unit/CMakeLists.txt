pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Each NAME_test.c is a program; the other files are shared between them.
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
file(GLOB support CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM support ${tests})
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC memscope_core PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")

# The tests compile programs, run them, and read the system's libraries.
set(root "${CMAKE_SYSROOT}")
set(runner env)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " runner)
  string(APPEND runner " -E")
endif()
target_compile_definitions(test_support PUBLIC RUN_WITH_VARIABLE="${runner}"
  LIBRARIES="${root}/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/"
  MUSL="${root}/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-musl/libc.so")

foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
