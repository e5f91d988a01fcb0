#include "profile/file/schema.h"

#include <stddef.h>

/* Every field of the model is listed here, once. */

/* clang-format off */
#define PLACE(field) #field, offsetof(ROW, field), sizeof(((ROW *)0)->field)
#define COLUMN(field, rule, of) {PLACE(field), rule, of, 0}
#define ANY(field) COLUMN(field, HOLDS_ANY, 0)
#define TEXT(field) COLUMN(field, HOLDS_TEXT, 0)
#define SUM(field) COLUMN(field, HOLDS_AMOUNT, 0)
#define BELOW(field, limit) COLUMN(field, HOLDS_BELOW, limit)
#define FLAG(field) BELOW(field, 2)
#define INDEX(field, table) COLUMN(field, HOLDS_ROW, table)
#define SPAN(first, count, table) ANY(first), COLUMN(count, HOLDS_SPAN, table)
#define AMOUNT(field) SUM(field.bytes), SUM(field.count) /* NOLINT(bugprone-macro-parentheses) */
#define METRIC(id, name, field, lack, ...)                                                         \
    {PLACE(metrics.field), HOLDS_AMOUNT, 0, (lack) & LACKS_LATER_METRICS},
#define METRICS METRIC_TABLE(METRIC) SUM(metrics.requested), SUM(metrics.pingpong)

#define ROW struct profile
static const struct stored_column head[] = {
    TEXT(name), TEXT(host), TEXT(service), TEXT(command), ANY(start_unix_ns), ANY(duration_ns),
    BELOW(kinds, 1 << KIND_COUNT),
    ANY(peak_time_ns[KIND_HEAP]), ANY(peak_time_ns[KIND_MMAP]), ANY(peak_time_ns[KIND_SLAB]),
    ANY(peak_time_ns[KIND_PAGE]), ANY(peak_time_ns[KIND_PERCPU]),
    SUM(resident_bytes), ANY(sample_bytes), ANY(sample_every), ANY(min_size), ANY(max_size),
    ANY(lacks), FLAG(is_diff), FLAG(has_blocks), FLAG(has_pointers),
    SUM(resident_peak_bytes), SUM(resident_growth), SUM(peak_ceiling),
    BELOW(ended.how, ENDED_BY_SIGNAL + 1), ANY(ended.number), FLAG(ended.out_of_memory),
    FLAG(live_is_left), TEXT(left_running), FLAG(has_resident_change), TEXT(source),
    FLAG(is_period), ANY(window_unix_ns), ANY(window_offset_ns),
    BELOW(nameless, NAMELESS_UNMATCHED + 1), FLAG(omits_python_objects),
};
#undef ROW

#define ROW struct profile_module
static const struct stored_column modules[] = {
    BELOW(origin, MODULE_KERNEL + 1), TEXT(path), TEXT(build_id), ANY(start), ANY(end),
    ANY(file_offset), TEXT(debug_problem),
};
#undef ROW

#define ROW struct profile_frame
static const struct stored_column frames[] = {TEXT(function), TEXT(file), ANY(line), TEXT(mangled)};
#undef ROW

#define ROW struct profile_location
static const struct stored_column locations[] = {
    INDEX(module, STORED_MODULES), FLAG(interrupted), ANY(address), ANY(module_address),
    TEXT(symbol), ANY(symbol_offset), SPAN(first_frame, frame_count, STORED_FRAMES), TEXT(callee),
    FLAG(is_python_entry),
    ANY(function_offset),
};
#undef ROW

static const struct stored_column stack_locations[] = {
    {"location", 0, sizeof(uint32_t), HOLDS_ROW, STORED_LOCATIONS, 0},
};

#define ROW struct profile_stack
static const struct stored_column stacks[] = {
    SPAN(first, depth, STORED_STACK_LOCATIONS), ANY(allocator_depth), BELOW(kind, KIND_COUNT),
    BELOW(root, ROOT_COUNT), INDEX(process, STORED_PROCESSES), TEXT(cache), TEXT(gfp),
    TEXT(migrate_type), BELOW(order, 64),
};
#undef ROW

#define ROW struct profile_sample
static const struct stored_column samples[] = {
    INDEX(stack, STORED_STACKS), COLUMN(type, HOLDS_ROW_OR_0, STORED_TYPES), ANY(min_size),
    ANY(max_size), METRICS,
    AMOUNT(lifetimes[0]), AMOUNT(lifetimes[1]), AMOUNT(lifetimes[2]), AMOUNT(lifetimes[3]),
    AMOUNT(lifetimes[4]), AMOUNT(lifetimes[5]), AMOUNT(lifetimes[6]),
    AMOUNT(own_peak_least), AMOUNT(own_peak_most),
};
#undef ROW

#define ROW struct profile_block
static const struct stored_column blocks[] = {
    ANY(address), ANY(age_ns), SUM(bytes), ANY(slack), ANY(count), INDEX(sample, STORED_SAMPLES),
};
#undef ROW

#define ROW struct profile_pointer
static const struct stored_column pointers[] = {ANY(address), INDEX(stack, STORED_STACKS), METRICS};
#undef ROW

#define ROW struct profile_process
static const struct stored_column processes[] = {ANY(pid), TEXT(name)};
#undef ROW

#define ROW struct profile_thread
static const struct stored_column threads[] = {
    INDEX(process, STORED_PROCESSES), ANY(tid), TEXT(name), BELOW(kind, KIND_COUNT), METRICS,
};
#undef ROW

#define ROW struct profile_type
static const struct stored_column types[] = {
    TEXT(name), TEXT(wrapper), TEXT(evidence), ANY(size), ANY(stride), ANY(header),
    SPAN(first_member, member_count, STORED_MEMBERS),
};
#undef ROW

