/* A suppression file, and matching a stack against it. */
#include "fuzz.h"
#include "suppress/suppressor.h"

static struct profile *one_stack(void)
{
    static const char *const names[] = {
        "operator new(unsigned long)",
        "",
        "std::vector<char*, std::allocator<char*> >::operator[](unsigned long)",
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\xff",
        "main",
    };
    struct profile *profile = profile_create();

    vec_push(&profile->modules, {.path = profile_intern(profile, "/bin/demo")});
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        vec_push(&profile->locations, {.symbol = profile_intern(profile, names[i])});
        vec_push(&profile->stack_locations, i);
    }
    vec_push(&profile->stacks, {.depth = ARRAY_SIZE(names)});
    return profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_PROFILE struct profile *profile = one_stack();
    struct suppressions list = {0};
    struct error err;

    if (suppressions_read(&list, fuzz_file(data, size), &err) == 0) {
        struct suppressor *suppressor = suppressor_create(&list, profile);

        for (uint32_t site = 0; site < 2; site++)
            suppressor_takes(suppressor, profile->stacks.items, site);
        suppressor_destroy(suppressor);
    }
    suppressions_deinit(&list);
    return 0;
}
