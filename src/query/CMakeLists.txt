cairn_layer(query cairn_profile m)
