pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
cairn_layer(view cairn_query PkgConfig::JSON_C PkgConfig::NCURSES)

pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
file(GLOB_RECURSE web CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/web/*.js ${PROJECT_SOURCE_DIR}/web/*.css)
add_custom_command(
  OUTPUT assets.c
  COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/web -DOUTPUT=assets.c
          -P ${CMAKE_CURRENT_SOURCE_DIR}/html/embed.cmake
  DEPENDS html/embed.cmake ${web}
  VERBATIM)
target_sources(cairn_view PRIVATE assets.c)
target_link_libraries(cairn_view PUBLIC cairn_source PkgConfig::DEFLATE resolv)
