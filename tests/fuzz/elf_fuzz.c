/* A damaged ELF file: its unwind rules, its symbols, and the places to probe in it. */
#include <fcntl.h>

#include "allocators/sites.h"
#include "fuzz.h"
#include "unwind/rules.h"

/* BPF searches the rows by bisection, so they must rise from 0. */
static void check_rules(const struct module *module)
{
    struct rules rules = {0};

    rules_read(&rules, module);
    for (size_t i = 0; i < rules.rows.count; i++) {
        const struct rule_row *row = &rules.rows.items[i];

        if (i ? row->address <= row[-1].address : row->address != 0)
            abort();
        rules_find(&rules, rules.base + row->address);
    }
    rules_deinit(&rules);
}

static void find_sites(struct module *module)
{
    struct symbolizer *symbolizer = symbolizer_create();
    struct module_sites found = {0};

    sites_find(symbolizer, module, &(struct site_request){.standard = true}, &found);
    module_sites_deinit(&found);
    symbolizer_destroy(symbolizer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    int fd = open(fuzz_file(data, size), O_RDONLY | O_CLOEXEC);
    struct module *module = module_open(fd, "/input.so", -1, &err);

    if (module) {
        check_rules(module);
        find_sites(module);
        module_close(module);
    }
    return 0;
}
