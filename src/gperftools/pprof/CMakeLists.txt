file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(cairn-pprof ${sources})
set_target_properties(cairn-pprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(cairn-pprof cairn_format cairn_transform cairn_view)
