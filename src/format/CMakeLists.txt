pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(
  OUTPUT pprof.pb-c.c pprof.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. pprof.proto
  DEPENDS pprof.proto
  VERBATIM)

cairn_layer(format cairn_query cairn_symbol PkgConfig::PROTOBUF_C PkgConfig::ZLIB)
target_sources(cairn_format PRIVATE pprof.pb-c.c pprof.pb-c.h)
target_include_directories(cairn_format SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
