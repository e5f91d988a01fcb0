#include "preload/library/stacks/rule_cache.h"

enum {
    MOST_ASKS = 4 /* the ranges may be thrown away between an answer and our look at it */
};

/* The program may have written over the channel, so nothing in it is trusted to be in bounds. */
static uint64_t search_rows(struct session *session, struct rule_range range, uint64_t place)
{
    const struct shared_row *rows = channel_rows(session->channel, &session->settings);
    uint32_t low = range.first_row, count = range.row_count;

    if (!range.is_code)
        return RULE_NO_CODE;
    if (!count || (uint64_t)low + count > session->settings.max_rows)
        return RULE_NONE;
    for (; count > 1; count -= count / 2)
        if (rows[low + count / 2].address <= place - range.base)
            low += count / 2;
    return range.has_gaps_left && rows[low].rule == RULE_NONE ? RULE_UNKNOWN : rows[low].rule;
}

static uint64_t search_ranges(struct session *session, uint64_t place)
{
    const struct channel *channel = session->channel;
    uint32_t count = load_acquire(&channel->range_count);

    for (uint32_t i = count <= MAX_RANGES ? count : 0; i--;)
        if (channel->ranges[i].start <= place && place < channel->ranges[i].end)
            return search_rows(session, channel->ranges[i], place);
    return RULE_UNKNOWN;
}

uint64_t find_rule_slowly(struct writer *writer, uint64_t place)
{
    struct session *session = writer->session;
    const _Atomic uint32_t *current_version = &session->channel->rules_version;

    for (int asked = 0; asked < MOST_ASKS; asked++) {
        uint32_t version = load_acquire(current_version);
        uint64_t rule = search_ranges(session, place), key = rule_key(place, version);
        struct cached_rule *cached = cached_rule_at(session->rule_cache, key);

        atomic_thread_fence(memory_order_acquire);
        if (rule != RULE_UNKNOWN && load_relaxed(current_version) == version) {
            store_relaxed(&cached->rule, rule);
            store_relaxed(&cached->check, key ^ rule);
            return rule;
        }
        if (!ask(writer, RECORD_NEED_RULES, place))
            break;
    }
    return RULE_UNKNOWN;
}
