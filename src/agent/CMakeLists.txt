file(GLOB sources CONFIGURE_DEPENDS *.c)

# Builds an agent into lib/FOLDER, from the sources here and any that follow.
function(cairn_agent target folder)
  add_library(${target} MODULE ${sources} ${ARGN})
  cairn_agent_code(${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cairn
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/${folder})
  target_link_libraries(${target} cairn_wire cairn_unwind)
  # initfirst: the agent starts before any other constructor can allocate.
  target_link_options(${target} PRIVATE
                      LINKER:-z,now,-z,initfirst,-z,nodelete,-z,defs,-Bsymbolic-functions)
endfunction()

# Or the compiler would turn these loops into calls to themselves.
set_source_files_properties(strings.c PROPERTIES COMPILE_OPTIONS -ffreestanding)

cairn_agent(cairn_agent cairn)

if(CAIRN_TESTS)
  cairn_agent(cairn_checking_agent cairn-checking ${PROJECT_SOURCE_DIR}/tests/agent/check_stacks.c)
  target_compile_definitions(cairn_checking_agent PRIVATE CAIRN_CHECK_STACKS)
endif()
