pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each LAYER/NAME_test.c is a program of its own, linked with that layer.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(REMOVE_ITEM tests unwind/tables_test.c) # its tables describe x86-64 frames
  list(REMOVE_ITEM tests record/borrow_test.c) # only there can a thread be borrowed
endif()
foreach(source ${tests})
  get_filename_component(layer ${source} DIRECTORY)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${layer}_${name} ${source})
  target_include_directories(${layer}_${name} PRIVATE .)
  target_link_libraries(${layer}_${name} cairn_${layer} PkgConfig::CMOCKA m)
  add_test(NAME ${layer}_${name} COMMAND ${layer}_${name})
endforeach()

target_compile_definitions(profile_note_test PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

# Lets tests/commands/test_symbols.py ask about any address of any file.
add_executable(symbol_lookup symbol/lookup.c)
target_link_libraries(symbol_lookup cairn_symbol)

# Lets tests/commands/test_patcher.py check the plan for every function of a file.
add_executable(patch_plans patch/plans.c)
target_link_libraries(patch_plans cairn_patch)

# ThreadSanitizer does not mix with the others, so the ring's test is built once more, from source.
if(NOT CAIRN_SANITIZE)
  add_executable(wire_ring_races wire/ring_test.c ../../src/wire/ring.c ../../src/wire/control.c
                 ../../src/wire/call_probe.c)
  target_include_directories(wire_ring_races PRIVATE .)
  target_compile_options(wire_ring_races PRIVATE -fsanitize=thread)
  target_link_libraries(wire_ring_races PkgConfig::CMOCKA -fsanitize=thread)
  # Some versions cannot start where a kernel spreads mappings more widely than they expect.
  add_test(NAME wire_ring_races
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/fixed-addresses.sh $<TARGET_FILE:wire_ring_races>)
endif()

# cmocka counts a skip as a success. No unit test has a reason to skip.
get_directory_property(names TESTS)
set_tests_properties(${names} PROPERTIES FAIL_REGULAR_EXPRESSION "\\[ +SKIPPED +\\]")
