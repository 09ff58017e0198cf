# Each NAME_fuzz.c is a libFuzzer target. Other builds only compile them, which the linters need.
file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_fuzz.c)
add_library(fuzz_support OBJECT fuzz.c)
target_include_directories(fuzz_support PUBLIC ../unit)
target_compile_definitions(fuzz_support PUBLIC FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  if(CAIRN_SANITIZE)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--wrap=open)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} fuzz_support "$<TARGET_PROPERTY:cairn,LINK_LIBRARIES>" cmocka)
endforeach()

if(CAIRN_SANITIZE)
  target_link_options(lines_fuzz PRIVATE LINKER:--wrap=elf_image_section)
  # The commands, without their main.
  target_sources(profile_fuzz PRIVATE "$<FILTER:$<TARGET_OBJECTS:cairn>,EXCLUDE,/main\\.c\\.o$>")
  add_dependencies(profile_fuzz cairn)
endif()
