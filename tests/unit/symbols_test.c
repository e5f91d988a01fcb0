/* Demangling, the search for functions, and names from perf maps and kallsyms. */
#include "unit.h"

#include <fcntl.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#else                    /* as under an emulator */
#define __lsan_disable() /* NOLINT(bugprone-reserved-identifier) */
#define __lsan_enable()  /* NOLINT(bugprone-reserved-identifier) */
#endif

#include "recording.h"
#include "scratch.h"
#include "symbols/debug_info.h"
#include "symbols/demangle.h"
#include "symbols/image.h"
#include "symbols/kallsyms.h"

static void expect_names(const char *symbol, const char *whole, const char *function)
{
    AUTO_FREE char *got_whole = demangle_any_symbol(symbol),
                   *got_function = demangle_function(symbol);

    assert_string_equal(got_whole, whole);
    assert_string_equal(got_function, function);
}

TEST(symbols_are_demangled_and_clones_folded)
{
    expect_names("_Znwm", "operator new(unsigned long)", "operator new");
    expect_names("_ZN1a1fIiEEvT_.isra.0.cold", "void a::f<int>(int) [clone .isra.0] [clone .cold]",
                 "a::f<int>");
    expect_names("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write", "core::fmt::write");
    expect_names("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar", "mycrate::foo::bar");
    expect_names("grow.constprop.0.part.3", "grow.constprop.0.part.3", "grow");
    expect_names("main.part.run", "main.part.run", "main.part.run");
    expect_names("_Zbroken", "_Zbroken", "_Zbroken");
    expect_names("__grid_MOD_setup.part.0", "grid::setup [clone .part.0]", "grid::setup");
    expect_names("__SET_MOD_FLAG", "__SET_MOD_FLAG", "__SET_MOD_FLAG");
    expect_names("inner.0", "inner.0", "inner");
    expect_names("main.init.0", "main.init.0", "main.init.0");
    expect_names("_D4shop4Cart4fillMxFiZv", "shop.Cart.fill(int) const", "shop.Cart.fill");
    expect_names("_D4broken", "_D4broken", "_D4broken");
}

/* Each level names the one before it twice, so the text doubles. */
static char *doubling(void)
{
    char *symbol = xstrdup("_Z1f1pIiiE");

    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        AUTO_FREE char *shorter = symbol;

        symbol = xasprintf("%sS_IS%c_S%c_E", shorter, *digit, *digit);
    }
    return symbol;
}

TEST(symbols_that_expand_for_ever_stand_for_themselves)
{
    AUTO_FREE char *loud = doubling(), *got = demangle_symbol(loud);
    /* 62^10 lifetimes, in a part that is not printed. */
    const char *silent = "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1f";

    assert_string_equal(got, loud);
    expect_names(silent, silent, silent);
    expect_names("_RNvMINvC1a1bFG0_EuEu1f", "<()>::f", "<()>::f");
}

/* Each parameter is a map from the one before it to the same, by two references back. */
TEST(d_symbols_that_expand_for_ever_stand_for_themselves)
{
    char symbol[256] = "_D1fFHiiHQeQg", *end = symbol + strlen(symbol);

    stpcpy(end, "Zv");
    expect_names(symbol, "f(int[int], int[int][int[int]])", "f");
    for (int i = 0; i < 40; i++)
        end = stpcpy(end, "HQgQi");
    stpcpy(end, "Zv");
    __lsan_disable();
    expect_names(symbol, symbol, symbol);
    __lsan_enable();
}

static struct module *open_module(const char *path)
{
    struct error err;

    return module_open(open(path, O_RDONLY), path, -1, &err);
}

static void append_name(const char *name, void *text)
{
    sprintf((char *)text + strlen(text), "%s;", name);
}

static void append_symbol(const struct function_symbol *symbol, void *text)
{
    append_name(symbol->name, text);
}

