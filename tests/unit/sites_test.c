#include "unit.h"

#include <fcntl.h>

#include "allocators/in_place.h"
#include "allocators/sites.h"
#include "arch/arch.h"
#include "base/map.h"
#include "recording.h"
#include "scratch.h"

#define MAIN "echo 'int main(void) { return 0; }' | "

static struct symbolizer *symbolizer;
static struct module *module;
static struct module_sites found;

static void forget(void)
{
    module_sites_deinit(&found);
    symbolizer_destroy(TAKE(symbolizer));
    module_close(TAKE(module));
}

static void search(const char *path, struct site_request request)
{
    struct error err;

    forget();
    symbolizer = symbolizer_create();
    module = module_open(open(path, O_RDONLY), path, -1, &err);
    assert_non_null(module);
    sites_find(symbolizer, module, &request, &found);
}

static void search_standard(const char *path)
{
    search(path, (struct site_request){.standard = true});
}

static void search_custom(const char *path, const char *name, const char *arguments)
{
    AUTO_FREE char *text = xasprintf("%s(%s)", name, arguments);
    struct custom_allocator custom;
    struct error err;

    assert_int_equal(custom_allocator_parse(text, &custom, &err), 0);
    search(path, (struct site_request){.standard = true, .customs = &custom, .custom_count = 1});
    assert_int_equal(found.customs_found, 1);
}

static const struct site *site_named(const char *name)
{
    vec_each (site, &found.sites)
        if (site->role != SITE_EXIT && strcmp(site->name, name) == 0)
            return site;
    return NULL;
}

static uint64_t address_of(const struct site *site)
{
    uint64_t address = 0;

    assert_non_null(site);
    assert_true(module_address_of(module, site->offset, &address));
    return address;
}

/* 0 if there is none. */
static uint64_t label(const char *function, const char *suffix)
{
    AUTO_FREE char *name = xasprintf("%s%s", function, suffix);
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *data = elf_getdata(module_section(module, ".symtab", &header), NULL);

    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (strcmp(elf_strptr(module->elf, header.sh_link, symbol.st_name), name) == 0)
            return symbol.st_value;
    return 0;
}

/* objdump is the judge of where instructions begin, and of which ones return. */
static void assert_sites_are_sound(void)
{
    AUTO_FREE char *command =
        xasprintf("objdump -d --no-show-raw-insn %s | grep -E '^ *[0-9a-f]+:'", module->path);
    CLEANUP(map_deinit) struct map returns = {0};
    FILE *listing = popen(command, "r");
    char line[4096];

    assert_non_null(listing);
    while (fgets(line, sizeof(line), listing))
        *map_insert(&returns, strtoull(line, NULL, 16), NULL) =
            strstr(line, "\tret") || strstr(line, "\trepz ret");
    pclose(listing);
    vec_each (site, &found.sites) {
        const uint64_t *is_return = map_find(&returns, address_of(site));

        if (!is_return || *is_return != (site->role == SITE_EXIT))
            fail_msg("%s has a bad or repeated site at %#lx", site->name, address_of(site));
        map_remove(&returns, address_of(site));
    }
    assert_int_equal(found.problems.count, 0);
}

#ifdef ARCH_SYSCALL_URETPROBE
TEST(the_usual_allocators_can_do_without_return_probes)
{
    static const char *const paths[] = {LIBRARIES "libc.so.6", MUSL, LIBRARIES "libjemalloc.so.2",
                                        LIBRARIES "libtcmalloc_minimal.so.4"};

    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        search(paths[i], (struct site_request){.standard = true, .no_return_probes = true});
        assert_int_equal(site_named("malloc")->end, END_AT_EXITS);
        vec_each (site, &found.sites)
            assert_int_not_equal(site->end, END_RETURN);
        assert_int_equal(found.problems.count, 0);
    }
}
#endif

TEST(libraries_are_recognised_and_their_sites_are_instructions)
{
    static const struct {
        const char *path, *allocator, *own_function;
        bool has_new;
    } libraries[] = {
        {LIBRARIES "libc.so.6", "glibc", "pvalloc", false},
        {MUSL, "musl", "aligned_alloc", false},
        {LIBRARIES "libjemalloc.so.2", "jemalloc", "sdallocx", true},
        {LIBRARIES "libtcmalloc_minimal.so.4", "tcmalloc", "_ZdlPvm", true},
        {LIBRARIES "libmimalloc.so", "mimalloc", "mi_heap_zalloc", true},
    };

    for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
        search_standard(libraries[i].path);
        assert_string_equal(found.allocator, libraries[i].allocator);
        assert_non_null(site_named(libraries[i].own_function));
        assert_int_equal(site_named("malloc")->end, END_RETURN);
        assert_true(site_named("free")->wrapped);
        /* Only some releases of tcmalloc have one of their own. */
        if (strcmp(found.allocator, "tcmalloc") != 0)
            assert_int_equal(!!site_named("mmap"), !libraries[i].has_new);
        assert_int_equal(!!site_named("_Znwm"), libraries[i].has_new);
        if (libraries[i].has_new)
            assert_int_equal(site_named("_Znwm")->end, END_AT_EXITS);
        assert_sites_are_sound();
    }
}

