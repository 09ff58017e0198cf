cairn_layer(format cairn_query)
