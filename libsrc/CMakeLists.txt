# memscope_layer(NAME LIBRARY...): the C files of this folder, as the library memscope_NAME.
function(memscope_layer name)
  file(GLOB sources CONFIGURE_DEPENDS *.c)
  add_library(memscope_${name} STATIC ${sources})
  target_include_directories(memscope_${name} PUBLIC ${PROJECT_SOURCE_DIR}/libsrc)
  target_compile_options(memscope_${name} PRIVATE -Wa,-I${PROJECT_SOURCE_DIR}/libsrc)
  target_link_libraries(memscope_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY MEMSCOPE_LAYERS memscope_${name})
endfunction()

# memscope_embeds(SOURCE GLOB...): SOURCE holds these files through EMBED_FILE.
function(memscope_embeds source)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${files}")
endfunction()

file(GLOB_RECURSE layers CONFIGURE_DEPENDS */CMakeLists.txt)
list(REMOVE_ITEM layers ${CMAKE_CURRENT_LIST_FILE})
foreach(layer ${layers})
  get_filename_component(folder ${layer} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
