#include "unit.h"

#include <alloca.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch/idioms.h"
#include "unwind/rules.h"
#include "unwind/walk.h"

#define FRAME __attribute__((noinline))
#define USE(value) __asm__ volatile("" : : "r"(value) : "memory")

enum {
    DWARF_BP = BY_CPU(6, 29),
    DWARF_SP = BY_CPU(7, 31),
    MAX_FRAMES = 256,
    COPIED_PIECES = 64,
};

static struct module *open_module(const char *path)
{
    struct error err;
    struct module *module = module_open(open(path, O_RDONLY), path, -1, &err);

    assert_non_null(module);
    return module;
}

static const struct link_map *library_at(uint64_t address)
{
    Dl_info info;
    struct link_map *library;

    return dladdr1((void *)address, &info, (void **)&library, RTLD_DL_LINKMAP) ? library : NULL;
}

/* How many words below the CFA the register is saved, or 0. */
static int64_t slot_by_libdw(Dwarf_Frame *frame, int number)
{
    Dwarf_Op *ops, room[3];
    size_t count;

    assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
    return count == 2 && ops[0].atom == DW_OP_call_frame_cfa && (int64_t)ops[1].number < 0
               ? -(int64_t)ops[1].number / 8
               : 0;
}

/* False if libdw's rule is not a plain one. */
static bool compare_with_libdw(Dwarf_Frame *frame, uint64_t rule)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(frame, &ops, &count) || count != 1 || ops->atom != DW_OP_bregx ||
        (ops->number != DWARF_SP && ops->number != DWARF_BP) || rule_kind(rule) >= RULE_ROOT)
        return false;
    assert_int_equal(rule_kind(rule), ops->number == DWARF_SP ? RULE_SP : BY_CPU(RULE_BP, RULE_FP));
    assert_int_equal(rule_offset(rule), (int64_t)ops->number2);
#ifdef __aarch64__
    assert_int_equal(rule_lr_slot(rule), slot_by_libdw(frame, ARCH_DWARF_LR));
    assert_int_equal(rule_fp_distance(rule) ? rule_lr_slot(rule) + rule_fp_distance(rule) : 0,
                     slot_by_libdw(frame, DWARF_BP));
#else
    assert_int_equal(rule_bp_slot(rule), slot_by_libdw(frame, DWARF_BP));
#endif
    return true;
}

TEST(rules_agree_with_libdw_all_over_libc)
{
    struct module *libc = open_module(library_at((uintptr_t)getcontext)->l_name);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(libc->elf);
    struct rules rules;
    GElf_Shdr text;
    size_t tried = 0, compared = 0;

    rules_read(&rules, libc);
    assert_non_null(module_section(libc, ".text", &text));
    for (uint64_t at = text.sh_addr; at < text.sh_addr + text.sh_size; at += 37) {
        Dwarf_Frame *frame;

        if (dwarf_cfi_addrframe(cfi, at, &frame) == 0) {
            tried++;
            compared += compare_with_libdw(frame, rules_find(&rules, at));
            free(frame);
        }
    }
    assert_true(tried > 10000 && compared > tried * 0.99);
    dwarf_cfi_end(cfi);
    rules_deinit(&rules);
    module_close(libc);
}

/* The rule for the call that ends these bytes, which the file holds once. */
static uint64_t rule_of_call(const struct rules *rules, const struct module *module,
                             const char *bytes, size_t size)
{
    AUTO_FREE char *file = xcalloc(module->size, 1);
    uint64_t address;

    assert_int_equal(pread(module->fd, file, module->size, 0), module->size);
    const char *found = memmem(file, module->size, bytes, size);

    assert_non_null(found);
    assert_true(module_address_of(module, found - file, &address));
    return rules_find(rules, address + size - 1);
}

#define CALL_IN_CLONE BY_CPU("\x5f\x41\xff\xd1", "\xe1\x03\xc1\xa8\x20\x00\x3f\xd6")

TEST(musl_has_roots_without_cfi)
{
    struct module *musl = open_module(MUSL);
    struct rules rules;

    rules_read(&rules, musl);
    assert_int_equal(rules_find(&rules, musl->header.e_entry + 21), RULE_ROOT); /* its call */
    assert_int_equal(rule_of_call(&rules, musl, CALL_IN_CLONE, sizeof(CALL_IN_CLONE) - 1),
                     RULE_ROOT);
    rules_deinit(&rules);
    module_close(musl);
}

static void assert_rows_in_order(const char *path)
{
    struct module *module = open_module(path);
    struct rules rules;

    rules_read(&rules, module);
    assert_int_equal(rules.rows.items[0].address, 0);
    for (size_t i = 1; i < rules.rows.count; i++)
        assert_true(rules.rows.items[i - 1].address < rules.rows.items[i].address);
    rules_deinit(&rules);
    module_close(module);
}

