pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
cairn_layer(view cairn_query PkgConfig::JSON_C)
