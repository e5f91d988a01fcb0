#include "unit.h"

#include <stddef.h>
#include <sys/stat.h>

#include "base/text.h"
#include "builder.h"
#include "pprof.pb-c.h"
#include "profile/file/file.h"
#include "profile/file/records.h"
#include "profile/file/schema.h"
#include "random_profile.h"
#include "scratch.h"

static struct error err;

static void assert_same(const struct profile *a, const struct profile *b)
{
    size_t start = offsetof(struct profile, name), end = offsetof(struct profile, modules);

    assert_memory_equal((const char *)a + start, (const char *)b + start, end - start);
    assert_int_equal(pool_count(&a->strings), pool_count(&b->strings));
    for (text_id id = 0; id < pool_count(&a->strings); id++)
        assert_string_equal(profile_text(a, id), profile_text(b, id));
    for (enum stored_table table = STORED_HEAD + 1; table < STORED_COUNT; table++) {
        struct stored_rows one = stored_rows(a, table), other = stored_rows(b, table);

        assert_int_equal(one.count, other.count);
        assert_memory_equal(one.items, other.items, one.count * stored_layouts[table].row_size);
    }
}

static void save(const struct profile *profile, const char *path)
{
    if (profile_save(profile, path, &err) < 0)
        fail_msg("%s", err.message);
}

static struct profile *must_open(const char *path)
{
    struct profile *profile = profile_open(path, &err);

    if (!profile)
        fail_msg("%s", err.message);
    return profile;
}

static void assert_refused(const char *path, const char *reason)
{
    assert_null(profile_open(path, &err));
    assert_contains(err.message, path);
    assert_contains(err.message, reason);
}

/* Writes "plain": the file unpacked, from its first record of the field `first` on. */
static void unpack(const char *path, enum field first)
{
    AUTO_FCLOSE FILE *out = fopen("plain", "w");
    AUTO_FREE uint8_t *bytes = xcalloc(MAX_RECORD_BYTES, 1);
    gzFile in = gzopen(path, "rb");
    struct record rest = {.bytes = bytes, .size = gzread(in, bytes, MAX_RECORD_BYTES)};
    uint64_t key, size;

    gzclose(in);
    for (struct record next = rest; record_take_number(&next, &key) && key >> 3 != first;) {
        record_take_number(&next, &size);
        next.bytes += size;
        next.size -= size;
        rest = next;
    }
    fwrite(rest.bytes, 1, rest.size, out);
}

/* A field that is added to the model and not to schema.c leaves a gap wider than padding. */
TEST(the_columns_cover_the_model)
{
    size_t vec_bytes = 0;

    for (enum stored_table table = 0; table < STORED_COUNT; table++) {
        const struct stored_layout *layout = &stored_layouts[table];
        size_t end = table == STORED_HEAD ? offsetof(struct profile, name) : 0, widest = 0;
        size_t limit = table == STORED_HEAD ? offsetof(struct profile, modules) : layout->row_size;

        for (size_t offset = end; offset < limit; offset++) {
            for (size_t i = 0; i < layout->column_count; i++) {
                const struct stored_column *column = &layout->columns[i];

                if (column->offset != offset)
                    continue;
                if (offset - end >= column->size)
                    fail_msg("a field before %s.%s is not saved", layout->name, column->name);
                end = offset + column->size;
                widest = column->size > widest ? column->size : widest;
            }
        }
        if (limit - end >= widest)
            fail_msg("the last field of %s is not saved", layout->name);
        vec_bytes += table == STORED_HEAD ? limit : sizeof(struct stored_rows);
    }
    assert_int_equal(vec_bytes, sizeof(struct profile));
}

TEST(save_then_open_gives_the_same_profile)
{
    for (int round = 0; round < 30; round++) {
        AUTO_PROFILE struct profile *saved = random_profile(round ? 40 : 20000);

        save(saved, "saved");
        AUTO_PROFILE struct profile *opened = must_open("saved");

        assert_same(saved, opened);
    }
}

TEST(an_empty_profile_is_kept)
{
    AUTO_PROFILE struct profile *saved = profile_create();

    save(saved, "saved");
    AUTO_PROFILE struct profile *opened = must_open("saved");

    assert_same(saved, opened);
}

