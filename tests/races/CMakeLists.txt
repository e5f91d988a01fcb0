# Built with ThreadSanitizer, which cannot be mixed with the other sanitizers.
set(libsrc ${PROJECT_SOURCE_DIR}/libsrc)
add_executable(rings_test rings_test.c ${libsrc}/preload/library/writer.c ${libsrc}/preload/merger.c
  ${libsrc}/preload/ring_stacks.c
  ${libsrc}/preload/clock.c ${libsrc}/base/error.c ${libsrc}/base/map.c ${libsrc}/base/memory.c
  ${libsrc}/base/units.c ${libsrc}/base/vec.c ${libsrc}/preload/python_records.c
  ${libsrc}/python/codes.c ${libsrc}/python/line_table.c ${libsrc}/python/layouts.c
  ${libsrc}/base/pool.c)
target_include_directories(rings_test PRIVATE ${libsrc})
target_compile_options(rings_test PRIVATE -fno-sanitize=all -fsanitize=thread)
set_target_properties(rings_test PROPERTIES
  LINK_OPTIONS -fsanitize=thread RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(rings_test Threads::Threads m)
# ThreadSanitizer cannot cope with as many random address bits as new kernels use.
add_test(NAME rings_test COMMAND setarch --addr-no-randomize $<TARGET_FILE:rings_test>)