TEST(functions_are_found_as_users_call_them)
{
    static const char *const found[][2] = {
        {"a::f", "_ZN1a1fEi;_ZN1a1fEPKc;"},
        {"a::f(char const *)", "_ZN1a1fEPKc;"},
        {"_ZN1a1fEi", "_ZN1a1fEi;"},
        {"tagged", "_Z6taggedB5cxx11v;"},
        {"grow", "grow;grow.isra.0;"},
        {"operator new", "_Znwm;"},
        {"gro", ""},
        {"chosen", ""},
    };
    static const char *const completed[][2] = {
        {"a:", "a::f;"}, {"a::f(i", "a::f(int);"}, {"gr", "grow;"}, {"op", "operator new;"}};
    struct symbolizer *symbolizer = symbolizer_create();
    char text[256];

    run_shell("for f in _ZN1a1fEi _ZN1a1fEPKc _Z6taggedB5cxx11v grow grow.isra.0 grow.cold "
              "grow.part.0 _Znwm; do echo \".type $f, @function; $f: ret\"; done >f.s && "
              "echo '.type chosen, @gnu_indirect_function; chosen: ret' >>f.s && "
              "gcc -shared -nostdlib f.s -o f.so");
    struct module *module = open_module("f.so");

    for (size_t i = 0; i < ARRAY_SIZE(found); i++) {
        *text = '\0';
        symbolizer_find_function(symbolizer, module, found[i][0], append_symbol, text);
        assert_string_equal(text, found[i][1]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(completed); i++) {
        *text = '\0';
        symbolizer_complete_function(symbolizer, module, completed[i][0], append_name, text);
        assert_string_equal(text, completed[i][1]);
    }
    symbolizer_destroy(symbolizer);
    module_close(module);
}

/* Assembles the text, and expects these functions of it. */
static void expect_functions(const char *assembly, const char *names)
{
    struct symbolizer *symbolizer = symbolizer_create();
    char text[256] = "";

    scratch_write("f.s", assembly, strlen(assembly));
    run_shell("as f.s -o f.o");
    struct module *module = open_module("f.o");

    symbolizer_each_function(symbolizer, module, SYMBOLS_OWN, append_symbol, text);
    assert_string_equal(text, names);
    symbolizer_destroy(symbolizer);
    module_close(module);
}

TEST(an_address_may_hash_like_an_alias)
{
    AUTO_FREE char *assembly = xasprintf(".type a, @function; .type b, @function; a: b: ret\n"
                                         ".set c, a + %#lx\n",
                                         hash_number(0) ^ 'b');

    expect_functions(assembly, "a;b;c;");
}

TEST(a_name_without_end_is_left_out)
{
    AUTO_FREE char *assembly = xasprintf(".type a, @function; a: ret; .set b%070000d, a\n", 0);

    expect_functions(assembly, "a;");
}

TEST(a_file_whose_sections_share_their_bytes_is_refused)
{
    size_t size;

    run_shell("seq -f '.section s%%g' 20 | as -o parts.o");
    struct module *sound = open_module("parts.o");
    AUTO_FREE char *bytes = scratch_read("parts.o", &size);
    Elf64_Shdr *sections = (Elf64_Shdr *)(bytes + sound->header.e_shoff);

    for (int i = 1; i < sound->header.e_shnum; i++)
        sections[i] = (Elf64_Shdr){.sh_type = SHT_RELA, .sh_flags = SHF_ALLOC, .sh_size = size};
    module_close(sound);
    scratch_write("parts.o", bytes, size);
    assert_null(open_module("parts.o"));
}

TEST(units_that_share_a_long_list_of_ranges_are_read_only_in_part)
{
    /* DWARF 4: units with a base address and DW_AT_ranges, and nothing else. */
    static const char assembly[] =
        ".section .debug_abbrev; .byte 1, 0x11, 0, 0x11, 0x01, 0x55, 0x17, 0, 0, 0\n"
        ".section .debug_ranges; .rept 20000; .quad 0, 1; .endr; .quad 0, 0\n"
        ".section .debug_info; base = 100; .rept 100\n"
        ".long 20; .short 4; .long 0; .byte 8, 1; .quad base; .long 0; base = base + 1; .endr\n";
    struct scopes scopes;

    scratch_write("units.s", assembly, strlen(assembly));
    run_shell("as units.s -o units.o");
    struct module *module = open_module("units.o");
    struct image *image = image_create(module);

    assert_true(debug_info_scopes(image_debug_info(image), 100, &scopes));
    assert_false(debug_info_scopes(image_debug_info(image), 199, &scopes));
    image_destroy(image);
    module_close(module);
}

TEST(the_public_alias_is_preferred)
{
    struct symbol_table table = {0};

    vec_push(&table.symbols, {.name = "__GI_copy", .address = 16, .size = 8});
    vec_push(&table.symbols, {.name = "__copy", .address = 16, .size = 8, .global = true});
    vec_push(&table.symbols,
             {.name = "copy", .address = 16, .size = 8, .global = true, .weak = true});
    assert_string_equal(symbol_table_find(&table, 23)->name, "copy");
    assert_null(symbol_table_find(&table, 24));
    assert_false(symbol_table_is_shared(&table, 16));
    vec_push(&table.symbols, {.name = "move", .address = 16, .size = 8});
    assert_true(symbol_table_is_shared(&table, 16));
    symbol_table_deinit(&table);
}

static void expect_jit(struct symbolizer *symbolizer, int root_fd, int pid, uint64_t address,
                       const char *name)
{
    AUTO_PROFILE struct profile *profile = profile_create();

    vec_push(&profile->modules, {.origin = MODULE_ANONYMOUS});
    vec_push(&profile->locations, {.address = address});
    symbolizer_name(symbolizer, profile, &(struct name_source){.root_fd = root_fd, .pid = pid},
                    NAMES_SOURCE, NULL);
    assert_string_equal(profile_text(profile, profile->locations.items->symbol), name);
    assert_int_equal(profile->locations.items->frame_count, *name != '\0');
}

TEST(a_perf_map_grows_and_is_distrusted)
{
    needs_a_real_kernel();
    struct symbolizer *symbolizer = symbolizer_create();

    run_shell(
        "mkdir -p jit/tmp && cd jit/tmp && mkfifo perf-2.map && ln -s perf-1.map perf-3.map &&"
        "printf '1000 20 JS:*run app.js:3\\r\\nnonsense\\n0x2000 0x10 unfin' >perf-1.map");
    AUTO_CLOSE int root = open("jit", O_PATH);

    expect_jit(symbolizer, root, 1, 0x1020, "JS:*run app.js:3");
    expect_jit(symbolizer, root, 1, 0x1021, "");
    expect_jit(symbolizer, root, 1, 0x2001, "");
    expect_jit(symbolizer, root, 2, 0x1001, "");
    expect_jit(symbolizer, root, 3, 0x1001, "");
    run_shell("printf 'ished\\nff0 20 newer\\n' >>jit/tmp/perf-1.map");
    expect_jit(symbolizer, root, 1, 0x2001, "unfinished");
    expect_jit(symbolizer, root, 1, 0x1001, ""); /* two lines have that address */
    expect_jit(symbolizer, root, 1, 0x1020, "JS:*run app.js:3");
    run_shell("yes '3000 10 again' | head -2003 >>jit/tmp/perf-1.map");
    expect_jit(symbolizer, root, 1, 0x3001, "again");
    run_shell("printf other | dd of=jit/tmp/perf-1.map bs=1 seek=65 conv=notrunc status=none");
    expect_jit(symbolizer, root, 1, 0xff1, "other");
    run_shell("(echo 1000 20 longer; seq -f '4000 10 more%%g' 3001) >jit/tmp/perf-1.map");
    expect_jit(symbolizer, root, 1, 0x3001, "");
    run_shell("rm jit/tmp/perf-1.map");
    expect_jit(symbolizer, root, 1, 0x1001, "longer");
    symbolizer_destroy(symbolizer);
}

TEST(kernel_functions_end_at_the_next_symbol)
{
    char text[] = "0000000000000000 T hidden\n"
                  "ffffffff81000000 T _stext\n"
                  "ffffffff81000000 T startup\n"
                  "ffffffff81000100 t helper\n"
                  "ffffffff81000200 T _etext\n"
                  "ffffffffc0100000 t other_open\t[other]\n"
                  "ffffffffc0000000 t leaky_open\t[leaky]\n";
    AUTO_FCLOSE FILE *file = fmemopen(text, strlen(text), "r");
    struct symbol_table table = {0};

    kallsyms_parse(&table, file);
    assert_string_equal(symbol_table_find(&table, 0xffffffff810000ff)->name, "startup");
    assert_null(symbol_table_find(&table, 0xffffffff81000100)->owner);
    assert_null(symbol_table_find(&table, 0xffffffff81000200));
    assert_string_equal(symbol_table_find(&table, 0xffffffffc0000010)->owner, "leaky");
    assert_null(symbol_table_find(&table, 0xffffffffc0080000));
    assert_null(symbol_table_find(&table, 0));
    symbol_table_deinit(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_are_demangled_and_clones_folded),
        cmocka_unit_test(d_symbols_that_expand_for_ever_stand_for_themselves),
        cmocka_unit_test(symbols_that_expand_for_ever_stand_for_themselves),
        cmocka_unit_test(functions_are_found_as_users_call_them),
        cmocka_unit_test(an_address_may_hash_like_an_alias),
        cmocka_unit_test(a_name_without_end_is_left_out),
        cmocka_unit_test(a_file_whose_sections_share_their_bytes_is_refused),
        cmocka_unit_test(units_that_share_a_long_list_of_ranges_are_read_only_in_part),
        cmocka_unit_test(the_public_alias_is_preferred),
        cmocka_unit_test(a_perf_map_grows_and_is_distrusted),
        cmocka_unit_test(kernel_functions_end_at_the_next_symbol),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
