cairn_layer(base)
