# Only the header: the library is loaded when there is something to decode.
pkg_check_modules(CAPSTONE REQUIRED capstone)

cairn_layer(patch cairn_symbol cairn_unwind cairn_wire)
target_include_directories(cairn_patch SYSTEM PUBLIC ${CAPSTONE_INCLUDE_DIRS})
