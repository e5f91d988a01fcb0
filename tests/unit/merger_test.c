#include "unit.h"

#include "base/units.h"
#include "preload/merger.h"

static const struct settings settings = {.ring_count = 2, .ring_words = 64, .max_depth = 3};

static struct merger merger;
static struct channel *channel;
static struct channel_reader *channel_reader;
static uint64_t start;
static char story[1024];

#define TELL(...) snprintf(story + strlen(story), sizeof(story) - strlen(story), __VA_ARGS__)

static uint32_t tell_stack(const struct ring_event *event, const struct read_stack *stack,
                           void *context)
{
    (void)event, (void)context;
    TELL("[");
    for (uint32_t i = 0; i < stack->depth; i++)
        TELL("%c", (char)stack->frames[i]);
    TELL("%s] ", stack->end == FLAG_STACK_TOO_DEEP ? "..." : "");
    return 0;
}

/* `time` counts from the test's start, and each letter is a frame. */
static void put(int ring, union record_header header, uint64_t time, uint64_t first,
                const char *frames)
{
    uint64_t *words = channel_words(channel, &settings, ring);
    uint32_t head = channel->rings[ring].head;
    uint32_t fixed = header.type && header.type < RECORD_TYPES ? record_words[header.type] : 2;

    header.added += strlen(frames);
    for (uint32_t i = 0; i < fixed + strlen(frames); i++)
        words[head++ % settings.ring_words] = i == 0      ? header.word
                                              : i == 1    ? start + time
                                              : i < fixed ? first
                                                          : (uint64_t)frames[i - fixed];
    channel->rings[ring].head = head;
}

#define HEADER(...) ((union record_header){.type = __VA_ARGS__})
#define ALLOC(kept_frames) HEADER(RECORD_ALLOC, .flags = FLAG_STACK_WHOLE, .kept = (kept_frames))

static void tell_event(const struct ring_event *event)
{
    static const char *const names[] = {[RECORD_ALLOC] = "resized",
                                        [RECORD_NEED_RULES] = "ask",
                                        [EVENT_CHANNEL_END] = "end",
                                        [EVENT_CHANNEL_DAMAGED] = "damaged"};

    if (event->type == EVENT_HEAP_CALLS)
        for (const struct heap_call *call = event->calls.first; call < event->calls.end; call++)
            TELL("%s:%d:%d ", call->is_free ? "free" : "alloc", event->tid, (int)call->address);
    else if (names[event->type])
        TELL("%s:%d:%d ", names[event->type], event->tid, (int)event->words[0]);
}

static const char *read_round(void)
{
    struct ring_event events[8];

    story[0] = '\0';
    merger_fix_time(&merger);
    merger_begin_round(&merger);
    for (size_t count; (count = merger_next(&merger, events, ARRAY_SIZE(events)));)
        for (size_t i = 0; i < count; i++)
            tell_event(&events[i]);
    return story;
}

static int set_up(void **state)
{
    (void)state;
    channel =
        memset(aligned_alloc(CACHE_LINE, channel_size(&settings)), 0, channel_size(&settings));
    channel->canary = PROTOCOL_VERSION;
    channel->rings_used = settings.ring_count;
    start = monotonic_ns() - NS_PER_MS;
    merger_init(&merger, false, tell_stack, NULL);
    channel_reader = merger_add(&merger, channel, &settings, NULL);
    put(0, HEADER(RECORD_THREAD), 0, 10, "");
    put(1, HEADER(RECORD_THREAD), 0, 11, "");
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    merger_deinit(&merger);
    free(channel);
    return 0;
}

TEST(rings_are_merged_by_time_and_the_end_comes_last)
{
    put(0, HEADER(RECORD_FREE), 1, 1, "");
    put(0, HEADER(RECORD_FREE), 4, 4, "");
    put(1, HEADER(RECORD_FREE), 2, 2, "");
    put(1, HEADER(RECORD_FREE), 3, 3, "");
    put(1, HEADER(RECORD_FREE), 5, 5, "");
    channel_reader->is_ending = true;
    assert_string_equal(read_round(), "free:10:1 free:11:2 free:11:3 free:10:4 free:11:5 end:0:0 ");
    assert_string_equal(read_round(), "");
}

TEST(a_row_of_calls_ends_at_another_thread_and_at_any_other_event)
{
    put(0, HEADER(RECORD_FREE), 1, 1, "");
    put(0, HEADER(RECORD_THREAD), 2, 12, "");
    put(0, HEADER(RECORD_FREE), 3, 2, "");
    put(0, HEADER(RECORD_ALLOC, .flags = FLAG_STACK_WHOLE | FLAG_RESIZED), 4, 3, "a");
    put(0, ALLOC(1), 5, 4, "");
    assert_string_equal(read_round(), "[a] free:10:1 free:12:2 resized:12:3 alloc:12:4 ");
}

