/* The parts of the capture that need no kernel. */
#include "unit.h"

#include <bpf/btf.h>

#include "capture/mappings.h"
#include "capture/page_names.h"
#include "capture/piece_cache.h"
#include "process/process_image.h"
#include "profile/profile.h"

#define PAGE 4096UL

static struct globals globals;
static struct subtotal subtotals[GAUGES];
static struct tables tables = {.globals = &globals, .subtotals = subtotals};

static void map(struct mapping_account *account, uint64_t time, uint64_t address, uint64_t size)
{
    mapping_account_apply(
        account,
        &(struct mapping_event){{.space = 1, .time = time}, .address = address, .size = size}, 0);
}

static void unmap(struct mapping_account *account, uint64_t entered, uint64_t address,
                  uint64_t size)
{
    mapping_account_apply(
        account,
        &(struct mapping_event){
            {.space = 1, .time = entered + 100}, entered, .old_address = address, .old_size = size},
        -1);
}

TEST(mappings_follow_a_model_by_pages)
{
    struct mapping_account account = {.tables = &tables};
    bool mapped[80] = {0};
    int64_t peak = 0;
    uint64_t seed = 1;

    globals = (struct globals){0};
    for (uint64_t time = 1; time < 5000; time++) {
        uint64_t first = 1 + next_random(&seed) % 64, count = 1 + next_random(&seed) % 12;
        bool maps = next_random(&seed) % 2;
        int64_t live = 0;

        (maps ? map : unmap)(&account, time, first * PAGE, count * PAGE);
        memset(mapped + first, maps, count);
        for (size_t page = 0; page < ARRAY_SIZE(mapped); page++)
            live += mapped[page] * PAGE;
        peak = live > peak ? live : peak;
        assert_int_equal(account.gauges[GAUGE_OF_KIND + KIND_MMAP].live, live);
    }
    assert_int_equal(account.gauges[GAUGE_OF_KIND + KIND_MMAP].peak, peak);
    mapping_account_end(&account, 1);
    assert_int_equal(account.gauges[GAUGE_OF_KIND + KIND_MMAP].live, 0);
    mapping_account_deinit(&account);
}

TEST(an_unmap_that_is_reported_late_spares_the_next_owner)
{
    struct mapping_account account = {.tables = &tables};

    globals = (struct globals){0};
    map(&account, 10, PAGE, 2 * PAGE);
    map(&account, 30, PAGE, 100);
    unmap(&account, 20, PAGE, 2 * PAGE);
    assert_int_equal(account.gauges[GAUGE_OF_KIND + KIND_MMAP].live, 100);
    mapping_account_deinit(&account);
}

TEST(an_address_belongs_to_the_library_that_was_there_at_the_time)
{
    struct binary first = {.id = 1}, second = {.id = 2};
    struct process_image *image = process_image_create(1, 0, NULL);

    process_image_add_void(image, 5 * PAGE);
    process_image_add_region(image, &(struct region){.start = 4 * PAGE, .end = 8 * PAGE}, &first,
                             10);
    process_image_add_region(image, &(struct region){.start = 5 * PAGE, .end = 6 * PAGE}, &second,
                             20);
    assert_ptr_equal(process_image_find(image, 5 * PAGE, 15)->binary, &first);
    assert_ptr_equal(process_image_find(image, 7 * PAGE, 15)->binary, &first);
    assert_ptr_equal(process_image_find(image, 5 * PAGE, 25)->binary, &second);
    assert_null(process_image_find(image, 7 * PAGE, 25));
    process_image_destroy(image);
}

TEST(gfp_flags_are_named_as_the_kernels_format_names_them)
{
    struct kernel kernel = {.btf = btf__new_empty()};
    struct page_names names;

    btf__add_enum(kernel.btf, NULL, 4);
    btf__add_enum_value(kernel.btf, "___GFP_ZERO_BIT", 8);
    page_names_init(&names, &kernel,
                    "__print_flags(REC->gfp_flags, \"|\", "
                    "{( unsigned long)((( gfp_t)(0x400u|0x800u) | (( gfp_t)0x40u)) & ~(( "
                    "gfp_t)0x800u)), \"BOTH\"}, "
                    "{( unsigned long)(( gfp_t)((1UL) << (___GFP_ZERO_BIT))), \"ZERO\"}, "
                    "{( unsigned long)(( gfp_t)((1UL) << (UNHEARD_OF))), \"ODD\"}, "
                    "{( unsigned long)(( gfp_t)0x40u), \"IO\"}, { 0, ((void *)0) })");

    AUTO_FREE char *many = page_names_gfp(&names, 0x541), *one = page_names_gfp(&names, 0x40);

    assert_string_equal(many, "BOTH|ZERO|0x1");
    assert_string_equal(one, "IO");
    page_names_deinit(&names);
    kernel_deinit(&kernel);
}

TEST(a_piece_repeats_only_with_its_address_and_all_its_bytes)
{
    CLEANUP(piece_cache_deinit) struct piece_cache cache = {0};
    struct piece_event piece = {.bytes = {7}};

    for (int round = 0; round < 2; round++)
        for (piece.address = 1 << 30; piece.address < (1 << 30) + (1 << 19);
             piece.address += PIECE_SIZE)
            assert_int_equal(piece_cache_put(&cache, &piece), round == 0);
    piece.address = 1 << 30;
    piece.bytes[PIECE_SIZE - 1] = 11;
    assert_true(piece_cache_put(&cache, &piece));
    assert_memory_equal(piece_cache_get(&cache, piece.address)->bytes, piece.bytes, PIECE_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_follow_a_model_by_pages),
        cmocka_unit_test(an_unmap_that_is_reported_late_spares_the_next_owner),
        cmocka_unit_test(an_address_belongs_to_the_library_that_was_there_at_the_time),
        cmocka_unit_test(gfp_flags_are_named_as_the_kernels_format_names_them),
        cmocka_unit_test(a_piece_repeats_only_with_its_address_and_all_its_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
