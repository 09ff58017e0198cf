cairn_layer(source cairn_query cairn_patch)
