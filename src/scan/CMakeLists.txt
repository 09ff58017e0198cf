cairn_layer(scan cairn_base)
