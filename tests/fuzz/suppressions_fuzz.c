/* A suppression file, and matching names against it. */
#include "fuzz.h"
#include "profile/suppressions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {
        "",
        "main",
        "std::vector<char*, std::allocator<char*> >::operator[](unsigned long)",
        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\xff",
    };
    struct suppressions list = {0};
    struct error err;

    if (suppressions_read(&list, fuzz_file(data, size), &err) == 0)
        for (size_t i = 0; i < ARRAY_SIZE(names); i++)
            suppressions_match(&list, names[i]);
    suppressions_deinit(&list);
    return 0;
}
