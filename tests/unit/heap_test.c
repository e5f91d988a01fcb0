/* The parts of a scan that need no running process. */
#include "unit.h"

#include <unistd.h>

#include "base/units.h"
#include "heap/dump/jemalloc.h"
#include "heap/graph/dominators.h"
#include "heap_image.h"
#include "profile/metric.h"
#include "scratch.h"

enum {
    MAX_NODES = 40,
    MAX_EDGES = 3 * MAX_NODES,
};

struct small_graph {
    uint32_t nodes, first[MAX_NODES + 1], targets[MAX_EDGES];
};

static struct small_graph random_graph(uint64_t *seed)
{
    struct small_graph graph = {.nodes = 2 + next_random(seed) % (MAX_NODES - 1)};
    uint32_t count = 0;

    for (uint32_t node = 0; node < graph.nodes; node++) {
        /* Long chains with a few other edges, as heaps have. */
        for (uint64_t edges = 1 + next_random(seed) % 3; edges; edges--)
            graph.targets[count++] =
                (next_random(seed) % 3 ? node + 1 : next_random(seed)) % graph.nodes;
        graph.first[node + 1] = count;
    }
    return graph;
}

/* A bit for each node that the first one reaches without passing through `removed`. */
static uint64_t reached_without(const struct small_graph *graph, uint32_t removed)
{
    uint64_t reached = removed ? 1 : 0;

    for (uint32_t round = 0; round < graph->nodes; round++)
        for (uint32_t node = 0; node < graph->nodes; node++)
            for (uint32_t i = graph->first[node]; reached >> node & 1 && i < graph->first[node + 1];
                 i++)
                reached |= (uint64_t)(graph->targets[i] != removed) << graph->targets[i];
    return reached;
}

TEST(a_node_dominates_what_is_unreachable_without_it)
{
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        struct small_graph graph = random_graph(&seed);
        struct flow_graph flow = {graph.nodes, 0, xmemdup(graph.first, sizeof(graph.first)),
                                  xmemdup(graph.targets, sizeof(graph.targets))};
        CLEANUP(dominator_tree_deinit) struct dominator_tree tree;
        uint64_t all = reached_without(&graph, UINT32_MAX), dominated[MAX_NODES] = {0};

        dominator_tree_init(&tree, &flow);
        assert_int_equal(tree.count, __builtin_popcountll(all));
        for (uint32_t i = tree.count; i--;) {
            dominated[i] |= 1ULL << tree.nodes[i];
            assert_int_equal(dominated[i], all & ~reached_without(&graph, tree.nodes[i]));
            dominated[tree.dominators[i]] |= dominated[i];
        }
    }
}

TEST(jemallocs_size_classes_are_those_of_its_manual)
{
    static const uint64_t usual[] = {8, 16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320};
    static const uint64_t fine[] = {8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192};

    for (uint32_t i = 0; i < ARRAY_SIZE(usual); i++) {
        assert_int_equal(jemalloc_class_size(i, 16), usual[i]);
        assert_int_equal(jemalloc_class_size(i, 8), fine[i]);
    }
    assert_int_equal(jemalloc_class_size(36, 16), 16384);
}

TEST(a_scan_that_would_take_too_much_memory_refuses)
{
    struct scan_limits limits = {.memory = 64 << 20};
    struct dump dump = {.blocks.count = 500000};
    struct error err;

    assert_int_equal(limits_check_memory(&limits, dump_memory_needed(&dump), &err), 0);
    dump.blocks.count *= 10;
    assert_int_equal(limits_check_memory(&limits, dump_memory_needed(&dump), &err), -1);
    assert_contains(err.message, "64 MiB");
    assert_in_range(memory_headroom(getpid()), 1, sysconf(_SC_PHYS_PAGES) * getpagesize());
}

TEST(a_scan_that_cannot_finish_gives_up_early)
{
    const uint64_t second = NS_PER_SECOND, gib = 1 << 30;
    struct scan_limits limits = {.max_pause_ns = 10 * second, .deadline_ns = 10 * second};
    struct error err;

    assert_int_equal(limits_check_pace(&limits, 0, second / 2, gib, 99 * gib, &err), 0);
    assert_int_equal(limits_check_pace(&limits, 0, second, 4096, gib, &err), 0);
    assert_int_equal(limits_check_pace(&limits, 0, second, gib, 45 * gib, &err), 0);
    assert_false(limits.exceeded);
    assert_int_equal(limits_check_pace(&limits, 0, second, gib, 70 * gib, &err), -1);
    assert_contains(err.message, "about 70 s");
    assert_contains(err.message, "raise --max-pause to 140s");
    assert_true(limits.exceeded);
}

static int64_t held_bytes(const struct profile *profile)
{
    int64_t sum = 0;

    vec_each (holder, &profile->holders)
        sum += holder->parent ? 0 : holder->retained.bytes;
    return sum;
}

/* Gives how many of the scans were refused. */
static int scan_with_damage(const char *command)
{
    struct error err;
    struct heap_image *image = heap_image_take(command, &err);
    struct damage damage[6];
    uint64_t seed = 1;
    int refused = 0;

    if (!image)
        fail_msg("%s", err.message);
    for (size_t round = 0; round < 60; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(damage); i++)
            damage[i] = (struct damage){next_random(&seed), next_random(&seed), next_random(&seed)};
        AUTO_PROFILE struct profile *profile =
            heap_image_scan(image, damage, round ? ARRAY_SIZE(damage) : 0, &err);

        if (!round)
            assert_int_equal(profile ? profile_total(profile).leaked.count : 0, 916);
        if (profile)
            assert_int_equal(held_bytes(profile), profile_total(profile).live.bytes);
        else
            assert_contains(err.message, "the heap does not add up");
        refused += !profile;
    }
    heap_image_destroy(image);
    return refused;
}

TEST(a_damaged_heap_is_refused_or_adds_up)
{
    needs_a_real_kernel();
    assert_int_equal(system("gcc -O2 -w -pthread -D_GNU_SOURCE -fno-builtin -o owners " TESTS_DIR
                            "/system/targets/owners.c"),
                     0);
    assert_in_range(scan_with_damage("exec ./owners owners"), 1, 58);
    assert_in_range(scan_with_damage("exec env LD_PRELOAD=libjemalloc.so.2 ./owners owners"), 0,
                    58);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_dominates_what_is_unreachable_without_it),
        cmocka_unit_test(jemallocs_size_classes_are_those_of_its_manual),
        cmocka_unit_test(a_scan_that_cannot_finish_gives_up_early),
        cmocka_unit_test(a_scan_that_would_take_too_much_memory_refuses),
        cmocka_unit_test(a_damaged_heap_is_refused_or_adds_up),
    };

    return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
