/* Ways to allocate, one to a line where they fit. See forms.h. */
/* clang-format off */
#include <stdint.h>

#include "forms.h"

struct point { double x, y; };
struct twin { long a, b; }; /* as large as a point */
struct packet { char payload[104]; };
typedef struct { int id; short kind; } record_t;
union number { long whole; double real; char text[24]; };
struct link { struct link *next, *previous; };
struct task { struct link link; long id, state; };
struct tree { struct tree *left, *right; long key; };
struct message { long length, kind; char text[]; };
struct header { long length; char *data; };
struct table { long count; struct point *points; struct twin *twins; struct tree *roots[4]; void *any; };
struct owner { long id; struct table *table; struct table inner; };
struct padded { char flag; long value; unsigned low : 3, high : 7; short tail; };

static struct table the_table;
static struct owner the_owner = {.table = &the_table};
struct packet *global_packet;
struct point *global_points[8];
void *global_any;

APART void *xmalloc(size_t size) { void *block = malloc(size); if (!block) abort(); return block; }
APART void *xzalloc(size_t size) { return memset(xmalloc(size), 0, size); }
APART void *xrealloc(void *old, size_t size) { void *block = realloc(old, size); if (!block) exit(1); return block; }
APART void *thin_alloc(size_t size) { return malloc(size); }
APART char *old_alloc(size_t size) { char *block = malloc(size); if (!block) abort(); return block; }
static inline void *inline_alloc(size_t size) { void *block = malloc(size); if (!block) abort(); return block; }

FORM(one, "1 x point") { struct point *p = malloc(sizeof *p); USE(p); }
FORM(fixed_array, "17 x packet") { struct packet *p = malloc(17 * sizeof *p); USE(p); }
FORM(counted_array, "7 x tree") { struct tree *p = malloc(seven * sizeof *p); USE(p); }
FORM(one_more, "8 x tree") { struct tree *p = malloc((seven + 1) * sizeof *p); USE(p); }
FORM(zeroed, "7 x twin") { struct twin *p = calloc(seven, sizeof *p); USE(p); }
FORM(zeroed_one, "1 x task") { struct task *p = calloc(1, sizeof *p); USE(p); }
FORM(aligned, "4 x point") { struct point *p = aligned_alloc(64, 4 * sizeof *p); USE(p); }
FORM(by_typedef, "3 x record_t") { record_t *p = malloc(3 * sizeof *p); USE(p); }
FORM(a_union, "1 x number") { union number *p = malloc(sizeof *p); USE(p); }
FORM(numbers, "7 x double") { double *p = malloc(seven * sizeof *p); USE(p); }
FORM(fixed_width, "7 x unsigned int") { uint32_t *p = malloc(seven * sizeof *p); USE(p); }
FORM(text, "8 x char") { char *p = malloc(seven + 1); USE(p); }
FORM(pointers, "7 x point \\*") { struct point **p = malloc(seven * sizeof *p); USE(p); }
FORM(rows, "7 x int\\[4]") { int (*p)[4] = malloc(seven * sizeof *p); USE(p); }
FORM(with_holes, "5 x padded") { struct padded *p = malloc(5 * sizeof *p); USE(p); }
FORM(flexible, "1 x message") { struct message *p = malloc(sizeof *p + 32); USE(p); }
struct cell { long value, last[1]; };
FORM(ends_in_short_array, "7 x cell") { struct cell *p = malloc(seven * sizeof *p); USE(p); }
FORM(duplicate, "6 x char") { const char *volatile word = "hello"; KEEP(strdup(word)); }
FORM(checked, "1 x packet") { struct packet *p = malloc(sizeof *p); if (!p) return; p->payload[0] = 1; USE(p); }

FORM(grown, "14 x point;7 x point")
{
    struct point *p = malloc(seven * sizeof *p);
    USE(p);
    p = realloc(p, 2 * seven * sizeof *p);
    USE(p);
}

FORM(through_void, "7 x twin") { void *raw = malloc(seven * 16); struct twin *p = raw; USE(p); }
FORM(two_in_a_row, "1 x twin;1 x point") { struct point *p = malloc(16); struct twin *q = malloc(16); USE(p); USE(q); }
FORM(in_a_loop, "1 x tree")
{
    struct tree *root = NULL;
    for (size_t i = 0; i < seven; i++) {
        struct tree *node = malloc(sizeof *node);
        node->left = root;
        root = node;
    }
    USE(root);
}

