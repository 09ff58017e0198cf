cairn_layer(profile cairn_base)
