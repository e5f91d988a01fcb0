/* Seeded damage to a program's DWARF, symbols and code. ROUNDS in the environment asks for more. */
#include "unit.h"

#include <fcntl.h>
#include <unistd.h>

#include "recording.h"
#include "scratch.h"

enum {
    HANG_SECONDS = 120
};

static const char *const sections[] = {
    ".debug_info", ".debug_info",     ".debug_info",     ".debug_abbrev", ".debug_line",
    ".debug_str",  ".debug_loclists", ".debug_rnglists", ".symtab",       ".strtab",
    ".text",       ".eh_frame",       ".rela.plt",
};

static void damage(char *bytes, const struct module *original, uint64_t seed)
{
    GElf_Shdr header;

    assert_non_null(module_section(original, sections[seed % ARRAY_SIZE(sections)], &header));
    seed <<= 32;
    char *section = bytes + header.sh_offset;

    /* A byte copied from nearby is often valid, and so makes circular references. */
    for (int count = 1 << next_random(&seed) % 8; count; count--) {
        uint64_t at = next_random(&seed) % header.sh_size, value = next_random(&seed);

        section[at] = value & 1 ? (char)(value >> 8) : section[(at + value % 64) % header.sh_size];
    }
}

/* Returns how many samples have a type. libc's DWARF is left out, for speed. */
static size_t name_and_check(void)
{
    struct recording recording;
    size_t typed = 0;

    recording_load(&recording, -1);
    vec_each (source, &recording.sources)
        if (source->module && strstr(source->module->path, ".so"))
            module_close(TAKE(source->module));
    alarm(HANG_SECONDS);
    recording_name(&recording, NAMES_SOURCE);
    alarm(0);
    const struct profile *profile = recording.profile;

    vec_each (type, &profile->types) {
        assert_true(type->size && type->stride >= type->size);
        assert_true(type->first_member + type->member_count <= profile->members.count);
    }
    vec_each (sample, &profile->samples) {
        assert_true(sample->type <= profile->types.count);
        typed += sample->type != 0;
    }
    recording_deinit(&recording);
    return typed;
}

static void withstand(const char *build, int rounds)
{
    const char *asked = getenv("ROUNDS");
    struct error err;
    size_t size;
    int felt = 0;

    run_shell("%s -O2 -g -w -o original && cp original program", build);
    recording_make("program");
    AUTO_FREE char *bytes = scratch_read("original", &size);
    struct module *original = module_open(open("original", O_RDONLY), "original", -1, &err);
    size_t intact = name_and_check();

    for (int seed = 0; seed < (asked ? atoi(asked) : rounds); seed++) {
        AUTO_FREE char *damaged = xmemdup(bytes, size);

        damage(damaged, original, seed);
        scratch_write("program", damaged, size);
        felt += name_and_check() != intact;
    }
    assert_true(felt > 0);
    module_close(original);
}

TEST(damaged_c)
{
    withstand("gcc '" TESTS_DIR "/unit/targets/forms.c'", 78);
}

TEST(damaged_cxx)
{
    withstand("clang++ -std=c++17 '" TESTS_DIR "/unit/targets/forms.cc'", 26);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_c), cmocka_unit_test(damaged_cxx)};

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
