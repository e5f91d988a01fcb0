/*
 * Compiles BPF C with libbcc, in child processes: libbcc changes the working folder and reads the
 * environment, and a child takes LLVM's memory with it. Meanwhile we get on with other work.
 */
#pragma once

#include <linux/bpf.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

struct compiled_program {
    char name[64];
    VEC(struct bpf_insn) code;
};

struct compiler_job {
    pid_t child;
    int result_fd, log_fd;
};

/* It begins as all zeros. */
struct compiler {
    pthread_t loader;
    bool is_loading;
    VEC(struct compiler_job) jobs;
    VEC(struct compiled_program) programs;
};

/* Has a thread load libbcc, so that compiler_start() need not. */
void compiler_load_ahead(struct compiler *compiler);

/* Compiles the source `parts` times, side by side, with PART defined as 1, 2 and so on. */
int compiler_start(struct compiler *compiler, const char *source, int parts, struct error *err);

/* Waits for `programs`. Returns at once if they are there. */
int compiler_finish(struct compiler *compiler, struct error *err);

void compiler_deinit(struct compiler *compiler);
