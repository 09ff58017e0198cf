# The checking agent is compiled apart, since it calls check_stack from the hooks.
cairn_agent_objects(cairn_checking_objects check_stacks.c)
target_compile_definitions(cairn_checking_objects PRIVATE CAIRN_CHECK_STACKS)
cairn_agent(cairn_checking_agent cairn-checking cairn_checking_objects
            ${PROJECT_SOURCE_DIR}/src/agent/preload/preload.c)

cairn_agent(cairn_joining_agent cairn-joining cairn_agent_objects join_on_request.c)
