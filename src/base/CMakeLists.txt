cairn_layer(base Threads::Threads)
