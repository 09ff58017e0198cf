cairn_layer(compare cairn_query cairn_record)