TEST(a_stack_is_a_change_to_the_last_and_is_named_once)
{
    put(0, ALLOC(0), 1, 1, "ba");
    put(0, ALLOC(1), 2, 2, "dc");
    put(0, ALLOC(1), 3, 3, "b");
    put(0, ALLOC(2), 4, 4, "fe");
    put(1, ALLOC(0), 5, 5, "dca");
    assert_string_equal(read_round(), "[ba] [dca] [feb...] "
                                      "alloc:10:1 alloc:10:2 alloc:10:3 alloc:10:4 alloc:11:5 ");
    merger_forget_stacks(channel_reader);
    put(1, ALLOC(3), 6, 6, "");
    assert_string_equal(read_round(), "[dca] alloc:11:6 ");
}

#define NUMBER HEADER(RECORD_NUMBER_STACK, .flags = FLAG_STACK_WHOLE)
#define NUMBERED(number)                                                                           \
    HEADER(RECORD_ALLOC, .flags = FLAG_STACK_WHOLE | FLAG_NUMBERED, .kept = (number))

TEST(a_numbered_stack_is_kept_until_the_numbers_begin_anew)
{
    put(0, ALLOC(0), 1, 1, "ba");
    put(0, NUMBER, 2, 0, "");
    put(0, ALLOC(1), 3, 2, "c");
    put(0, NUMBER, 4, 1, "");
    put(0, NUMBERED(0), 5, 3, "");
    put(0, ALLOC(2), 6, 4, "d");
    assert_string_equal(read_round(),
                        "[ba] [ca] [dca] alloc:10:1 alloc:10:2 alloc:10:3 alloc:10:4 ");
    merger_forget_stacks(channel_reader);
    put(0, NUMBERED(1), 7, 5, "");
    put(0, NUMBERED(0), 8, 6, "");
    put(0, NUMBER, 9, 0, "");
    put(0, NUMBERED(0), 10, 7, "");
    put(0, NUMBERED(1), 11, 8, "");
    assert_string_equal(read_round(),
                        "[ca] [ba] [dca] alloc:10:5 alloc:10:6 alloc:10:7 damaged:0:0 ");
}

TEST(a_question_is_released_only_after_it_has_been_handed_out)
{
    struct ring_event events[8];

    put(0, HEADER(RECORD_NEED_RULES), 1, 7, "");
    put(1, HEADER(RECORD_FREE), 2, 8, "");
    merger_fix_time(&merger);
    merger_begin_round(&merger);
    assert_int_equal(merger_next(&merger, events, 8), 3);
    assert_int_equal(events[2].type, RECORD_NEED_RULES);
    assert_int_not_equal(channel->rings[0].tail, channel->rings[0].head);
    assert_int_equal(merger_next(&merger, events, 8), 1);
    assert_int_equal(channel->rings[0].tail, channel->rings[0].head);
}

TEST(a_time_from_the_future_blocks_nothing)
{
    put(0, HEADER(RECORD_FREE), 1000 * NS_PER_SECOND, 1, "");
    assert_string_equal(read_round(), "free:10:1 ");
}

TEST(nonsense_ends_the_reading_of_a_channel)
{
    const union record_header bad[] = {
        HEADER(0),
        HEADER(RECORD_TYPES),
        HEADER(RECORD_ALLOC),
        ALLOC(1),
        NUMBER,
        NUMBERED(0),
        HEADER(RECORD_ALLOC, .flags = FLAG_STACK_WHOLE, .added = 60),
        HEADER(RECORD_FREE, .flags = FLAG_STACK_WHOLE),
    };

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        put(0, HEADER(RECORD_FREE), 1, 1, "");
        put(0, bad[i], 2, 2, "");
        put(0, HEADER(RECORD_FREE), 3, 3, "");
        put(1, HEADER(RECORD_FREE), 4, 4, "");
        assert_string_equal(read_round(), "free:10:1 damaged:0:0 ");
        assert_true(channel->is_dismissed);
        tear_down(state);
        set_up(state);
    }
    channel->rings[1].head += settings.ring_words;
    assert_string_equal(read_round(), "damaged:0:0 ");
}

#define WITH_CHANNEL(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CHANNEL(rings_are_merged_by_time_and_the_end_comes_last),
        WITH_CHANNEL(a_row_of_calls_ends_at_another_thread_and_at_any_other_event),
        WITH_CHANNEL(a_stack_is_a_change_to_the_last_and_is_named_once),
        WITH_CHANNEL(a_numbered_stack_is_kept_until_the_numbers_begin_anew),
        WITH_CHANNEL(a_question_is_released_only_after_it_has_been_handed_out),
        WITH_CHANNEL(a_time_from_the_future_blocks_nothing),
        WITH_CHANNEL(nonsense_ends_the_reading_of_a_channel),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
