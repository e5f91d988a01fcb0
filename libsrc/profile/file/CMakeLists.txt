pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
find_package(ZLIB REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

memscope_layer(profile_file memscope_profile PkgConfig::PROTOBUF_C PkgConfig::JANSSON ZLIB::ZLIB)

add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. pprof.proto
  DEPENDS pprof.proto)
target_sources(memscope_profile_file PRIVATE pprof.pb-c.c pprof.pb-c.h)
target_include_directories(memscope_profile_file PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
