cairn_layer(view cairn_profile)
