memscope_layer(profile memscope_base)
