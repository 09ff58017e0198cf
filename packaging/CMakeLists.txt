# What is installed. The folders are fixed, since the parts find each other by relative paths.

set(manual ${CMAKE_CURRENT_BINARY_DIR}/manual)
add_custom_command(
  OUTPUT ${manual}/man1/cairn-pprof.1
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${manual}/man1 ${manual}/bash ${manual}/zsh
  COMMAND cairn_manual ${CMAKE_CURRENT_SOURCE_DIR} ${manual}
  # bash-completion looks for a file by the name of the command.
  COMMAND ${CMAKE_COMMAND} -E create_symlink cairn ${manual}/bash/cairn-pprof
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/pprof-page.sh $<TARGET_FILE:cairn-pprof>
          ${manual}/man1/cairn-pprof.1
  DEPENDS cairn_manual cairn-pprof cairn.1.in completion.bash completion.zsh pprof-page.sh
  COMMENT "Writing the man pages and completions"
  VERBATIM)
add_custom_target(manual_files ALL DEPENDS ${manual}/man1/cairn-pprof.1)

add_library(header INTERFACE)
target_include_directories(header INTERFACE $<INSTALL_INTERFACE:include>)
configure_file(cairn.pc.in cairn.pc @ONLY)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(CairnConfigVersion.cmake COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)

install(TARGETS cairn cairn-pprof header EXPORT Cairn RUNTIME DESTINATION bin)
install(FILES ${PROJECT_SOURCE_DIR}/include/cairn.h DESTINATION include)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cairn.pc DESTINATION share/pkgconfig)
install(EXPORT Cairn NAMESPACE Cairn:: FILE CairnConfig.cmake DESTINATION share/cmake/Cairn)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/CairnConfigVersion.cmake DESTINATION share/cmake/Cairn)

# No loader, compiler or pkg-config looks in lib/cairn unasked, so gperftools is never hidden.
set(built ${PROJECT_BINARY_DIR}/lib/cairn)
install(TARGETS cairn_agent cairn_dropin LIBRARY DESTINATION lib/cairn)
install(FILES ${built}/libcairn.so-gdb.py DESTINATION lib/cairn)
install(DIRECTORY ${built}/include ${built}/pkgconfig DESTINATION lib/cairn)

install(DIRECTORY ${manual}/man1 DESTINATION share/man)
install(DIRECTORY ${manual}/bash/ DESTINATION share/bash-completion/completions)
install(DIRECTORY ${manual}/zsh/ DESTINATION share/zsh/site-functions)
install(FILES ../README.md ../CONTRIBUTING.md ../LICENSE DESTINATION share/doc/cairn)
install(DIRECTORY ../docs DESTINATION share/doc/cairn)
