cairn_layer(transform cairn_query)
