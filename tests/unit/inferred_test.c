/* Rules that are inferred from the code alone, against those that the compiler wrote. */
#include "unit.h"

#include <fcntl.h>

#include "disasm/machine_code.h"
#include "elf/eh_frame.h"
#include "recording.h"
#include "scratch.h"
#include "unwind/inferred.h"

struct score {
    size_t calls, right, wrong;
};

static struct module *open_module(const char *path)
{
    struct error err;
    struct module *module = module_open(open(path, O_RDONLY), path, -1, &err);

    assert_non_null(module);
    return module;
}

/* Rules for a file as if it had no CFI. */
static struct rules infer(const struct module *module, uint64_t base)
{
    struct rules rules = {.base = base};

    vec_push(&rules.rows, {0, RULE_NONE});
    inferred_fill_gaps(&rules, module);
    return rules;
}

/* On arm64, gcc counts from the stack pointer even where it has set up a frame pointer. */
static bool says_the_same(uint64_t inferred, uint64_t truth)
{
#ifdef __aarch64__
    if (rule_kind(inferred) == RULE_FP && rule_kind(truth) == RULE_SP)
        return inferred == rule_make(RULE_FP, 8 * rule_lr_slot(truth) + 8, rule_lr_slot(truth),
                                     rule_fp_distance(truth));
#endif
    return inferred == truth;
}

static void score_call(struct score *score, uint64_t address, uint64_t truth, uint64_t inferred)
{
    if (rule_kind(truth) < RULE_SP || rule_kind(truth) > BY_CPU(RULE_BX, RULE_FP))
        return;
    score->calls++;
    if (says_the_same(inferred, truth)) {
        score->right++;
    } else if (inferred != RULE_NONE) {
        score->wrong++;
        print_message("at %#lx: inferred %#lx, CFI %#lx\n", address, inferred, truth);
    }
}

/* At every return address. `bare` is the same file, or a copy that has been stripped. */
static struct score compare(const char *path, const char *bare_path)
{
    struct module *module = open_module(path), *bare = open_module(bare_path);
    struct score score = {0};
    struct rules truth;
    struct eh_frame frame;
    struct code code;

    rules_read(&truth, module);
    eh_frame_read(&frame, module);
    assert_true(code_init(&code, module, SIZE_MAX));
    struct rules inferred = infer(bare, truth.base);

    vec_each (function, &frame.functions) {
        struct instruction now = {.next = function->start};

        while (now.next < function->end && code_decode(&code, now.next, &now))
            if (now.operation == OP_CALL)
                score_call(&score, now.address, rules_find(&truth, now.next - 1),
                           rules_find(&inferred, now.next - 1));
    }
    print_message("%s: %zu calls, %zu right, %zu wrong\n", path, score.calls, score.right,
                  score.wrong);
    code_deinit(&code);
    eh_frame_deinit(&frame);
    rules_deinit(&truth);
    rules_deinit(&inferred);
    module_close(module);
    module_close(bare);
    return score;
}

static void expect_agreement(const char *path, const char *bare_path, size_t least_calls,
                             double least_share)
{
    struct score score = compare(path, bare_path);

    assert_int_equal(score.wrong, 0);
    assert_true(score.calls >= least_calls && score.right >= score.calls * least_share);
}

TEST(inferred_rules_agree_with_the_cfi_of_libraries)
{
    expect_agreement(LIBRARIES "libc.so.6", LIBRARIES "libc.so.6", 10000, BY_CPU(0.93, 0.92));
    expect_agreement(LIBRARIES "libsqlite3.so.0", LIBRARIES "libsqlite3.so.0", 10000,
                     BY_CPU(0.99, 0.96));
}

TEST(they_agree_with_each_compiler_in_a_stripped_program)
{
    static const char *const compilers[] = {"gcc -O0", "gcc -Os -no-pie -fno-pie",
                                            ("gcc -O2 -fno-plt " PROTECT_BRANCHES), "clang -O2"};

    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        run_shell("%s -w -D_GNU_SOURCE " TESTS_DIR
                  "/system/targets/frames.c -o program && strip program -o bare",
                  compilers[i]);
        expect_agreement("program", "bare", 40, 0.95);
    }
}

