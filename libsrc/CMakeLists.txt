# One static library, of all the C here that runs in memscope itself.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "\\.bpf\\.c$|/libsrc/preload/library/")
list(FILTER sources EXCLUDE REGEX "/libsrc/arch/[^/]+/[^/]+$")
file(GLOB arch_sources CONFIGURE_DEPENDS arch/${CMAKE_SYSTEM_PROCESSOR}/*.c)
add_library(memscope_core STATIC ${sources} ${arch_sources} pprof.pb-c.c pprof.pb-c.h)
target_include_directories(memscope_core PUBLIC . ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(memscope_core PRIVATE -Wa,-I${CMAKE_CURRENT_SOURCE_DIR})

pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
  readline ncursesw libdw libelf capstone liblzma zlib libprotobuf-c jansson libmicrohttpd)
find_library(IBERTY iberty REQUIRED)
target_link_libraries(memscope_core PUBLIC
  PkgConfig::LIBRARIES memscope_libbcc ${IBERTY} Threads::Threads ${CMAKE_DL_LIBS} m)

find_program(PROTOC_C protoc-c REQUIRED)
add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}/profile/file --c_out=. pprof.proto
  DEPENDS profile/file/pprof.proto)

# These run for each recorded call. A vector's load waits for the separate stores that have just
# written its words.
set_source_files_properties(account/account.c preload/merger.c preload/recorded_calls.c
  PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)

# embeds(SOURCE GLOB...): SOURCE holds these files through EMBED_FILE.
function(embeds source)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${files}")
endfunction()

embeds(ebpf/generator.c ebpf/prog/* account/accounting.h account/losses.h unwind/frames.h
  source/traced_call.h allocators/in_place.h python/*.h arch/*/*.h)
embeds(ebpf/compiler.c ebpf/prog/kconfig.h)
embeds(views/web/assets.c views/web/assets/*)

add_subdirectory(preload/library)
