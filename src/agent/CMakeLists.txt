file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/preload/[^/]*$")

include(CheckLinkerFlag)
check_linker_flag(C "LINKER:--fatal-warnings,-z,nopack-relative-relocs" HAS_PACKED_RELOCATIONS)

# Compiles the agent, with any sources that follow. A library that links it defines agent_host.
function(cairn_agent_objects target)
  add_library(${target} OBJECT ${sources} ${ARGN})
  cairn_agent_code(${target})
  set(agent ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  # Or the compiler would turn these loops into calls to themselves.
  set_source_files_properties(${agent}/common/strings.c PROPERTIES COMPILE_OPTIONS -ffreestanding)
  # These run at the entry of a counted function, whose caller may have a value in any register.
  set_source_files_properties(${agent}/common/handled_signals.c ${agent}/common/own_memory.c
                              ${agent}/common/side_stack.c ${agent}/counting/counters.c
                              PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
  target_link_libraries(${target} PUBLIC cairn_wire cairn_unwind)
  target_link_options(${target} INTERFACE LINKER:-z,now,-z,nodelete,-z,defs,-Bsymbolic-functions)
  # The agent may relocate itself, and the loader would then add to packed relocations a second time.
  if(HAS_PACKED_RELOCATIONS)
    target_link_options(${target} INTERFACE LINKER:-z,nopack-relative-relocs)
  endif()
endfunction()

# Builds lib/FOLDER/libcairn.so from such objects and the source of their host.
function(cairn_agent target folder objects host)
  add_library(${target} MODULE ${host})
  cairn_agent_code(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cairn
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/${folder})
  target_link_libraries(${target} ${objects})
  # initfirst: the agent starts before any other constructor can allocate.
  # The entry point is for `cairn record -p`, which so needs no exported name.
  target_link_options(${target} PRIVATE LINKER:-z,initfirst,-e,agent_attach)
endfunction()

cairn_agent_objects(cairn_agent_objects)
cairn_agent(cairn_agent cairn cairn_agent_objects preload/preload.c)

if(CAIRN_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/agent ${PROJECT_BINARY_DIR}/tests/agent)
endif()
