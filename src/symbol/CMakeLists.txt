pkg_check_modules(SYMBOL_LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libdeflate liblzma libzstd)
find_library(IBERTY_LIBRARY iberty REQUIRED)
# Only the header: the library is loaded when a server is configured.
find_file(DEBUGINFOD_HEADER elfutils/debuginfod.h REQUIRED)

# libiberty has an xmalloc of its own. Naming base's archive keeps ours ahead of it on every link
# line, wherever CMake puts the target.
cairn_layer(symbol cairn_os $<TARGET_FILE:cairn_base> ${IBERTY_LIBRARY}
            PkgConfig::SYMBOL_LIBRARIES ${CMAKE_DL_LIBS})
