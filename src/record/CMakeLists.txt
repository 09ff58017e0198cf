cairn_layer(record cairn_wire cairn_unwind cairn_patch cairn_naming cairn_scan cairn_control m)

# Pairing up the ledger's updates in vector registers only stalls on store forwarding.
target_compile_options(cairn_record PRIVATE -fno-tree-vectorize)
