cairn_layer(source cairn_query cairn_symbol)
target_link_libraries(cairn cairn_source)
