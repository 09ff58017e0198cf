cairn_layer(naming cairn_profile cairn_symbol)
