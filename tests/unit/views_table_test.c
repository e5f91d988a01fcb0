#include "unit.h"

#include "builder.h"
#include "profile/diff.h"
#include "views/table/table.h"

/* A call site that allocated `hits` objects of 64 bytes, and kept `kept`. */
static void add_slab(struct profile *profile, const char *site, int64_t hits, int64_t kept,
                     int64_t requested)
{
    AUTO_FREE char *names = xasprintf("syscall;%s;kmalloc", site);
    struct profile_stack *stack = build_stack(profile, names);

    stack->kind = KIND_SLAB;
    stack->allocator_depth = 1;
    stack->cache = profile_intern(profile, "kmalloc-64");
    struct metrics *metrics = &build_blocks(profile, hits, 64)->metrics;

    metrics->live = (struct amount){kept * 64, kept};
    metrics->requested = hits * requested;
    metrics->pingpong = (hits - kept) / 2;
}

static struct profile *kernel_profile(void)
{
    struct profile *profile = build_profile();

    profile->kinds = 1 << KIND_SLAB | 1 << KIND_PAGE;
    add_slab(profile, "busy", 100, 0, 64);
    add_slab(profile, "leaky", 6, 6, 48);
    add_slab(profile, "leaky", 4, 4, 48);
    add_slab(profile, "loose", 20, 1, 16);
    return profile;
}

TEST(callers_have_the_columns_of_perf_kmem)
{
    AUTO_PROFILE struct profile *profile = kernel_profile();
    AUTO_SHOWN text = SHOW(profile, "caller", .line = 2);
    AUTO_SHOWN json = SHOW(profile, "caller", .line = 1, .format = FORMAT_JSON);

    assert_contains(text.out, " Callsite   | Total_alloc/Per | Total_req/Per | Hit | Net_alloc | "
                              "Ping-pong |    Frag\n");
    assert_contains(text.out, " leaky+0x10 |          640/64 |        480/48 |  10 |       640 | "
                              "        0 | 25.000%\n");
    assert_contains(text.out, "... and 1 more");
    assert_contains(text.out, "Total bytes requested: 7200\nTotal bytes allocated: 8320\n"
                              "Total bytes freed:     7616\nNet total bytes allocated: 704\n");
    assert_string_equal(json.out,
                        "[\n  {\"callsite\": \"leaky+0x10\", \"bytes\": 640, \"requested\": 480, "
                        "\"hit\": 10, \"net\": 640, \"pingpong\": 0, \"frag\": 25.000, "
                        "\"net_count\": 10, \"peak\": 640, \"peak_count\": 10, \"temporary\": 0, "
                        "\"at_exit\": 0, \"at_exit_count\": 0, \"leaked\": null, "
                        "\"leaked_count\": null, \"indirect\": null, \"indirect_count\": null, "
                        "\"resident\": null, \"pinned\": null, \"growth\": null}\n]\n");
}

TEST(every_key_of_perf_kmem_sorts)
{
    static const char *const firsts[][2] = {
        {"callsite", "busy"},
        {"bytes", "busy"},
        {"hit", "busy"},
        {"net", "leaky"},
        {"FRAG", "loose"},
        {"pingpong", "busy"},
        {"ptr,page,order,migtype,gfp,frag,frag", "loose"},
    };
    AUTO_PROFILE struct profile *profile = kernel_profile();
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(firsts); i++) {
        AUTO_SHOWN shown =
            SHOW(profile, "caller", .sort = firsts[i][0], .line = 1, .format = FORMAT_CSV);

        assert_contains(shown.out, firsts[i][1]);
        assert_int_equal(table_check_sort(TABLE_ALLOC, firsts[i][0], &err), 0);
    }
    assert_int_equal(table_check_sort(TABLE_SIZE, "hit,frag", &err), -1);
    assert_contains(err.message, "'frag' is not a sort key of table size; choose from: size ");
}

TEST(addresses_say_what_they_cover)
{
    AUTO_PROFILE struct profile *profile = kernel_profile();

    profile->has_blocks = true;
    vec_push(&profile->blocks,
             {0xffff888000001040, .bytes = 64, .slack = 16, .count = 1, .sample = 1});
    AUTO_SHOWN live = SHOW(profile, "alloc", .format = FORMAT_JSON, .raw_ip = true, .lines = true);

    assert_contains(live.out,
                    "{\"ptr\": \"0xffff888000001040\", \"bytes\": 64, \"requested\": 48,");
    assert_contains(live.out, "\"callsite\": \"0x400010 leaky.c:7\"");
    assert_contains(live.warnings, "live blocks only");
    profile->has_pointers = true;
    vec_push(&profile->pointers, {0x40, 0, profile->samples.items[0].metrics});
    AUTO_SHOWN all = SHOW(profile, "alloc", .format = FORMAT_CSV);

    assert_contains(all.out, "\n0x40,6400,6400,100,0,50,0.000,0,busy+0x10,100\n");
    assert_string_equal(all.warnings, "");
}

