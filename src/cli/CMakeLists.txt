file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(cairn ${sources})
set_target_properties(cairn PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(cairn cairn_compare cairn_service cairn_view)

configure_file(commands/gdb_commands.py ${PROJECT_BINARY_DIR}/lib/cairn/libcairn.so-gdb.py COPYONLY)
