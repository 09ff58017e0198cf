file(GLOB sources CONFIGURE_DEPENDS *.c ../agent/*.c)
set(folder ${PROJECT_BINARY_DIR}/lib/cairn)

add_library(cairn_dropin SHARED ${sources})
cairn_agent_code(cairn_dropin)
set_target_properties(cairn_dropin PROPERTIES OUTPUT_NAME profiler SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${folder})
target_compile_definitions(cairn_dropin PRIVATE CAIRN_JOINS_LATE)
target_include_directories(cairn_dropin PRIVATE include ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(cairn_dropin cairn_wire cairn_unwind)
# Not initfirst: only one library can be, and under `cairn record` that is the agent.
target_link_options(cairn_dropin PRIVATE LINKER:-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions)
set_source_files_properties(../agent/strings.c PROPERTIES COMPILE_OPTIONS -ffreestanding)

# Below the library's folder, where they hide gperftools' own only from those who ask.
foreach(file include/gperftools/profiler.h include/gperftools/heap-profiler.h)
  configure_file(${file} ${folder}/${file} COPYONLY)
endforeach()
configure_file(libprofiler.pc.in ${folder}/pkgconfig/libprofiler.pc @ONLY)