APART void set_points(struct table *table) { table->points = malloc(seven * sizeof *table->points); }
APART void set_twins(struct owner *owner) { owner->table->twins = malloc(3 * sizeof(struct twin)); }
APART void set_inner(struct owner *owner) { owner->inner.points = calloc(5, sizeof(struct point)); }
APART void set_root(struct table *table, size_t i) { table->roots[i] = malloc(sizeof(struct tree)); }
APART void set_element(struct packet **all, size_t i) { all[i] = malloc(sizeof **all); }
APART void set_out(struct task **out) { *out = malloc(sizeof **out); }
APART void regrow(struct table *table) { table->twins = realloc(table->twins, seven * sizeof(struct twin)); }
FORM(member, "7 x point") { set_points(&the_table); }
FORM(member_of_member, "3 x twin") { set_twins(&the_owner); }
FORM(embedded_member, "5 x point") { set_inner(&the_owner); }
FORM(member_array, "1 x tree") { set_root(&the_table, seven - 5); }
FORM(element, "1 x packet") { struct packet *all[8]; set_element(all, seven); }
FORM(out_parameter, "1 x task") { struct task *task; set_out(&task); }
FORM(member_regrown, "7 x twin") { regrow(&the_table); }
FORM(local_member, "2 x twin") { struct table table; table.twins = malloc(32); USE(&table); }
FORM(global, "2 x packet") { global_packet = malloc(2 * sizeof *global_packet); }
FORM(global_element, "1 x point") { global_points[seven] = malloc(sizeof(struct point)); }
FORM(global_member, "7 x point") { the_table.points = malloc(7 * sizeof(struct point)); }
FORM(local_static, "1 x task") { static struct task *task; task = malloc(sizeof *task); KEEP(&task); }

APART struct tree *new_tree(void) { return malloc(sizeof(struct tree)); }
FORM(returned, "1 x tree") { KEEP(new_tree()); }
FORM(wrapped, "7 x packet") { struct packet *p = xmalloc(seven * sizeof *p); USE(p); }
FORM(wrapped_twice, "4 x task") { struct task *p = xzalloc(4 * sizeof *p); USE(p); }
FORM(wrapped_realloc, "7 x point") { struct point *p = xrealloc(NULL, seven * sizeof *p); USE(p); }
FORM(wrapped_thinly, "2 x tree") { struct tree *p = thin_alloc(2 * sizeof *p); USE(p); }
FORM(wrapped_inline, "7 x twin") { struct twin *p = inline_alloc(seven * sizeof *p); USE(p); }
FORM(wrapped_as_char, "1 x task") { struct task *p = (struct task *)old_alloc(sizeof *p); USE(p); }
FORM(wrapped_member, "6 x twin") { the_table.twins = xmalloc(6 * sizeof(struct twin)); }

TRAP(untyped, "") { struct point *near = (struct point *)&the_table; USE(near); void *raw = malloc(4800); USE(raw); USE(near); }
TRAP(untyped_member, "") { the_table.any = malloc(32); }
TRAP(untyped_global, "") { global_any = xmalloc(32); }
TRAP(misfit, "") { struct point *p = malloc(seven * 5); USE(p); }
TRAP(too_small, "") { struct packet *p = malloc(seven + 1); USE(p); }
TRAP(header_and_payload, "1 x header") { struct header *p = malloc(sizeof *p + seven + 41); USE(p); }
TRAP(wrapped_payload, "1 x header") { size_t length = seven * seven - 1; USE(length); struct header *p = xmalloc(sizeof *p + length); USE(p); }
TRAP(payload_behind, "1 x header") { struct header *p = malloc(sizeof *p + 64); p->data = (char *)(p + 1); USE(p); }
TRAP(constant_payload, "1 x header") { struct header *p = malloc(sizeof *p + 64); USE(p); }
TRAP(zeroed_payload, "1 x header") { struct header *p = calloc(1, sizeof *p + 4096); USE(p); }
TRAP(wrapped_constant_payload, "1 x header") { struct header *p = thin_alloc(sizeof *p + 2000); USE(p); }
FORM(second_element, "5 x point") { struct point *p = malloc(5 * sizeof *p), *last = p + 4; USE(last); USE(p); }
FORM(indexed, "9 x point") { struct point *p = malloc(9 * sizeof *p); p[seven].x = 1; USE(p); }
TRAP(two_parts, "") { struct point *p = malloc(64); struct twin *q = (struct twin *)(p + 2); USE(p); USE(q); }
TRAP(buffer_with_header, "4096 x char") { char *buffer = malloc(4096); struct twin *first = (struct twin *)buffer; USE(buffer); USE(first); }
TRAP(first_member, "1 x task") { struct task *task = malloc(sizeof *task); struct link *link = &task->link; USE(link); USE(task); }
APART void enlist(struct link *head) { head->next = malloc(sizeof(struct task)); }
TRAP(intrusive_link, "1 x task") { struct link head; enlist(&head); }
TRAP(by_out_argument, "4 x point") { struct point *p; if (!posix_memalign((void **)&p, 64, 64)) USE(p); }