/* BPF searches the rows, and relies on their order. musl-gcc's programs have both kinds of CFI. */
TEST(damaged_cfi_leaves_the_rows_in_order)
{
    static const char *const sections[] = {".eh_frame", ".debug_frame"};
    AUTO_CLOSE int fd = memfd_create("program", 0);
    AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), fd);
    AUTO_FREE char *command =
        xasprintf("echo 'int main() { return 0; }' | musl-gcc -xc - -o %s", path);
    uint64_t seed = 1;
    GElf_Shdr header;

    assert_int_equal(system(command), 0);
    struct module *sound = open_module(path);
    AUTO_FREE uint8_t *bytes = xcalloc(sound->size, 1);

    assert_int_equal(pread(fd, bytes, sound->size, 0), sound->size);
    for (int round = 0; round < 400; round++) {
        assert_non_null(module_section(sound, sections[round % 2], &header));
        for (int i = 0; i < 3; i++) {
            uint8_t byte = next_random(&seed) % 3 ? next_random(&seed) : 0;

            assert_int_equal(
                pwrite(fd, &byte, 1, header.sh_offset + next_random(&seed) % header.sh_size), 1);
        }
        assert_rows_in_order(path);
        assert_int_equal(pwrite(fd, bytes, sound->size, 0), sound->size);
    }
    module_close(sound);
}

static bool find_own_rule(uint64_t place, uint64_t *rule, void *context)
{
    const struct link_map *library = library_at(place);
    struct rules rules;
    struct idiom idiom;

    (void)context;
    /* On arm64 a signal handler returns into the vDSO, or into an emulator's page of its own. */
    if (!library || !strncmp(library->l_name, "linux-vdso", strlen("linux-vdso"))) {
        *rule = idioms_find((const uint8_t *)place + 1, 16, place + 1, &idiom, 1) ? idiom.rule
                                                                                  : RULE_NONE;
        return true;
    }
    struct module *module = open_module(*library->l_name ? library->l_name : "/proc/self/exe");

    rules_read(&rules, module);
    *rule = rules_find(&rules, place - library->l_addr);
    rules_deinit(&rules);
    module_close(module);
    return true;
}

static struct {
    struct walk walk;
    struct stack_reader reader;
    void *expected[MAX_FRAMES];
    int depth;
} saved;

FRAME static void save_stack(int signal)
{
    ucontext_t context;
    int ends[2];

    (void)signal;
    assert_int_equal(pipe(ends), 0);
    saved.depth = backtrace(saved.expected, MAX_FRAMES);
    getcontext(&context);

#ifdef __aarch64__
    saved.walk = (struct walk){context.uc_mcontext.pc, context.uc_mcontext.sp,
                               .fp.value = context.uc_mcontext.regs[DWARF_BP]};
#else
    const greg_t *regs = context.uc_mcontext.gregs;

    saved.walk = (struct walk){regs[REG_RIP], regs[REG_RSP], .bp.value = regs[REG_RBP],
                               .bx.value = regs[REG_RBX]};
#endif
    for (int i = 0; i < COPIED_PIECES; i++) {
        struct stack_piece *piece = vec_grow(&saved.reader.pieces, 1);

        piece->address = (saved.walk.sp & -PIECE_SIZE) + i * PIECE_SIZE;
        /* Past the sanitizer, and past the stack's end. */
        if (syscall(SYS_write, ends[1], piece->address, PIECE_SIZE) == PIECE_SIZE)
            assert_int_equal(read(ends[0], piece->bytes, PIECE_SIZE), PIECE_SIZE);
    }
}

FRAME static int compare_in_signal(const void *a, const void *b)
{
    _Alignas(64) char line[64];

    USE(line);
    USE(alloca(*(const int *)a + *(const int *)b));
    if (!saved.depth)
        raise(SIGUSR1);
    return 0;
}

static int save_awkward_stack(void **state)
{
    int pair[] = {200, 100};

    (void)state;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = save_stack}, NULL);
    qsort(pair, 2, sizeof(*pair), compare_in_signal);
    return 0;
}

static enum stack_end walk_saved(size_t pieces, size_t limit, frame_list *frames)
{
    struct walk walk = saved.walk;
    struct stack_reader reader = saved.reader;

    reader.pieces.count = pieces;
    AUTO_VEC pointer_list pointers = {0};

    return walk_copy(&walk, &reader, limit, frames, &pointers, find_own_rule, NULL);
}

TEST(the_walk_agrees_with_backtrace_through_a_signal_libc_and_a_realigned_frame)
{
    AUTO_VEC frame_list frames = {0};
    size_t interrupted = 0;

    assert_int_equal(walk_saved(COPIED_PIECES, MAX_FRAMES, &frames), END_WHOLE);
    assert_in_range(frames.count, 8, saved.depth);
    /* Each has its own place in save_stack(), and backtrace() may have frames below that. */
    for (size_t i = 1; i < frames.count; i++) {
        uint64_t frame = frames.items[frames.count - i];

        assert_int_equal(frame & ~FRAME_INTERRUPTED, (uintptr_t)saved.expected[saved.depth - i]);
        interrupted += frame >> 63;
    }
    assert_int_equal(interrupted, 1);
}

TEST(a_walk_says_why_it_ended_early)
{
    AUTO_VEC frame_list limited = {0}, blind = {0};

    assert_int_equal(walk_saved(COPIED_PIECES, 3, &limited), END_TOO_DEEP);
    assert_int_equal(limited.count, 3);
    assert_int_equal(walk_saved(0, MAX_FRAMES, &blind), END_STUCK);
    assert_int_equal(blind.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_agree_with_libdw_all_over_libc),
        cmocka_unit_test(musl_has_roots_without_cfi),
        cmocka_unit_test(damaged_cfi_leaves_the_rows_in_order),
        cmocka_unit_test(
            the_walk_agrees_with_backtrace_through_a_signal_libc_and_a_realigned_frame),
        cmocka_unit_test(a_walk_says_why_it_ended_early),
    };

    return cmocka_run_group_tests(tests, save_awkward_stack, NULL);
}
