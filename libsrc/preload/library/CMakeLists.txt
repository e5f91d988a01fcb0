file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(memscope_sampler MODULE ${sources})
target_include_directories(memscope_sampler PRIVATE ${PROJECT_SOURCE_DIR}/libsrc)

# It runs inside other people's programs, on glibc or musl: no sanitizers, and nothing but libc.
get_target_property(options memscope_sampler COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX "sanitize|^-O")
set_target_properties(memscope_sampler PROPERTIES
  COMPILE_OPTIONS "${options}"
  LINK_OPTIONS "LINKER:-z,now;LINKER:-z,initfirst;LINKER:-Bsymbolic-functions;LINKER:-z,nodelete;LINKER:-z,defs;-fno-sanitize=all"
  C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tools)
# A vector's load waits for the separate stores that have just written its words.
target_compile_options(memscope_sampler PRIVATE
  -O2 -fno-sanitize=all -fno-builtin -fno-lto -U_FORTIFY_SOURCE -ftls-model=initial-exec
  -fasynchronous-unwind-tables -fno-omit-frame-pointer -momit-leaf-frame-pointer
  -fno-stack-protector -fno-tree-slp-vectorize)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  # It reads its own return addresses, so they must not be signed. gcc's helpers for atomics
  # call a function that musl lacks.
  target_compile_options(memscope_sampler PRIVATE -mbranch-protection=bti -mno-outline-atomics)
endif()
