cairn_layer(scan cairn_base cairn_profile cairn_symbol)