static struct metrics total(const struct profile *profile, enum memory_kind kind)
{
    struct metrics sum = {0};

    vec_each (sample, &profile->samples)
        if (profile->stacks.items[sample->stack].kind == kind)
            metrics_add(&sum, &sample->metrics);
    return sum;
}

TEST(the_pprof_part_alone_has_the_totals_and_the_losses)
{
    for (int round = 0; round < 20; round++) {
        AUTO_PROFILE struct profile *saved = random_profile(40);
        enum memory_kind first = round % 2 ? KIND_SLAB : KIND_HEAP;

        saved->kinds = (round % 2 ? 7 : 3) << first;
        saved->losses.count = 1;
        saved->lacks = 0;
        vec_each (stack, &saved->stacks)
            stack->kind = first + random_below(round % 2 ? 3 : 2);
        vec_each (sample, &saved->samples) {
            sample->metrics.requested =
                round % 2 ? random_below(1 << 30) : (uint64_t)sample->metrics.alloc.bytes;
            sample->metrics.pingpong *= round % 2;
        }
        save(saved, "saved");
        unpack("saved", FIELD_SAMPLE_TYPE);
        AUTO_PROFILE struct profile *opened = must_open("plain");
        AUTO_FREE char *what = text_safe(profile_text(saved, saved->losses.items[0].what));

        for (enum memory_kind kind = 0; kind < KIND_COUNT; kind++) {
            struct metrics wanted = total(saved, kind), found = total(opened, kind);

            assert_memory_equal(&wanted, &found, sizeof(found));
        }
        assert_int_equal(opened->kinds, saved->kinds);
        assert_true(opened->lacks & LACKS_LIFETIMES);
        assert_int_equal(opened->losses.items[0].count, saved->losses.items[0].count);
        assert_string_equal(profile_text(opened, opened->losses.items[0].what), what);
    }
}

TEST(a_file_cut_anywhere_is_refused)
{
    AUTO_PROFILE struct profile *saved = random_profile(3);
    size_t size;

    save(saved, "saved");
    AUTO_FREE char *bytes = scratch_read("saved", &size);

    for (size_t kept = 2; kept < size; kept += kept < 30 || kept > size - 30 ? 1 : 37) {
        scratch_write("cut", bytes, kept);
        assert_refused("cut", "cut short");
    }
    bytes[size - 6] ^= 1; /* in the checksum */
    scratch_write("changed", bytes, size);
    assert_refused("changed", "damaged");
}

/* The sanitizers are the judge of whatever gets through. */
TEST(a_changed_byte_is_refused_or_leaves_a_profile_that_can_be_saved)
{
    AUTO_PROFILE struct profile *saved = random_profile(4);
    AUTO_FCLOSE FILE *nowhere = fopen("/dev/null", "w");
    int refused = 0;

    save(saved, "saved");
    for (int round = 0; round < 300; round++) {
        size_t size;

        unpack("saved", round % 2 ? FIELD_HEADER : FIELD_SAMPLE_TYPE);
        AUTO_FREE char *bytes = scratch_read("plain", &size);

        bytes[random_below(size)] ^= 1 << random_below(8);
        scratch_write("changed", bytes, size);
        AUTO_PROFILE struct profile *opened = profile_open("changed", &err);

        refused += !opened;
        if (opened)
            assert_int_equal(profile_write(nowhere, opened, &err), 0);
    }
    assert_in_range(refused, 30, 270);
}

