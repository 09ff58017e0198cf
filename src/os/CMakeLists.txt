cairn_layer(os cairn_base cairn_wire Threads::Threads)
