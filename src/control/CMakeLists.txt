cairn_layer(control cairn_profile)
