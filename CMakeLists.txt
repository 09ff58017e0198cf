cmake_minimum_required(VERSION 3.22)
project(cairn VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

option(CAIRN_WERROR "Treat compiler warnings as errors" OFF)
option(CAIRN_TESTS "Build the unit tests and the checking agent" OFF)
option(CAIRN_CHECK_INVARIANTS "Stop at a broken invariant, which costs time" ${CAIRN_TESTS})
option(CAIRN_SANITIZE "Build the tool's side alone, with Clang's sanitizers and fuzzers" OFF)

if(CAIRN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_compile_options(${sanitizers})
  add_link_options(${sanitizers})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes $<$<BOOL:${CAIRN_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE CAIRN_VERSION="${PROJECT_VERSION}")
add_compile_definitions($<$<BOOL:${CAIRN_CHECK_INVARIANTS}>:CAIRN_CHECK_INVARIANTS>)
include_directories(src include)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

# Makes the library cairn_NAME from the C files in this folder and below. It may use the libraries that follow.
function(cairn_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(cairn_${name} STATIC ${sources})
  target_link_libraries(cairn_${name} PUBLIC ${ARGN})
endfunction()

# Compiles NAME.proto into a target. `scope`, PUBLIC or PRIVATE, is who may include its header.
function(cairn_protobuf target scope name)
  add_custom_command(
    OUTPUT ${name}.pb-c.c ${name}.pb-c.h
    COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. ${name}.proto
    DEPENDS ${name}.proto
    VERBATIM)
  target_sources(${target} PRIVATE ${name}.pb-c.c ${name}.pb-c.h)
  target_include_directories(${target} SYSTEM ${scope} ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PUBLIC PkgConfig::PROTOBUF_C)
endfunction()

include(CheckCCompilerFlag)
check_c_compiler_flag("-Werror -mno-avx" HAS_NO_AVX)

# Code that runs inside profiled programs: private to the agent, and always optimised.
function(cairn_agent_code target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE -O2 -fno-stack-protector -fno-tree-vectorize -fno-plt -U_FORTIFY_SOURCE
                         -ftls-model=initial-exec -fasynchronous-unwind-tables)
  # Some distributions compile for x86-64-v3. A hook would then clear the upper halves of its caller's vectors.
  target_compile_options(${target} PRIVATE $<$<BOOL:${HAS_NO_AVX}>:-mno-avx>)
endfunction()

file(GLOB_RECURSE layers CONFIGURE_DEPENDS src/*/CMakeLists.txt)
if(CAIRN_SANITIZE) # what runs inside programs comes from the debug build beside this one
  list(FILTER layers EXCLUDE REGEX "/(agent|gperftools/library|manual)/CMakeLists.txt$")
  file(CREATE_LINK ../debug/lib ${PROJECT_BINARY_DIR}/lib SYMBOLIC)
endif()
foreach(layer ${layers})
  get_filename_component(folder ${layer} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
if(NOT CAIRN_SANITIZE)
  add_dependencies(cairn cairn_agent)
  add_dependencies(cairn_dropin cairn)
  add_subdirectory(packaging)
endif()

if(CAIRN_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/sanitized)
endif()
