cairn_layer(wire)
cairn_agent_code(cairn_wire)
