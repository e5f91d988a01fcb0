/* The parts of the BPF source, and of following processes, that need no kernel. */
#include "unit.h"

#include <bpf/btf.h>

#include "ebpf/feed.h"
#include "ebpf/kmem/page_names.h"
#include "process/process_image.h"
#include "profile/profile.h"

#define PAGE 4096UL

TEST(an_address_belongs_to_the_library_that_was_there_at_the_time)
{
    struct binary first = {.id = 1}, second = {.id = 2};
    struct process_image *image = process_image_create(1, 0, NULL);

    process_image_add_gap(image, 5 * PAGE);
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
    struct btf *btf = btf__new_empty();
    struct kernel kernel = {0};
    struct page_names names;

    btf__add_enum(btf, NULL, 4);
    btf__add_enum_value(btf, "___GFP_ZERO_BIT", 8);
    kernel_take_types(&kernel, btf);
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
        cmocka_unit_test(an_address_belongs_to_the_library_that_was_there_at_the_time),
        cmocka_unit_test(gfp_flags_are_named_as_the_kernels_format_names_them),
        cmocka_unit_test(a_piece_repeats_only_with_its_address_and_all_its_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
