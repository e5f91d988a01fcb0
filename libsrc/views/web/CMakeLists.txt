memscope_layer(web memscope_views)
memscope_embeds(assets.c assets/*)
