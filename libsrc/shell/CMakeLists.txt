if(EXISTS ${PROJECT_SOURCE_DIR}/libsrc/capture/CMakeLists.txt)
  memscope_layer(shell memscope_capture memscope_views)
endif()