static void add_pages(struct profile *profile, uint32_t order, const char *type, int64_t hits)
{
    struct profile_stack *stack = build_stack(profile, "fault");

    stack->kind = KIND_PAGE;
    stack->order = order;
    stack->migrate_type = profile_intern(profile, type);
    stack->gfp = profile_intern(profile, "GFP_KERNEL|__GFP_ZERO");
    build_blocks(profile, hits, 4096 << order);
}

TEST(pages_are_counted_by_order_and_migrate_type)
{
    AUTO_PROFILE struct profile *profile = kernel_profile();

    add_pages(profile, 0, "Unmovable", 3);
    add_pages(profile, 0, "Movable", 5);
    add_pages(profile, 2, "Unmovable", 7);
    add_pages(profile, 0, "Unmovable", 8);
    AUTO_SHOWN shown = SHOW(profile, "caller", .has_kind = true, .kind = KIND_PAGE);

    assert_contains(shown.out, "|     2 | Unmovable | GFP_KERNEL|__GFP_ZERO\n");
    assert_contains(shown.out, "Order       Movable     Unmovable\n"
                               "-----  ------------  ------------\n"
                               "    0             5            11\n"
                               "    2             .             7\n");
}

TEST(slab_types_are_caches)
{
    AUTO_PROFILE struct profile *profile = kernel_profile();
    AUTO_SHOWN shown = SHOW(profile, "type", .format = FORMAT_CSV);

    assert_string_equal(shown.out, "type,sizeof,objects,bytes,overhead,evidence,wrapper\n"
                                   "kmalloc-64,64,11,704,0,slab cache,\n[unknown],,0,0,,,\n");
}

static struct profile *typed_profile(void)
{
    struct profile *profile = build_profile();
    text_id name = profile_intern(profile, "bank::Account"), member = profile_intern(profile, "m");

    vec_push(&profile->members, {member, profile_intern(profile, "char"), 0, 8});
    vec_push(&profile->members, {member, profile_intern(profile, "long"), 64, 64});
    vec_push(&profile->members, {member, profile_intern(profile, "int"), 64, 32});
    vec_push(&profile->members, {member, profile_intern(profile, "unsigned"), 128, 3});
    vec_push(&profile->types, {name, 0, profile_intern(profile, "variable"), 24, 24, 8, 0, 4});
    vec_push(&profile->types, {name, 0, profile_intern(profile, "constructor"), 24, 24, 0, 0, 4});
    vec_push(&profile->types, {name, profile_intern(profile, "Node<Account>"),
                               profile_intern(profile, "allocator"), 24, 56, 0, 0, 4});
    build_leak(profile, "array", 2, 8 + 10 * 24)->type = 1;
    build_leak(profile, "one", 1, 24)->type = 2;
    build_leak(profile, "tree", 3, 56)->type = 3;
    build_leak(profile, "?10", 1, 50);
    return profile;
}

TEST(types_show_objects_overhead_and_evidence)
{
    AUTO_PROFILE struct profile *profile = typed_profile();
    AUTO_SHOWN shown = SHOW(profile, "type", .format = FORMAT_CSV);

    assert_contains(shown.out, "\nbank::Account,24,21,520,16,\"constructor; variable\",\n"
                               "bank::Account in Node,56,3,168,96,allocator,Node<Account>\n"
                               "[unknown],,1,50,,,\n");
    assert_contains(shown.warnings, "50 B of [unknown] was allocated by code without debug info");
}

TEST(layout_finds_holes_around_unions_and_bit_fields)
{
    AUTO_PROFILE struct profile *profile = typed_profile();
    AUTO_SHOWN shown = SHOW(profile, "layout struct account", .width = 200);
    AUTO_SHOWN missing = SHOW(profile, "layout count", .width = 200);

    assert_string_equal(shown.out, "bank::Account, 24 B\n\n"
                                   "  Offset    Size  Member  Type\n"
                                   "       0       1  m       char\n"
                                   "       1       7  [hole]\n"
                                   "       8       8  m       long\n"
                                   "       8       4  m       int\n"
                                   "      16     0:3  m       unsigned\n"
                                   "    16:3     7:5  [padding]\n\n"
                                   "Padding: 14:5 B of 24 (60.94%)\n"
                                   "Wasted:  351 B in 24 objects, of the live heap bytes\n");
    assert_contains(missing.err.message, "`table type");
}

