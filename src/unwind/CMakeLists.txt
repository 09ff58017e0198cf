cairn_layer(unwind)
cairn_agent_code(cairn_unwind)