TRAP(either, "")
{
    void *raw = malloc(48);
    if (seven > 3) { struct point *p = raw; USE(p); p->x = 1; } else { struct twin *q = raw; USE(q); q->b = 1; }
}

TRAP(reused_slot, "")
{
    { void *raw = malloc(16); USE(raw); }
    { struct point *p = (struct point *)&the_table; USE(p); }
}

APART struct point *null_on_failure(void)
{
    void *raw = malloc(32);
    if (!raw)
        return NULL;
    global_any = raw;
    return (struct point *)&the_table;
}
TRAP(failure_path, "") { KEEP(null_on_failure()); }

union slot { struct point *point; struct twin *twin; };
APART void set_slot(union slot *slot) { slot->twin = malloc(sizeof(struct twin)); }
TRAP(union_member, "1 x twin") { union slot slot; set_slot(&slot); }

void *arena_next;
APART void *arena_alloc(size_t size) { void *chunk = malloc(seven * 1024); arena_next = chunk + size; return chunk; }
TRAP(arena, "") { struct point *p = arena_alloc(sizeof *p); USE(p); }

APART void *pool_page(void) { void *page = malloc(4096); if (!page) abort(); return page; }
TRAP(pool, "") { struct point *p = pool_page(); USE(p); }

APART void *sized_alloc(size_t size) { size_t *block = malloc(size + 16); *block = size; return block + 2; }
TRAP(prefixed, "") { struct point *p = sized_alloc(seven * sizeof *p); USE(p); }

APART struct point *other_result(void) { global_any = malloc(16); return (struct point *)&the_table; }
TRAP(not_the_result, "") { struct point *p = other_result(); USE(p); }

APART void *xcalloc(size_t count, size_t size) { void *block = calloc(count, size); if (!block) abort(); return block; }
size_t allocated;
APART void *counting_alloc(size_t size) { void *block = malloc(size); if (!block) abort(); allocated += size; return block; }
APART void *retrying_alloc(size_t size) { void *block; while (!(block = malloc(size))) sleep(1); return block; }
APART void *lenient_alloc(size_t size) { void *block = malloc(size ? size : 1); if (!block) getpid(); return block; }
APART void grow_safely(struct table *table) { void *more = realloc(table->points, seven * 32); if (more) table->points = more; }
APART void set_both(struct table *table) { struct table fresh = {0, malloc(32), malloc(48)}; *table = fresh; }
FORM(wrapped_calloc, "7 x task") { struct task *p = xcalloc(seven, sizeof *p); USE(p); }
FORM(wrapped_counting, "7 x point") { struct point *p = counting_alloc(seven * sizeof *p); USE(p); }
FORM(wrapped_retrying, "7 x twin") { struct twin *p = retrying_alloc(seven * sizeof *p); USE(p); }
FORM(wrapped_lenient, "7 x tree") { struct tree *p = lenient_alloc(seven * sizeof *p); USE(p); }
FORM(regrown_safely, "14 x point") { struct table table = {0}; grow_safely(&table); }
FORM(regrown_array, "7 x tree") { struct tree *p = reallocarray(NULL, seven, sizeof *p); USE(p); }
FORM(both_members, "3 x twin;2 x point") { set_both(&the_table); }
FORM(nested_objects, "7 x point;1 x table") { struct table *t = malloc(sizeof *t); t->points = malloc(seven * 16); USE(t); }
FORM(matrix, "3 x double;7 x double \\*") { double **m = malloc(seven * sizeof *m); for (size_t i = 0; i < seven; i++) m[i] = malloc(3 * sizeof **m); USE(m); }
FORM(briefly_used, "1 x packet") { struct packet *p = malloc(sizeof *p); KEEP(p); }
FORM(volatile_variable, "2 x task") { struct task *volatile p = malloc(2 * sizeof *p); (void)p; }
struct base { long kind, references; };
struct derived { struct base base; long a, b; };
APART struct base *new_object(size_t size) { struct base *object = calloc(1, size); object->references = 1; return object; }
TRAP(inherited, "1 x derived") { struct derived *p = (struct derived *)new_object(sizeof *p); USE(p); }
TRAP(inherited_unseen, "1 x derived") { KEEP(new_object(sizeof(struct derived))); }
TRAP(inherited_in_place, "1 x derived") { struct base *p = calloc(1, sizeof(struct derived)); USE(p); }
TRAP(doubled_payload, "1 x header") { struct header *p = malloc(sizeof *p + (seven + 1) * sizeof(long)); USE(p); }

/* A linker may fold these two. */
APART struct point *more_points(void) { struct point *p = malloc(80); USE(p); return p; }
APART struct twin *more_twins(void) { struct twin *p = malloc(80); USE(p); return p; }
FORM(first_of_alike, "5 x point") { KEEP(more_points()); }
FORM(second_of_alike, "5 x twin") { KEEP(more_twins()); }
