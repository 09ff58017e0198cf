# The command itself, with another main.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(cairn_manual ${sources} "$<FILTER:$<TARGET_OBJECTS:cairn>,EXCLUDE,/main\\.c\\.o$>")
target_link_libraries(cairn_manual "$<TARGET_PROPERTY:cairn,LINK_LIBRARIES>")
add_dependencies(cairn_manual cairn)