TEST(what_only_forwards_gets_no_site)
{
    search_standard(LIBRARIES "libstdc++.so.6");
    assert_int_equal(found.sites.count, 0);
    search_standard(LIBRARIES BY_CPU("ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1"));
    assert_int_equal(found.sites.count, 0);
    search_standard(LIBRARIES "libc.so.6");
    assert_null(site_named("reallocarray"));
    search_standard(LIBRARIES "libjemalloc.so.2");
    assert_null(site_named("_ZdlPv"));
}

TEST(static_programs_have_their_allocator_until_they_are_stripped)
{
    run_shell("echo 'int main() { delete new int; }' | g++ -xc++ -static - -o static");
    search_standard("static");
    assert_string_equal(found.allocator, "glibc");
    assert_false(site_named("malloc")->wrapped);
    assert_null(site_named("_Znwm"));
    assert_sites_are_sound();
    run_shell("strip static");
    search_standard("static");
    assert_null(found.allocator);
    run_shell(MAIN "musl-gcc -xc -static -umalloc -ufree - -o static");
    search_standard("static");
    assert_string_equal(found.allocator, "musl");
    assert_non_null(site_named("free"));
}

static void build_functions(const char *names)
{
    run_shell("for name in %s; do echo \"int $name(int a) { return a + 1; }\"; done | "
              "gcc -xc -fno-builtin -shared -fPIC - -o names.so",
              names);
}

TEST(prefixes_are_guessed_or_given)
{
    build_functions("_rjem_malloc _rjem_sdallocx db_je_mallocx db_je_free my_malloc my_free");
    search_standard("names.so");
    assert_string_equal(found.allocator, "jemalloc");
    assert_int_equal(found.sites.count, 4);
    assert_false(site_named("db_je_free")->wrapped);
    search("names.so", (struct site_request){.standard = true, .prefix = "my_"});
    assert_int_equal(found.sites.count, 2);
    assert_int_equal(site_named("my_free")->role, SITE_FREE);
    search("names.so", (struct site_request){.standard = false});
    assert_int_equal(found.sites.count, 0);
}

TEST(a_chance_name_is_no_allocator)
{
    build_functions("tc_new tc_free mi_free free mmap");
    search_standard("names.so");
    assert_null(found.allocator);
    assert_int_equal(found.sites.count, 0);
}

TEST(names_of_libc_count_only_in_mimalloc)
{
    build_functions("malloc free strdup cfree __libc_malloc");
    search_standard("names.so");
    assert_string_equal(found.allocator, "custom malloc");
    assert_int_equal(found.sites.count, 2);
    build_functions("mi_malloc mi_free mi_theap_calloc strdup cfree");
    search_standard("names.so");
    assert_int_equal(site_named("strdup")->role, SITE_ALLOC_STRING);
    assert_true(site_named("strdup")->wrapped);
    assert_int_equal(site_named("cfree")->role, SITE_FREE);
    assert_int_equal(site_named("mi_theap_calloc")->size, 3);
}

static void write_without_sections(const char *from, const char *to)
{
    size_t size;
    AUTO_FREE char *bytes = scratch_read(from, &size);
    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;

    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    scratch_write(to, bytes, size);
}

TEST(a_file_with_no_section_headers_gets_the_same_sites)
{
    static const char *const makers[] = {
        "cp " LIBRARIES "libjemalloc.so.2 whole.so",
        "cp " LIBRARIES "libtcmalloc_minimal.so.4 whole.so",
        ("echo 'int malloc(int a) { return a; }' | "
         "gcc -xc -w -shared -Wl,--hash-style=sysv - -o whole.so"),
    };

    for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
        AUTO_VEC VEC(uint64_t) offsets = {0};

        run_shell("%s", makers[i]);
        search_standard("whole.so");
        vec_each (site, &found.sites)
            vec_push(&offsets, site->offset);
        write_without_sections("whole.so", "bare.so");
        search_standard("bare.so");
        assert_non_null(found.allocator);
        assert_int_equal(found.problems.count, 0);
        assert_int_equal(found.sites.count, offsets.count);
        for (size_t at = 0; at < offsets.count; at++)
            assert_int_equal(found.sites.items[at].offset, offsets.items[at]);
    }
}

