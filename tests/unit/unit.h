/* What every unit test includes first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The name belongs to base/error.h; tests use fail_msg(). */
#undef fail
#undef fail_msg
#define fail_msg(...)                                                                              \
    (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), __builtin_trap())

/* For what differs between the CPUs. */
#ifdef __aarch64__
#define BY_CPU(x86_64, arm64) arm64
#else
#define BY_CPU(x86_64, arm64) x86_64
#endif

/* Landing pads for indirect branches, and on arm64 signed return addresses. */
#define PROTECT_BRANCHES BY_CPU("-fcf-protection", "-mbranch-protection=standard")

/* Skips the test under qemu-user, which lacks system calls and gives a false picture of / and
 * /proc. */
void needs_a_real_kernel(void);

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_contains(text, part) assert_contains_(text, part, __FILE__, __LINE__)
void assert_contains_(const char *text, const char *part, const char *file, int line);

/* A repeatable sequence of numbers, for property tests. */
uint64_t next_random(uint64_t *seed);
