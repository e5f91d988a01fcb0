memscope_layer(capture memscope_allocators memscope_unwind memscope_libbcc Threads::Threads)
memscope_embeds(source.c ../bpf/*)
memscope_embeds(compiler.c ../bpf/kconfig.h)
