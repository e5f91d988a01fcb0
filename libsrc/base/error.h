/*
 * The one error convention: a function that can fail takes a `struct error *` last, and returns
 * 0 or -1 (a pointer or NULL). The message is one line that names the cause and the remedy.
 */
#pragma once

struct error {
    char message[1024];
};

void error_format(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts the text and ": " before the message that is there. */
void error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For `return fail(err, "cannot read %s: %m", path);`. errno is kept. */
#define fail(err, ...) (error_format(err, __VA_ARGS__), -1)

/* The same as fail(), and adds the remedy if errno says that privileges or resources are short. */
int fail_in_kernel(struct error *err, const char *what);
