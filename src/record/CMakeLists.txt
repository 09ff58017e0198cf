cairn_layer(record cairn_wire cairn_symbol cairn_profile Threads::Threads)
