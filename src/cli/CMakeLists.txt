file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(cairn ${sources})
set_target_properties(cairn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(cairn cairn_format cairn_record cairn_service cairn_view)

configure_file(gdb_commands.py ${PROJECT_BINARY_DIR}/lib/cairn/libcairn.so-gdb.py COPYONLY)
