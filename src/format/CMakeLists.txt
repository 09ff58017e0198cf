pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
cairn_layer(format cairn_query cairn_symbol PkgConfig::ZLIB)
cairn_protobuf(cairn_format PUBLIC pprof)
