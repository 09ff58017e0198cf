file(GLOB sources CONFIGURE_DEPENDS *.c)
set(folder ${PROJECT_BINARY_DIR}/lib/cairn)

add_library(cairn_dropin SHARED ${sources})
cairn_agent_code(cairn_dropin)
set_target_properties(cairn_dropin PROPERTIES OUTPUT_NAME profiler SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${folder})
target_include_directories(cairn_dropin PRIVATE include ${PROJECT_SOURCE_DIR}/include)
# Not initfirst: only one library can be, and under `cairn record` that is the agent.
target_link_libraries(cairn_dropin cairn_agent_objects)

# Below the library's folder, where they hide gperftools' own only from those who ask.
foreach(file include/gperftools/profiler.h include/gperftools/heap-profiler.h)
  configure_file(${file} ${folder}/${file} COPYONLY)
endforeach()
configure_file(libprofiler.pc.in ${folder}/pkgconfig/libprofiler.pc @ONLY)
