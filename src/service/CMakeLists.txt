# Only the header: the library is loaded when it is needed.
pkg_check_modules(MICROHTTPD REQUIRED libmicrohttpd)

cairn_layer(service cairn_record cairn_format cairn_transform ${CMAKE_DL_LIBS})
target_include_directories(cairn_service SYSTEM PRIVATE ${MICROHTTPD_INCLUDE_DIRS})