#define ROW struct profile_member
static const struct stored_column members[] = {
    TEXT(name), TEXT(type), ANY(bit_offset), ANY(bit_size),
};
#undef ROW

#define ROW struct profile_loss
static const struct stored_column losses[] = {TEXT(key), TEXT(what), TEXT(remedy), SUM(count)};
#undef ROW

#define ROW struct profile_point
static const struct stored_column timeline[] = {
    ANY(time_ns), ANY(live_bytes[KIND_HEAP]), ANY(live_bytes[KIND_MMAP]),
    ANY(live_bytes[KIND_SLAB]), ANY(live_bytes[KIND_PAGE]), ANY(live_bytes[KIND_PERCPU]),
};
#undef ROW

#define ROW struct profile_mark
static const struct stored_column marks[] = {TEXT(name), ANY(time_ns)};
#undef ROW

#define ROW struct profile_scan
static const struct stored_column scans[] = {
    INDEX(process, STORED_PROCESSES), TEXT(walked), TEXT(unwalked), FLAG(at_exit), ANY(threads),
    ANY(pause_ns),
};
#undef ROW

#define ROW struct profile_region
static const struct stored_column regions[] = {
    INDEX(process, STORED_PROCESSES), BELOW(part, PART_COUNT), TEXT(name), SUM(resident),
    SUM(swapped), SUM(releasable),
};
#undef ROW

#define ROW struct profile_holder
static const struct stored_column holders[] = {
    INDEX(process, STORED_PROCESSES), COLUMN(parent, HOLDS_ROW_OR_0, STORED_HOLDERS),
    BELOW(role, HOLDER_BLOCKS + 1), TEXT(name), AMOUNT(retained),
};
#undef ROW

static const struct stored_column moments[] = {{"time_ns", 0, sizeof(uint64_t), HOLDS_ANY, 0, 0}};

#define ROW struct profile_change
static const struct stored_column history[] = {
    INDEX(moment, STORED_MOMENTS), INDEX(sample, STORED_SAMPLES), AMOUNT(live),
};
#undef ROW

#define ROW struct profile_leak_link
static const struct stored_column leak_links[] = {
    INDEX(stack, STORED_STACKS), INDEX(sample, STORED_SAMPLES), AMOUNT(amount),
};
#undef ROW

#define LAYOUT(vec)                                                                                \
    {#vec, offsetof(struct profile, vec), sizeof(*((struct profile *)0)->vec.items), vec,          \
     ARRAY_SIZE(vec)}
/* clang-format on */

const struct stored_layout stored_layouts[STORED_COUNT] = {
    [STORED_HEAD] = {"head", 0, sizeof(struct profile), head, ARRAY_SIZE(head)},
    [STORED_MODULES] = LAYOUT(modules),
    [STORED_FRAMES] = LAYOUT(frames),
    [STORED_LOCATIONS] = LAYOUT(locations),
    [STORED_STACK_LOCATIONS] = LAYOUT(stack_locations),
    [STORED_STACKS] = LAYOUT(stacks),
    [STORED_SAMPLES] = LAYOUT(samples),
    [STORED_BLOCKS] = LAYOUT(blocks),
    [STORED_POINTERS] = LAYOUT(pointers),
    [STORED_PROCESSES] = LAYOUT(processes),
    [STORED_THREADS] = LAYOUT(threads),
    [STORED_TYPES] = LAYOUT(types),
    [STORED_MEMBERS] = LAYOUT(members),
    [STORED_LOSSES] = LAYOUT(losses),
    [STORED_TIMELINE] = LAYOUT(timeline),
    [STORED_MARKS] = LAYOUT(marks),
    [STORED_SCANS] = LAYOUT(scans),
    [STORED_REGIONS] = LAYOUT(regions),
    [STORED_HOLDERS] = LAYOUT(holders),
    [STORED_MOMENTS] = LAYOUT(moments),
    [STORED_HISTORY] = LAYOUT(history),
    [STORED_LEAK_LINKS] = LAYOUT(leak_links),
};

struct stored_rows stored_rows(const struct profile *profile, enum stored_table table)
{
    struct stored_rows rows = {(char *)profile, 1, 1};

    if (table != STORED_HEAD)
        memcpy(&rows, rows.items + stored_layouts[table].vec_offset, sizeof(rows));
    return rows;
}

void stored_allocate(struct profile *profile, enum stored_table table, size_t count)
{
    const struct stored_layout *layout = &stored_layouts[table];

    if (table == STORED_HEAD || !count)
        return;
    struct stored_rows rows = {xcalloc(count, layout->row_size), count, count};

    memcpy((char *)profile + layout->vec_offset, &rows, sizeof(rows));
}

uint64_t stored_get(const char *row, const struct stored_column *column)
{
    const void *field = row + column->offset;

    return column->size == sizeof(uint64_t)   ? *(const uint64_t *)field
           : column->size == sizeof(uint32_t) ? *(const uint32_t *)field
                                              : *(const uint8_t *)field;
}

void stored_set(char *row, const struct stored_column *column, uint64_t value)
{
    void *field = row + column->offset;

    if (column->size == sizeof(uint64_t))
        *(uint64_t *)field = value;
    else if (column->size == sizeof(uint32_t))
        *(uint32_t *)field = value;
    else
        *(uint8_t *)field = value;
}

char *stored_append(struct profile *profile, enum stored_table table)
{
    const struct stored_layout *layout = &stored_layouts[table];
    struct stored_rows rows = stored_rows(profile, table);
    char *row = vec_grow_(&rows.items, &rows.count, &rows.capacity, layout->row_size, 1);

    memcpy((char *)profile + layout->vec_offset, &rows, sizeof(rows));
    return row;
}
