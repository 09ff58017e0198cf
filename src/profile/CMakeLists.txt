pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
cairn_layer(profile cairn_os PkgConfig::ZSTD)
cairn_protobuf(cairn_profile PUBLIC cairn)
