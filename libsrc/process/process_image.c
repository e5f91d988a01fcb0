#include "process/process_image.h"

#include <stdatomic.h>

enum {
    GAP_SIZE = 4096,
    MAX_GAPS = 4096,
    MAX_RETIRED = 1 << 16,
};

static void touch(struct process_image *image)
{
    static atomic_uint_fast64_t versions;

    image->version = ++versions;
}

struct process_image *process_image_create(pid_t pid, uint64_t since,
                                           const struct process_image *parent)
{
    struct process_image *image = xcalloc(1, sizeof(*image));

    *image = (struct process_image){.pid = pid, .inner_pid = pid, .since = since, .root_fd = -1};
    if (parent) {
        memcpy(image->name, parent->name, sizeof(image->name));
        image->root_fd = parent->root_fd;
        image->program = parent->program;
        vec_append(&image->mappings, parent->mappings.items, parent->mappings.count);
    }
    touch(image);
    return image;
}

void process_image_destroy(struct process_image *image)
{
    while (image) {
        struct process_image *previous = image->previous;

        vec_deinit(&image->mappings);
        vec_deinit(&image->retired);
        free(image);
        image = previous;
    }
}

/* The index of the first mapping that ends above the address. */
static size_t first_above(const struct process_image *image, uint64_t address)
{
    size_t low = 0, high = image->mappings.count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (image->mappings.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void retire(struct process_image *image, struct mapping old, uint64_t time)
{
    if (image->retired.count == MAX_RETIRED) {
        image->retired.count /= 2;
        memmove(image->retired.items, image->retired.items + image->retired.count,
                image->retired.count * sizeof(old));
    }
    old.until = time;
    if (!old.is_gap)
        vec_push(&image->retired, old);
}

/* What is left of a mapping that another covers in part stays, unless it was a library's. */
static void insert(struct process_image *image, struct mapping new)
{
    size_t first = first_above(image, new.start), last = first, count = 0;
    struct mapping *items = image->mappings.items, pieces[3];

    while (last < image->mappings.count && items[last].start < new.end)
        retire(image, items[last++], new.since);
    if (last > first && items[first].start < new.start &&
        (!items[first].binary || items[first].binary == new.binary)) {
        pieces[count] = items[first];
        pieces[count++].end = new.start;
    }
    pieces[count++] = new;
    if (last > first && items[last - 1].end > new.end &&
        (!items[last - 1].binary || items[last - 1].binary == new.binary)) {
        pieces[count] = items[last - 1];
        pieces[count].offset += new.end - pieces[count].start;
        pieces[count++].start = new.end;
    }

    size_t after = image->mappings.count - last;

    vec_grow(&image->mappings, count);
    items = image->mappings.items;
    memmove(items + first + count, items + last, after * sizeof(*items));
    memcpy(items + first, pieces, count * sizeof(*items));
    image->mappings.count = first + count + after;
    touch(image);
}

static uint64_t bias_of(const struct region *region, const struct binary *binary)
{
    uint64_t file_end = region->offset + (region->end - region->start);
    uint64_t bias = region->start - region->offset;

    if (!binary || !binary->module)
        return binary ? bias : 0;
    vec_each (segment, &binary->module->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && segment->p_offset < file_end &&
            segment->p_offset + segment->p_filesz > region->offset)
            return bias + segment->p_offset - segment->p_vaddr;
    return bias;
}

void process_image_add_region(struct process_image *image, const struct region *region,
                              struct binary *binary, uint64_t time)
{
    struct mapping new = {region->start,           region->end,  region->offset, binary,
                          bias_of(region, binary), .since = time};
    size_t index = first_above(image, new.start);
    const struct mapping *old =
        index < image->mappings.count ? &image->mappings.items[index] : NULL;

    /* mprotect reports it again. */
    if (old && old->start <= new.start && old->end >= new.end && old->binary == binary &&
        old->bias == new.bias && !old->is_gap)
        return;
    insert(image, new);
}

void process_image_keep_only(struct process_image *image, const struct region *regions,
                             size_t count, uint64_t time)
{
    size_t kept = 0, next = 0;

    vec_each (mapping, &image->mappings) {
        while (next < count && regions[next].end <= mapping->start)
            next++;
        if (mapping->is_gap || (next < count && regions[next].start < mapping->end))
            image->mappings.items[kept++] = *mapping;
        else
            retire(image, *mapping, time);
    }
    if (kept < image->mappings.count)
        touch(image);
    image->mappings.count = kept;
}

bool image_has_library(struct binary_cache *binaries, const struct process_image *image)
{
    vec_each (mapping, &image->mappings)
        if (mapping->binary && binary_sites(binaries, mapping->binary)->is_our_library)
            return true;
    return false;
}

bool program_has_allocator(struct binary_cache *binaries, const struct process_image *image)
{
    return image->program && binary_heap(binaries, image->program) == HEAP_LINKED_IN;
}

void process_image_add_gap(struct process_image *image, uint64_t address)
{
    uint64_t start = address & -(uint64_t)GAP_SIZE;
    size_t index = first_above(image, start);

    if (image->gaps >= MAX_GAPS || address >> ARCH_ADDRESS_BITS ||
        (index < image->mappings.count && image->mappings.items[index].start <= address))
        return;
    image->gaps++;
    insert(image, (struct mapping){.start = start, .end = start + GAP_SIZE, .is_gap = true});
}

const struct mapping *process_image_find(const struct process_image *image, uint64_t address,
                                         uint64_t time)
{
    size_t index = first_above(image, address);
    const struct mapping *now =
        index < image->mappings.count ? &image->mappings.items[index] : NULL;

    if (now && (now->start > address || now->is_gap))
        now = NULL;
    if (now && now->since <= time)
        return now;
    for (size_t i = image->retired.count; i-- && image->retired.items[i].until > time;) {
        const struct mapping *old = &image->retired.items[i];

        if (old->start <= address && address < old->end && old->since <= time)
            return old;
    }
    return now;
}
