pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
cairn_layer(view cairn_query cairn_compare PkgConfig::JSON_C PkgConfig::NCURSES)
