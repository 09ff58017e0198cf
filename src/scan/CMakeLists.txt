cairn_layer(scan cairn_os cairn_profile cairn_symbol)
