pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
find_program(PROTOC_C protoc-c REQUIRED)

add_custom_command(
  OUTPUT cairn.pb-c.c cairn.pb-c.h
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. cairn.proto
  DEPENDS cairn.proto
  VERBATIM)

cairn_layer(profile cairn_base PkgConfig::PROTOBUF_C PkgConfig::ZSTD)
target_sources(cairn_profile PRIVATE cairn.pb-c.c cairn.pb-c.h)
target_include_directories(cairn_profile SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