TEST(lifetimes_end_with_what_is_live)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    build_leak(profile, "main", 2, 10)->lifetimes[1] = (struct amount){30, 3};
    AUTO_SHOWN shown = SHOW(profile, "lifetime", .format = FORMAT_CSV);
    AUTO_SHOWN sorted = SHOW(profile, "lifetime", .format = FORMAT_CSV, .sort = "max_ns");

    assert_string_equal(sorted.out, shown.out);
    assert_contains(shown.out, "\nunder 100 us,0,100000,0,0\n100 us to 1 ms,100000,1000000,3,30\n");
    assert_contains(shown.out, "\n10 s or more,10000000000,,0,0\nnot freed,,,2,20\n");
}

TEST(csv_cells_are_never_formulas)
{
    AUTO_PROFILE struct profile *profile = build_profile();

    vec_push(&profile->threads,
             {0, 7, profile_intern(profile, " =cmd(\"a\",1)"), .metrics.alloc = {5, 1}});
    AUTO_SHOWN shown = SHOW(profile, "thread", .format = FORMAT_CSV);
    AUTO_SHOWN focused = SHOW(profile, "thread", .focus = ONE("main"));

    assert_contains(shown.out, "\n100,7,\"' =cmd(\"\"a\"\",1)\",1,5,0,0,0,0,0\n");
    assert_contains(focused.err.message, "leave out --focus");
}

TEST(layout_of_a_diff_is_signed)
{
    AUTO_PROFILE struct profile *before = typed_profile(), *after = typed_profile();
    struct error err;

    build_leak(before, "one", 1, 24)->type = 2;
    AUTO_PROFILE struct profile *diff = profile_diff(before, after, &err);
    AUTO_SHOWN shown = SHOW(diff, "layout Account", .width = 60);

    assert_contains(shown.out, "Wasted:  -14 B in -1 object, of the change in live heap\n"
                               "         bytes\n");
}

TEST(a_long_type_gets_a_line_of_its_own)
{
    AUTO_PROFILE struct profile *profile = typed_profile();

    profile->types.items[2].name = profile_intern(profile, "pair<const string, shared_ptr<Order>>");
    AUTO_SHOWN shown = SHOW(profile, "type", .width = 0);
    AUTO_SHOWN wide = SHOW(profile, "type", .width = 120);

    assert_contains(shown.out,
                    "\n pair<const string, shared_ptr<Order>> in Node\n"
                    "                   |     56 |       3 |   168 |       96 | allocator\n");
    assert_contains(wide.out, "\n pair<const string, shared_ptr<Order>> in Node |     56 |");
}

TEST(tables_of_a_large_run_fit_80_columns)
{
    static const char *const tables[] = {"size", "type", "lifetime", "thread", "process"};
    AUTO_PROFILE struct profile *profile = typed_profile();
    text_id name = profile_intern(profile, "fifteen-letters");

    vec_push(&profile->processes, {4194303, name});
    build_stack(profile, "main")->process = 1;
    struct profile_sample *sample = build_blocks(profile, 10000019, 4099);

    sample->type = 3;
    sample->max_size = 8192;
    vec_push(&profile->threads, {1, 4194303, name, .metrics = sample->metrics});
    for (size_t i = 0; i < ARRAY_SIZE(tables) * METRIC_COUNT; i++) {
        AUTO_SHOWN shown = SHOW(profile, tables[i / METRIC_COUNT], .metric = i % METRIC_COUNT);

        for (char *rest = shown.out, *line; (line = strsep(&rest, "\n"));)
            if (strlen(line) > 80)
                fail_msg("too wide: %s", line);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_have_the_columns_of_perf_kmem),
        cmocka_unit_test(every_key_of_perf_kmem_sorts),
        cmocka_unit_test(addresses_say_what_they_cover),
        cmocka_unit_test(pages_are_counted_by_order_and_migrate_type),
        cmocka_unit_test(slab_types_are_caches),
        cmocka_unit_test(types_show_objects_overhead_and_evidence),
        cmocka_unit_test(layout_finds_holes_around_unions_and_bit_fields),
        cmocka_unit_test(lifetimes_end_with_what_is_live),
        cmocka_unit_test(csv_cells_are_never_formulas),
        cmocka_unit_test(layout_of_a_diff_is_signed),
        cmocka_unit_test(a_long_type_gets_a_line_of_its_own),
        cmocka_unit_test(tables_of_a_large_run_fit_80_columns),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