TEST(every_index_is_checked)
{
    AUTO_PROFILE struct profile *profile = random_profile(10);

    for (enum stored_table table = 0; table < STORED_COUNT; table++) {
        const struct stored_layout *layout = &stored_layouts[table];
        char *row = stored_rows(profile, table).items;

        for (size_t i = 0; i < layout->column_count; i++) {
            const struct stored_column *column = &layout->columns[i];
            uint64_t good = stored_get(row, column);

            stored_set(row, column, INT64_MAX);
            if (column->rule != HOLDS_ANY) {
                assert_int_equal(stored_check(profile, &err), -1);
                assert_contains(err.message, column->name);
            }
            stored_set(row, column, good);
        }
    }
    assert_int_equal(stored_check(profile, &err), 0);
    profile->samples.items[0].metrics.live.count = 2;
    profile->samples.items[0].min_size = INT64_MAX;
    assert_int_equal(stored_check(profile, &err), -1);
    profile->samples.items[0].stack = profile->stacks.count;
    assert_int_equal(profile_save(profile, "bad", &err), -1);
    assert_string_equal(err.message, "cannot save bad: samples[0].stack is out of range");
}

static void write_header(const char *path, uint32_t version, uint64_t modules)
{
    AUTO_FCLOSE FILE *out = fopen(path, "w");
    CLEANUP(record_writer_deinit) struct record_writer writer;
    Pprof__Header header = PPROF__HEADER__INIT;

    header.version = version;
    header.row_counts = (uint64_t[]){1, modules};
    header.n_row_counts = 2;
    record_writer_init(&writer, out, &err);
    record_write_message(&writer, FIELD_HEADER, &header.base);
    record_writer_finish(&writer, &err);
}

TEST(refusals_give_the_reason)
{
    write_header("newer", 3, 0);
    assert_refused("newer", "format version 3, and this memscope reads up to 2");
    write_header("vast", 1, 1ULL << 40);
    assert_refused("vast", "past the limit of 4096 MiB");
    write_header("hollow", 1, 5);
    assert_refused("hollow", "cut short");
    scratch_write("long", "\x32\xff\xff\xff\xff\x0f", 6);
    assert_refused("long", "past the limit of 16 MiB");
    scratch_write("empty", "", 0);
    assert_refused("empty", "is empty");
    scratch_write("folded", "main;f 12\n", 10);
    assert_refused("folded", "not a pprof profile");
    assert_refused("/dev/zero", "not a pprof profile");
    assert_refused("absent", "No such file");
    assert_int_equal(mkdir("folder", 0700), 0);
    assert_refused("folder", "has no profiles");
}

TEST(the_pprof_part_names_frames_as_views_do)
{
    AUTO_PROFILE struct profile *saved = build_profile();

    build_leak(saved, "main;?1f", 1, 5);
    saved->frames.items[0].function = 0;
    saved->modules.items[0].path = 0;
    save(saved, "saved");
    unpack("saved", FIELD_SAMPLE_TYPE);
    AUTO_PROFILE struct profile *opened = must_open("plain");
    AUTO_SHOWN folded = SHOW(opened, "folded", .depth = 0);

    assert_string_equal(folded.out, "main;[unknown]+0x1f 5\n");
}

TEST(saving_gives_up_once_a_limit_is_passed)
{
    AUTO_PROFILE struct profile *profile = build_profile();
    AUTO_FREE char *name = memset(xcalloc(MAX_RECORD_BYTES + 2, 1), 'a', MAX_RECORD_BYTES + 1);
    AUTO_FCLOSE FILE *out = tmpfile();

    profile->name = profile_intern(profile, name);
    build_leak(profile, "main", 1, 1);
    vec_grow(&profile->stack_locations, 59999);
    profile->stacks.items[0].depth = 60000;
    /* 600 MB in pprof's part. */
    while (profile->samples.count < 10007)
        build_blocks(profile, 1, 1);
    assert_int_equal(profile_write(out, profile, &err), -1);
    assert_contains(err.message, "16 MiB in one");
    assert_in_range(ftell(out), 0, 1 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_columns_cover_the_model),
        cmocka_unit_test(save_then_open_gives_the_same_profile),
        cmocka_unit_test(an_empty_profile_is_kept),
        cmocka_unit_test(the_pprof_part_alone_has_the_totals_and_the_losses),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(a_changed_byte_is_refused_or_leaves_a_profile_that_can_be_saved),
        cmocka_unit_test(every_index_is_checked),
        cmocka_unit_test(refusals_give_the_reason),
        cmocka_unit_test(the_pprof_part_names_frames_as_views_do),
        cmocka_unit_test(saving_gives_up_once_a_limit_is_passed),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