static uint64_t label(const struct module *module, const char *name)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = elf_getdata(module_section(module, ".dynsym", &header), NULL);

    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (strcmp(elf_strptr(module->elf, header.sh_link, symbol.st_name), name) == 0)
            return symbol.st_value;
    fail_msg("there is no %s", name);
}

TEST(awkward_code_gets_the_right_rule_or_none)
{
    const struct {
        const char *label;
        uint64_t rule;
    } expected[] = {
#ifdef __aarch64__
        {"at_pushes", rule_make(RULE_SP, 64, 7, 1)},
        {"at_popped", RULE_SP},
        {"at_allocas", rule_make(RULE_FP, 16, 1, 1)},
        {"at_a_case", rule_make(RULE_SP, 32, 4, 0)},
        {"at_large", rule_make(RULE_SP, 5008 + 16, 2, 0)},
        {"at_gives_up", rule_make(RULE_SP, 64, 8, 0)},
        {"at_thread_start", rule_make(RULE_SP, 16, 2, 0)},
        {"at_aborts", rule_make(RULE_SP, 64, 8, 0)},
        {"at_deepest", rule_make(RULE_SP, 16, 2, 0)},
#else
        {"at_pushes", rule_make(RULE_SP, 64, 2, 3)},
        {"at_popped", rule_make(RULE_SP, 8, 0, 0)},
        {"at_allocas", rule_make(RULE_BP, 16, 2, 0)},
        {"at_a_case", rule_make(RULE_SP, 32, 0, 0)},
        {"at_gives_up", rule_make(RULE_SP, 64, 0, 0)},
        {"at_thread_start", rule_make(RULE_SP, 16, 0, 2)},
        {"at_aborts", rule_make(RULE_SP, 64, 0, 0)},
        {"at_deepest", rule_make(RULE_SP, 16, 0, 0)},
#endif
        {"at_after_abort", RULE_NONE},
        {"at_unbalanced", RULE_NONE},
        {"at_other_stack", RULE_NONE},
        {"at_lost_bp", RULE_NONE},
        {"at_fragment", RULE_NONE},
    };
    struct rules rules;

    run_shell("gcc -shared -s " TESTS_DIR
              "/unit/targets/" BY_CPU("no_cfi.S", "no_cfi_arm64.S") " -o no_cfi.so");
    struct module *module = open_module("no_cfi.so");

    rules_read(&rules, module);
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        uint64_t rule = rules_find(&rules, label(module, expected[i].label));

        if (rule != expected[i].rule)
            fail_msg("%s has %#lx, not %#lx", expected[i].label, rule, expected[i].rule);
    }
    rules_deinit(&rules);
    module_close(module);
}

/* BPF searches the rows by bisection. */
TEST(damaged_code_still_gives_rows_that_rise)
{
    uint64_t seed = 1;
    size_t size;
    AUTO_FREE char *bytes = scratch_read(LIBRARIES "libz.so.1", &size);
    struct module *module = open_module(LIBRARIES "libz.so.1");
    GElf_Shdr text;

    assert_non_null(module_section(module, ".text", &text));
    module_close(module);
    for (size_t damage = 100; damage <= 100000; damage *= 10) {
        for (size_t i = 0; i < damage; i++)
            bytes[text.sh_offset + next_random(&seed) % text.sh_size] = (char)next_random(&seed);
        scratch_write("damaged", bytes, size);
        module = open_module("damaged");
        struct rules rules = infer(module, 0);

        assert_int_equal(rules.rows.items[0].address, 0);
        for (size_t i = 1; i < rules.rows.count; i++)
            assert_true(rules.rows.items[i].address > rules.rows.items[i - 1].address);
        rules_deinit(&rules);
        module_close(module);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inferred_rules_agree_with_the_cfi_of_libraries),
        cmocka_unit_test(they_agree_with_each_compiler_in_a_stripped_program),
        cmocka_unit_test(awkward_code_gets_the_right_rule_or_none),
        cmocka_unit_test(damaged_code_still_gives_rows_that_rise),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