TEST(xallocx_has_resized_only_if_it_returns_the_size_class_asked_for)
{
    assert_int_equal(size_after_xallocx(81920, 70000, 0), 70000);
    assert_int_equal(size_after_xallocx(98304, 70000, 0), 0);
    assert_int_equal(size_after_xallocx(4096, 3585, 0), 3585);
    assert_int_equal(size_after_xallocx(4096, 3584, 0), 0);
    assert_int_equal(size_after_xallocx(8, 1, 0), 1);
    assert_int_equal(size_after_xallocx(48, 32, 0), 0);
    assert_int_equal(size_after_xallocx(4096, 4097, 0), 0);
    assert_int_equal(size_after_xallocx(8192, 5000, UINT64_MAX), 8192);
    assert_int_equal(size_after_xallocx(8192, 5000, 3000), 8000);
}

TEST(the_loaders_own_malloc_is_left_out)
{
    build_functions("_dl_debug_state malloc free mmap");
    search_standard("names.so");
    assert_int_equal(found.sites.count, 0);
}

TEST(go_functions_are_refused)
{
    run_shell("echo '__attribute__((section(\".go.buildinfo\"))) char info[32] = {1};"
              "int get(int a) __asm__(\"main.get\"); int get(int a) { return a; }' |"
              "gcc -xc -shared -fPIC - -o go.so");
    search_custom("go.so", "main.get", "size");
    assert_true(found.is_go);
    assert_int_equal(found.sites.count, 0);
    assert_contains(found.problems.items[0], "Go function");
}

TEST(a_copy_with_other_arguments_is_refused)
{
    run_shell("for f in put.llvm.7 put.isra.0 put.specialized.1 put.argelim; do "
              "echo \".type $f, @function; $f: ret; .size $f, 1\"; done | "
              "gcc -xassembler -shared -nostdlib - -o copies.so");
    search_custom("copies.so", "put", "ptr");
    assert_int_equal(found.sites.count, 1);
    assert_non_null(site_named("put.llvm.7"));
    assert_int_equal(found.problems.count, 3);
    search_custom("copies.so", "put.argelim", "ptr");
    assert_int_equal(found.sites.count, 1);
}

TEST(a_probe_slides_only_where_nothing_changes)
{
    static const char *const functions[] = {
        "slides", "moves_argument",        "loses_argument", "moves_stack",           "stores",
        "loops",  "loops_from_afar",       "enters_kernel",  "changes_frame_pointer",
#ifdef __aarch64__
        "signs",  "changes_link_register",
#endif
    };

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        search_custom("placement.so", functions[i], "ptr");
        const struct site *site = site_named(functions[i]);

        if (address_of(site) != (label(functions[i], "_probe") ?: label(functions[i], "")))
            fail_msg("%s is probed at +%lu", site->name, address_of(site) - site->address);
        assert_int_equal(site->pointer, strcmp(functions[i], "moves_argument") ? 1 : 3);
    }
}

static void assert_exits(const char *function, size_t problems)
{
    size_t count = 0;

    search_custom("placement.so", function, "size");
    for (char suffix[] = "_exit1"; label(function, suffix); suffix[5]++, count++) {
        bool is_probed = false;

        vec_each (site, &found.sites)
            is_probed |= site->role == SITE_EXIT && address_of(site) == label(function, suffix);
        if (!is_probed)
            fail_msg("%s%s has no site", function, suffix);
    }
    if (found.sites.count != 1 + count || found.problems.count != problems)
        fail_msg("%s has %zu sites and %zu problems", function, found.sites.count,
                 found.problems.count);
}

TEST(every_exit_is_found_and_nothing_else)
{
    assert_exits("holds_data", 0);
    assert_exits("never_returns", 0);
    assert_exits("chains", 0);
    assert_exits("switches", 0);
    assert_exits("ends_in_malloc", 0);
    assert_exits("zeroes", 0);
    assert_int_equal(vec_last(&found.sites)->end, END_RETURN);
}

TEST(an_exit_that_cannot_be_probed_is_a_problem)
{
    assert_exits("ends_in_new", 1);
    assert_exits("ends_anywhere", 1);
    assert_exits(BY_CPU("overlaps", "authenticates"), 1);
    assert_contains(found.problems.items[0], "s in placement.so may return by a path");
}

TEST(exits_without_number_are_a_problem)
{
    run_shell("echo '.type get, @function; get: .rept 10007; " BY_CPU(
        "je", "b.eq") " 1f; ret; 1:; .endr; ret' | "
                      "gcc -xassembler -shared -nostdlib - -o exits.so");
    search_custom("exits.so", "get", "size");
    assert_in_range(found.sites.count, 2, 10000);
    assert_int_equal(found.problems.count, 1);
}

TEST(a_symbol_that_lies_gets_no_site)
{
    static const char *const functions[] = {"false_symbol", "in_data", "undecodable"};

    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        search_custom("placement.so", functions[i], "size");
        assert_int_equal(found.sites.count, 0);
        assert_contains(found.problems.items[0], "no instruction");
    }
}

