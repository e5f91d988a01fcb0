#pragma once

/*
 * Defines `const char name[]`: the text of a file, given by its path below libsrc, and a NUL.
 * Name the file in memscope_embeds() too, so that a change to it rebuilds the object.
 * It is hidden to keep it out of the GOT, where arm64's linker takes all local labels for one.
 */
#define EMBED_FILE(name, path)                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");       \
    __attribute__((visibility("hidden"))) extern const char name[] /* NOLINT(bugprone-macro-*) */
