memscope_layer(base m)