static size_t sites_in_damaged_copies(const char *path)
{
    size_t size, sites = 0;
    AUTO_FREE char *clean = scratch_read(path, &size);
    const struct custom_allocator customs[] = {
        {"switches", SITE_ALLOC, .size = 1},
        {"chains", SITE_ALLOC, .size = 1},
        {"slides", SITE_FREE, .pointer = 1},
    };
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        AUTO_FREE char *bytes = xmemdup(clean, size);

        for (int i = 0; i < 40; i++)
            bytes[sizeof(Elf64_Ehdr) + next_random(&seed) % (size - sizeof(Elf64_Ehdr))] =
                next_random(&seed);
        scratch_write("damaged.so", bytes, size);
        search("damaged.so",
               (struct site_request){true, NULL, customs, ARRAY_SIZE(customs), false});
        vec_each (site, &found.sites)
            assert_in_range(site->offset, 0, size - 1);
        sites += found.sites.count;
    }
    return sites;
}

TEST(a_damaged_file_yields_only_sites_inside_it)
{
    assert_true(sites_in_damaged_copies("placement.so") > 300);
    build_functions("malloc calloc free");
    write_without_sections("names.so", "bare.so");
    assert_true(sites_in_damaged_copies("bare.so") > 300);
}

TEST(allocator_descriptions_are_parsed)
{
    struct custom_allocator custom;
    struct error err;

    assert_int_equal(custom_allocator_parse(" Pool::get ( _ , COUNT,size ) ", &custom, &err), 0);
    assert_string_equal(custom.name, "Pool::get");
    assert_true(custom.role == SITE_ALLOC && custom.count == 2 && custom.size == 3);
    assert_int_equal(custom_allocator_parse("A::operator()(ptr, size)", &custom, &err), 0);
    assert_string_equal(custom.name, "A::operator()");
    assert_true(custom.role == SITE_RESIZE && custom.pointer == 1);
    assert_int_equal(custom_allocator_parse("put(_,ptr,_,_,_,_,_)", &custom, &err), 0);
    assert_int_equal(custom.role, SITE_FREE);
}

TEST(bad_descriptions_are_explained)
{
    static const char *const cases[][2] = {
        {"", "NAME(ARGS)"},
        {"get", "NAME(ARGS)"},
        {"(size)", "NAME(ARGS)"},
        {"get(size", "NAME(ARGS)"},
        {"get()", "name a size"},
        {"get(size,)", "argument 2 is ''"},
        {"get(bytes)", "argument 1 is 'bytes'"},
        {"get(size, size)", "twice"},
        {"get(count)", "needs a size"},
        {"get(_,_,_,_,_,_,size)", "first 6"},
    };
    struct custom_allocator custom;
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(custom_allocator_parse(cases[i][0], &custom, &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
}

static int set_up(void **state)
{
    return scratch_enter(state) || system("gcc -shared '" TESTS_DIR "/unit/targets/" BY_CPU(
                                       "placement.S", "placement_arm64.S") "' -o placement.so");
}

static int tear_down(void **state)
{
    forget();
    return scratch_leave(state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libraries_are_recognised_and_their_sites_are_instructions),
        cmocka_unit_test(what_only_forwards_gets_no_site),
#ifdef ARCH_SYSCALL_URETPROBE
        cmocka_unit_test(the_usual_allocators_can_do_without_return_probes),
#endif
        cmocka_unit_test(static_programs_have_their_allocator_until_they_are_stripped),
        cmocka_unit_test(prefixes_are_guessed_or_given),
        cmocka_unit_test(a_chance_name_is_no_allocator),
        cmocka_unit_test(names_of_libc_count_only_in_mimalloc),
        cmocka_unit_test(a_file_with_no_section_headers_gets_the_same_sites),
        cmocka_unit_test(xallocx_has_resized_only_if_it_returns_the_size_class_asked_for),
        cmocka_unit_test(the_loaders_own_malloc_is_left_out),
        cmocka_unit_test(go_functions_are_refused),
        cmocka_unit_test(a_copy_with_other_arguments_is_refused),
        cmocka_unit_test(a_probe_slides_only_where_nothing_changes),
        cmocka_unit_test(every_exit_is_found_and_nothing_else),
        cmocka_unit_test(an_exit_that_cannot_be_probed_is_a_problem),
        cmocka_unit_test(exits_without_number_are_a_problem),
        cmocka_unit_test(a_symbol_that_lies_gets_no_site),
        cmocka_unit_test(a_damaged_file_yields_only_sites_inside_it),
        cmocka_unit_test(allocator_descriptions_are_parsed),
        cmocka_unit_test(bad_descriptions_are_explained),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}
