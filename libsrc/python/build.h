/* Recognises a Python interpreter in an ELF file: a program, or a libpython. */
#pragma once

#include "elf/module.h"
#include "python/layouts.h"

/* Addresses are as the file numbers them. */
struct python_build {
    bool is_interpreter;
    char unsupported[48]; /* if it cannot be read, what it is: "Python 3.9", "PyPy"; else "" */
    struct python_layout layout;
    uint32_t key_offset, finalizing_offset; /* into _PyRuntime */
    uint16_t key_shift_with_glibc;
    uint16_t thread_record_below; /* if the file has glibc: see struct python_interpreter */
    /* A program that only links libpython may have these two as well, by copy relocations. */
    uint64_t runtime, code_type;
    struct {
        uint64_t start, end;
    } evaluator[2]; /* _PyEval_EvalFrameDefault, and its cold part */
};

void python_build_read(struct python_build *build, const struct module *module);

bool python_build_is_evaluator(const struct python_build *build, uint64_t address);
